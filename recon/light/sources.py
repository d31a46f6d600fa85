"""What puts light into a body."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Emitter:
    """Light made inside the body, radiating equally in all directions from a cloud of equally bright points."""

    points_mm: np.ndarray

    @classmethod
    def ball(cls, centre_mm: np.ndarray, radius_mm: float, points: int = 512) -> "Emitter":
        """A uniform ball, as pairs of opposite points, so that its centroid is exactly `centre_mm`."""
        rank = np.arange(points // 2) + 0.5
        height = 1 - 2 * (rank * 0.7548776662 % 1)
        azimuth = 2 * np.pi * (rank * 0.5698402910 % 1)
        ring = np.sqrt(1 - height**2)
        half = np.stack([ring * np.cos(azimuth), ring * np.sin(azimuth), height], axis=1)
        half *= radius_mm * np.cbrt(rank / len(rank))[:, None]
        return cls(np.asarray(centre_mm) + np.concatenate([half, -half]))


@dataclass(frozen=True, eq=False)
class Beam:
    """A collimated laser beam, in the body's frame. It enters where it first meets tissue."""

    start_mm: np.ndarray  # any point on the beam outside the body, on the laser's side
    direction: np.ndarray
    radius_mm: float
