"""Find the panel's fixed pattern, which reconstructs as rings.

A blemish stands still in every view, so it shows in the mean view. So does any fine detail of the object near the
rotation axis, which ring filters are known for erasing. The two differ: over a full turn the object's mean image is
exactly symmetric about the axis. So only fine detail that has no mirror image is removed.
"""

import math

import numpy as np

from calibration.ct.defects import DefectRepair
from calibration.ct.geometry import ConeBeamGeometry
from recon.ct.survey import Survey

# Detail up to three pixels wide stands out from a median of this many.
WINDOW = 7
NOISE_MULTIPLE = 3.0
# A pixel that is wrong by more than this is seldom wrong by a constant, so its neighbours replace it.
DEFECT = 0.03


class RingCorrection:
    def __init__(self, survey: Survey, geometry: ConeBeamGeometry) -> None:
        mirror = _mirror_pixels(geometry, survey.lift_mm)
        floor = NOISE_MULTIPLE * np.sqrt(_local_mean(_detail(survey.mean_error, axis=1) ** 2))
        spots = _detail(_detail(survey.mean, axis=0), axis=1)
        usual = float(np.median(np.abs(spots)))
        spots = _unmirrored(spots, mirror, reach=0.8, spare_axis=False) * (np.abs(spots) > floor)
        self._repair = DefectRepair(np.abs(spots) > max(DEFECT, 6 * usual))
        self._pattern = spots
        if survey.is_full_turn:
            # A stripe looks like a wire or a tube along the axis, so it must be seen to lack a mirror image.
            stripes = _running_median(_detail(survey.mean - spots, axis=1), axis=0)
            stripes = _unmirrored(stripes, mirror, reach=1.5, spare_axis=True)
            has_mirror = (mirror[1] >= 0) & (mirror[1] <= geometry.detector_columns - 1)
            self._pattern = spots + stripes * (has_mirror & (np.abs(stripes) > floor))

    def apply(self, view: np.ndarray) -> np.ndarray:
        """Corrects one view's line integrals in place."""
        view -= self._pattern
        self._repair.apply(view)
        return view


def _mirror_pixels(geometry: ConeBeamGeometry, lift_mm: float) -> np.ndarray:
    """The fractional (row, column) that lies opposite each pixel, across the axis."""
    to_ray = geometry.pixel_to_ray()
    reflection = np.diag([-1.0, 1.0, 1.0])
    reflection[0, 1] = 2 * lift_mm * geometry.lift_direction[0] / geometry.source_to_axis_mm
    rows, columns = np.ogrid[: geometry.detector_rows, : geometry.detector_columns]
    column, row, scale = (a * columns + (b * rows + c) for a, b, c in np.linalg.solve(to_ray, reflection @ to_ray))
    return np.array([row / scale, column / scale])


def _unmirrored(detail: np.ndarray, mirror: np.ndarray, reach: float, spare_axis: bool) -> np.ndarray:
    """`detail`, except where a pixel within `reach` columns of the mirror position repeats it."""
    rows, columns = detail.shape
    row_start = np.clip(np.rint(mirror[0]).astype(np.intp), 0, rows - 1) * columns
    leftmost, sign = np.ceil(mirror[1] - reach).astype(np.intp), np.sign(detail)
    repeated = np.zeros_like(detail)
    for step in range(math.ceil(2 * reach)):
        column = leftmost + step
        counts = (column <= mirror[1] + reach) & (spare_axis | (column != np.arange(columns)))
        np.maximum(repeated, detail.take(row_start + np.clip(column, 0, columns - 1)) * sign * counts, out=repeated)
    # Sampling can weaken a thin feature on one side, so a mirror image of a third the strength vouches for all of it.
    return detail * (3 * repeated < np.abs(detail))


def _detail(image: np.ndarray, axis: int) -> np.ndarray:
    return image - _running_median(image, axis)


def _shifts(image: np.ndarray, axis: int) -> list[np.ndarray]:
    padding = [(WINDOW // 2,) * 2 if each == axis else (0, 0) for each in (0, 1)]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, padding, mode="reflect"), WINDOW, axis=axis)
    return list(np.moveaxis(windows, -1, 0))


def _running_median(image: np.ndarray, axis: int) -> np.ndarray:
    """Bubble the larger half of each window away, whole images at a time: ten times faster than scipy's filter."""
    layers = _shifts(image, axis)
    for last in range(WINDOW - 1, WINDOW // 2 - 1, -1):
        for index in range(last):
            pair = layers[index], layers[index + 1]
            layers[index], layers[index + 1] = np.minimum(*pair), np.maximum(*pair)
    return layers[WINDOW // 2]


def _local_mean(image: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        image = np.mean(_shifts(image, axis), axis=0)
    return image
