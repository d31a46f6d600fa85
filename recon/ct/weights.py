"""How much each ray counts, so that every line through the object counts once in all."""

from __future__ import annotations

import numpy as np

from calibration.errors import DataError
from recon.ct.detector import UprightDetector
from recon.ct.grid import is_half_fan

# Neighbouring views stand in for missing ones across a gap of 2.5 usual steps, kept within these bounds.
BRIDGED_GAP_DEG = (10.0, 50.0)
TAPER_DEG = 30.0


class Turn:
    """The angles of one lift position, in any order, over any number of turns."""

    def __init__(self, angles_deg: np.ndarray) -> None:
        self._angles_deg = np.mod(angles_deg, 360.0)
        self._order = np.argsort(self._angles_deg, kind="stable")
        self._sorted_deg = self._angles_deg[self._order]
        self._gaps_deg = np.diff(self._sorted_deg, append=self._sorted_deg[0] + 360)
        self._bridged_deg = float(np.clip(2.5 * np.median(self._gaps_deg), *BRIDGED_GAP_DEG))
        self._holes = np.flatnonzero(self._gaps_deg > self._bridged_deg)

    @property
    def is_full(self) -> bool:
        return not self._holes.size

    def check(self, detector: UprightDetector) -> None:
        """Refuse angles that leave some lines through the field unmeasured."""
        if self.is_full:
            return
        covered_deg = 360 - self._gaps_deg[self._holes].sum()
        if is_half_fan(detector.geometry):
            raise DataError(f"the views cover {covered_deg:.0f}°, but a panel so far off centre needs a full turn")
        fan_deg = np.degrees(np.arcsin(detector.radius_mm / detector.geometry.source_to_axis_mm))
        everywhere_deg = np.arange(0, 360, 0.25)
        missing_deg = everywhere_deg[self.clearance_deg(everywhere_deg) < 0]
        opposite_deg = missing_deg + 180 + 2 * np.linspace(-fan_deg, fan_deg, 9)[:, None]
        if 0.25 * (self.clearance_deg(opposite_deg) < 0).sum(axis=1).max() > BRIDGED_GAP_DEG[0]:
            raise DataError(
                f"the {len(self._angles_deg)} views cover {covered_deg:.0f}° of the turn, but a reconstruction needs "
                f"{180 + 2 * fan_deg:.0f}° in one piece (180° and the fan): are the angles in degrees, and all there?"
            )

    def arcs_deg(self) -> np.ndarray:
        """The part of the turn that each view stands for: half way to both neighbours, but not across a hole."""
        gaps_deg = self._gaps_deg.copy()
        gaps_deg[self._holes] = min(np.median(gaps_deg), self._bridged_deg)
        arcs_deg = np.empty_like(gaps_deg)
        arcs_deg[self._order] = (gaps_deg + np.roll(gaps_deg, 1)) / 2
        return arcs_deg

    def weights(self, detector: UprightDetector) -> np.ndarray:
        """[view, column]. Beside a hole in the turn, rays hand their weight to the opposite ones, as Parker's do."""
        weights = full_turn_weights(self.arcs_deg(), detector)
        if self.is_full:
            return weights
        own = self._trust(self._angles_deg)[:, None]
        return weights * 2 * own / (own + self._trust(self._angles_deg[:, None] + 180 + 2 * detector.fan_deg))

    def clearance_deg(self, angles_deg: np.ndarray) -> np.ndarray:
        """The distance to the nearest hole; negative inside one."""
        clearance_deg = np.full(angles_deg.shape, np.inf)
        for hole in self._holes:
            half_deg = self._gaps_deg[hole] / 2
            from_middle_deg = np.abs(shortest_deg(angles_deg - self._sorted_deg[hole] - half_deg))
            clearance_deg = np.minimum(clearance_deg, from_middle_deg - half_deg)
        return clearance_deg

    def _trust(self, angles_deg: np.ndarray) -> np.ndarray:
        return 1e-6 + _smooth_step(self.clearance_deg(angles_deg) / TAPER_DEG)


def full_turn_weights(arcs_deg: np.ndarray, detector: UprightDetector) -> np.ndarray:
    """[view, column], for views that each stand for an arc of a full turn, which measures every line twice."""
    columns = detector.fade()
    geometry = detector.geometry
    if is_half_fan(geometry):
        # Lines that miss the panel's short side are measured once only, on its long side.
        short_side_mm = geometry.detector_columns * geometry.pixel_mm / 2 - abs(geometry.detector_offset_x_mm)
        outwards = detector.x_mm * np.sign(geometry.detector_offset_x_mm) / short_side_mm
        columns = columns * 2 * _smooth_step((outwards + 1) / 2)
    return np.outer(np.radians(arcs_deg) / 2, columns)


def shortest_deg(difference_deg: np.ndarray) -> np.ndarray:
    return (difference_deg + 180) % 360 - 180


def _smooth_step(position: np.ndarray) -> np.ndarray:
    return np.sin(np.pi / 2 * np.clip(position, 0, 1)) ** 2
