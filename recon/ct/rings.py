"""Find the panel's fixed pattern, which reconstructs as rings.

A blemish stands still in every view, so it shows in the mean view. So does any fine detail of the object near the
rotation axis, which ring filters are known for erasing. The two differ: over a full turn the object's mean image is
exactly symmetric about the axis. So only fine detail that has no mirror image is removed.
"""

from functools import reduce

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
        floor = NOISE_MULTIPLE * np.sqrt(
            _local_mean(np.diff(survey.mean_error, axis=1, prepend=survey.mean_error[:, 1:2]) ** 2 / 2)
        )
        spots = _detail(_detail(survey.mean, axis=0), axis=1)
        defect = max(DEFECT, 6 * float(np.median(np.abs(spots[::2, ::2]))))
        spots = _unmirrored(spots, mirror, spare_axis=False) * (np.abs(spots) > floor)
        self._repair = DefectRepair(np.abs(spots) > defect)
        self._pattern = spots
        if survey.is_full_turn:
            # A stripe looks like a wire or a tube along the axis, so it must be seen to lack a mirror image.
            stripes = _median(_shifts(_detail(_detail(survey.mean - spots, axis=1), axis=1), axis=0))
            stripes = _unmirrored(stripes, mirror, spare_axis=True)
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
    return np.array([row / scale, column / scale], np.float32)


def _unmirrored(detail: np.ndarray, mirror: np.ndarray, spare_axis: bool) -> np.ndarray:
    """`detail`, except where the other side of the axis repeats it. With `spare_axis`, a pixel can mirror itself."""
    rows, columns = detail.shape
    row_start = np.clip(np.rint(mirror[0]).astype(np.intp), 0, rows - 1) * columns
    nearest, own, sign = np.rint(mirror[1]).astype(np.intp), np.arange(columns), np.sign(detail)
    repeated, mirrored = np.zeros_like(detail), np.zeros_like(detail)
    for column in (nearest - 1, nearest, nearest + 1):
        opposite = detail.take(row_start + np.clip(column, 0, columns - 1))
        mirrored += opposite * np.maximum(1 - np.abs(column - mirror[1]), 0)
        np.maximum(repeated, opposite * sign * (spare_axis | (column != own)), out=repeated)
    # Sampling can weaken a thin feature on one side, so a mirror image of a third the strength vouches for all of it.
    vouched = 3 * repeated >= np.abs(detail)
    # Where every pixel is a little wrong, chance supplies mirror images. The asymmetry tells how wrong they are.
    scatter = np.median(np.abs(detail - mirrored)[::2, ::2])
    return detail * ~(vouched & (np.abs(detail) > NOISE_MULTIPLE * scatter))


def _detail(image: np.ndarray, axis: int) -> np.ndarray:
    """What stands out from its neighbours, once their slope, which would hide it from a median, is taken away."""
    slope = _median(_shifts(np.gradient(image, axis=axis), axis))
    return image - _median([layer - (k - WINDOW // 2) * slope for k, layer in enumerate(_shifts(image, axis))])


def _shifts(image: np.ndarray, axis: int) -> list[np.ndarray]:
    padding = [(WINDOW // 2,) * 2 if each == axis else (0, 0) for each in (0, 1)]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, padding, mode="reflect"), WINDOW, axis=axis)
    return list(np.moveaxis(windows, -1, 0))


def _median(layers: list[np.ndarray]) -> np.ndarray:
    """Bubble the larger half of each window away, whole images at a time: ten times faster than scipy's filter."""
    for last in range(WINDOW - 1, WINDOW // 2 - 1, -1):
        for index in range(last):
            pair = layers[index], layers[index + 1]
            layers[index], layers[index + 1] = np.minimum(*pair), np.maximum(*pair)
    return layers[WINDOW // 2]


def _local_mean(image: np.ndarray) -> np.ndarray:
    for axis in (0, 1):
        image = reduce(np.add, _shifts(image, axis)) / WINDOW
    return image
