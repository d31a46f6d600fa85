"""The drawings of the two X-ray phantoms. Each stands upright near the axis, with its middle at the source's height."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class BeadPhantom:
    """Metal beads in a plastic rod. Their spacing is the ruler for every length that the CT reports."""

    centres_mm: np.ndarray
    bead_diameter_mm: float
    tolerance_mm: float
    rod_diameter_mm: float
    rod_length_mm: float


@dataclass(frozen=True)
class WaterPhantom:
    """A round plastic bottle, full of water. It is wider than a mouse, so that its paths cover those through one."""

    inner_diameter_mm: float = 40.0
    wall_mm: float = 1.0
    length_mm: float = 60.0


def _scattered_helix(count: int, radius_mm: float, rise_mm: float) -> np.ndarray:
    """One bead to a level, so that no two shadows merge, at irregular angles, so that each can be told apart."""
    level = np.arange(count)
    angle = np.radians(131 * level + 17 * level**2)
    return np.column_stack([radius_mm * np.cos(angle), radius_mm * np.sin(angle), rise_mm * (level - level.mean())])


BEADS = BeadPhantom(
    _scattered_helix(20, 14.0, 3.0), bead_diameter_mm=1.5, tolerance_mm=0.02, rod_diameter_mm=38.0, rod_length_mm=68.0
)
WATER = WaterPhantom()
