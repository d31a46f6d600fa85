"""Voxel-driven backprojection, a vector of voxels along z at a time."""

from itertools import product

import numba
import numpy as np

from recon.ct.cpu.filtering import MARGIN, RampFilter
from recon.ct.cpu.vectors import FRACTION_BITS, LANES, aligned_zeros, interpolate, load, multiply_add, splat, store
from recon.ct.detector import UprightDetector
from recon.ct.grid import Grid
from recon.ct.threads import in_parallel, spans

# A tile of voxel columns stays in the first-level cache while a batch of views passes over it.
TILE = 4
# A patch of tiles shares its part of the views in the second-level cache.
PATCH = 32


class CpuBackprojector:
    """Sums filtered views into a grid."""

    def __init__(self, detector: UprightDetector, grid: Grid) -> None:
        self._detector, self._grid = detector, grid
        self._filter = RampFilter(detector)
        self._filtered = self._filter.new_output(0)
        columns, rows, slices = grid.shape_xyz
        self._sums = aligned_zeros(rows, columns, -(-slices // LANES) * LANES)
        self._in_field = grid.radius_mm <= detector.radius_mm

    def add(self, views: np.ndarray, weights: np.ndarray, poses: np.ndarray) -> None:
        """Line integrals [view, row, column], weights [view, upright column], and poses [view, 4, 4]."""
        if len(self._filtered) < len(views):
            self._filtered = self._filter.new_output(len(views))
        self._filter.apply(views, weights, self._filtered)
        self.add_filtered(self._filtered[: len(views)], poses)

    def add_filtered(self, filtered: np.ndarray, poses: np.ndarray) -> None:
        detector, grid = self._detector, self._grid
        (x_pitch_mm, z_pitch_mm), geometry = detector.pitch_mm, detector.geometry
        distances_mm = (float(geometry.source_to_axis_mm), float(geometry.source_to_detector_mm))
        lattice = (detector.x_mm[0], 1 / x_pitch_mm, detector.z_mm[0] - MARGIN * z_pitch_mm, 1 / z_pitch_mm)
        voxels = (grid.axis_mm(0), grid.axis_mm(1), grid.axis_mm(2)[0], float(grid.voxel_mm))
        arguments = (self._sums, self._in_field, voxels, filtered, poses, distances_mm, lattice)
        patches = product(range(0, grid.shape_xyz[1], PATCH), range(0, grid.shape_xyz[0], PATCH))
        in_parallel(lambda corner: _backproject(*arguments, *corner), patches)

    def sums(self) -> np.ndarray:
        """[z, y, x]; zero outside the field of view."""
        result = np.empty(self._grid.shape_xyz[::-1], np.float32)
        in_parallel(lambda span: _transpose(self._sums, result, *span), spans(len(self._sums)))
        return result


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _backproject(
    sums: np.ndarray,
    in_field: np.ndarray,
    voxels: tuple[np.ndarray, np.ndarray, float, float],
    filtered: np.ndarray,
    poses: np.ndarray,
    distances_mm: tuple[float, float],
    lattice: tuple[float, float, float, float],
    patch_y: int,
    patch_x: int,
) -> None:
    x_mm, y_mm, bottom_mm, voxel_mm = voxels
    to_axis_mm, to_detector_mm = distances_mm
    left_mm, columns_per_mm, low_mm, rows_per_mm = lattice
    views, columns, rows = filtered.shape
    slices, one = sums.shape[2], 1 << FRACTION_BITS
    for tile_y in range(patch_y, min(patch_y + PATCH, len(y_mm)), TILE):
        for tile_x in range(patch_x, min(patch_x + PATCH, len(x_mm)), TILE):
            for view in range(views):
                cosine, sine = poses[view, 0, 0], poses[view, 1, 0]
                shift_x, radius_mm, z_mm = (
                    poses[view, 0, 3],
                    to_axis_mm + poses[view, 1, 3],
                    bottom_mm + poses[view, 2, 3],
                )
                for j in range(tile_y, min(tile_y + TILE, len(y_mm))):
                    for i in range(tile_x, min(tile_x + TILE, len(x_mm))):
                        if not in_field[j, i]:
                            continue
                        scale = to_detector_mm / (radius_mm + x_mm[i] * sine + y_mm[j] * cosine)
                        across = ((x_mm[i] * cosine - y_mm[j] * sine + shift_x) * scale - left_mm) * columns_per_mm
                        if not 0 <= across < columns - 1:
                            continue
                        weight = scale * scale * (radius_mm / to_detector_mm)
                        right_weight = (across - int(across)) * weight
                        left_share, right_share = splat(weight - right_weight), splat(right_weight)
                        position = int((z_mm * scale - low_mm) * rows_per_mm * one)
                        step = int(voxel_mm * scale * rows_per_mm * one + 0.5)
                        column = (view * columns + int(across)) * rows
                        first = (j * len(x_mm) + i) * slices
                        for voxel in range(first, first + slices, LANES):
                            # A vector that starts off the detector holds only voxels that are discarded later.
                            left = column + np.intp(
                                min(np.uintp(position >> FRACTION_BITS), np.uintp(rows - 2 * LANES))
                            )
                            right = left + rows
                            low = multiply_add(left_share, load(filtered, left), right_share * load(filtered, right))
                            high = multiply_add(
                                left_share, load(filtered, left + LANES), right_share * load(filtered, right + LANES)
                            )
                            store(sums, voxel, load(sums, voxel) + interpolate(low, high, position & (one - 1), step))
                            position += LANES * step


@numba.njit(cache=True, nogil=True)
def _transpose(sums: np.ndarray, result: np.ndarray, start: int, stop: int) -> None:
    slices, _, columns = result.shape
    for j in range(start, stop):
        for first in range(0, columns, 16):
            for k in range(slices):
                for i in range(first, min(first + 16, columns)):
                    result[k, np.uintp(j), np.uintp(i)] = sums[np.uintp(j), np.uintp(i), k]
