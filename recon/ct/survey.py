"""A first look at a scan's views, small enough to keep in memory: for the axis, the geometry checks and the rings."""

from __future__ import annotations

from dataclasses import dataclass

import numba
import numpy as np

from calibration.ct.geometry import ConeBeamGeometry
from recon.ct.fdk import ViewReader, checked_view
from recon.ct.stitching import SAME_LIFT_MM
from recon.ct.threads import in_parallel
from recon.ct.weights import Turn

BANDS = 16
LEAST_VIEWS = 90
PIXEL_BUDGET = 16e6
GROUPS = 4


@dataclass(frozen=True, eq=False)
class Survey:
    """Views of one lift position, in the order taken.

    `sinograms` is [band, view, column]: the mean over a band of rows that follows the panel's roll. `mean` is the mean
    view over the turn, and `mean_error` is one sample of its error, from two interleaved halves of the views.
    """

    angles_deg: np.ndarray
    lift_mm: float
    band_rows: np.ndarray
    sinograms: np.ndarray
    mean: np.ndarray
    mean_error: np.ndarray

    @property
    def is_full_turn(self) -> bool:
        return Turn(self.angles_deg).is_full


def survey_views(
    read_view: ViewReader, angles_deg: np.ndarray, lifts_mm: np.ndarray, geometry: ConeBeamGeometry
) -> Survey:
    """Reads all the views of a small scan and about 90 of a large one, at the middle lift position."""
    lift_mm = float(np.sort(lifts_mm)[len(lifts_mm) // 2])
    views = np.flatnonzero(np.abs(lifts_mm - lift_mm) <= SAME_LIFT_MM)
    views = views[:: max(1, int(len(views) / max(LEAST_VIEWS, PIXEL_BUDGET / np.prod(geometry.shape))))]
    shares = Turn(angles_deg[views]).arcs_deg()
    shares = (shares / max(shares.sum(), 1e-9)).astype(np.float32)
    band_rows, starts = _bands(geometry)
    sinograms = np.empty((len(band_rows), len(views), geometry.detector_columns), np.float32)

    def read_group(group: int) -> np.ndarray:
        total = np.zeros(geometry.shape, np.float32)
        for place in range(group, len(views), GROUPS):
            view = checked_view(read_view(int(views[place])), geometry, angles_deg[views[place]])
            total += shares[place] * view
            sinograms[:, place] = _band_means(view, starts)
        return total

    totals = np.array(in_parallel(read_group, range(GROUPS)))
    halves = [totals[first::2].sum(axis=0) / max(shares[first::2].sum(), 1e-9) for first in (0, 1)]
    return Survey(angles_deg[views], lift_mm, band_rows, sinograms, totals.sum(axis=0), (halves[0] - halves[1]) / 2)


def _bands(geometry: ConeBeamGeometry) -> tuple[np.ndarray, np.ndarray]:
    """Each band's middle row at the middle column, and the bands' borders in every column, [border, column]."""
    rows, columns = geometry.shape
    borders = np.linspace(0, rows, min(BANDS, rows) + 1)
    drop = (np.arange(columns) - (columns - 1) / 2) * np.tan(np.radians(geometry.detector_roll_deg))
    return (borders[:-1] + borders[1:] - 1) / 2, np.clip(borders[:, None] + drop, 0, rows)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _band_means(view: np.ndarray, borders: np.ndarray) -> np.ndarray:
    means = np.zeros((len(borders) - 1, view.shape[1]), np.float32)
    for band in range(len(means)):
        top, bottom = borders[band], borders[band + 1]
        for row in range(int(min(top[0], top[-1])), min(int(max(bottom[0], bottom[-1])) + 1, len(view))):
            for column in range(view.shape[1]):
                overlap = min(bottom[column], row + 1) - max(top[column], row)
                means[band, column] += view[row, column] * max(overlap, 0) / max(bottom[column] - top[column], 1)
    return means
