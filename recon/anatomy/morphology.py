"""Filters and mask operations with sizes in mm, on arrays indexed [z, y, x] whose voxels need not be cubes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from recon.volume import Volume

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Morphology:
    spacing_zyx_mm: np.ndarray

    @classmethod
    def of(cls, volume: Volume) -> "Morphology":
        return cls(volume.spacing_mm[::-1])

    def ball(self, radius_mm: float) -> np.ndarray:
        """It reaches the next voxel along each axis, however coarse the grid."""
        reach = np.maximum(radius_mm / self.spacing_zyx_mm, 1.0)
        axes = np.ix_(*(np.arange(-int(r), int(r) + 1) / r for r in reach))
        return np.asarray(sum(axis**2 for axis in axes) <= 1.001)

    def erode(self, mask: np.ndarray, radius_mm: float) -> np.ndarray:
        """The grid's edge wears nothing away: a body may run out of the volume."""
        return ndimage.binary_erosion(mask, self.ball(radius_mm), border_value=1)

    def dilate(self, mask: np.ndarray, radius_mm: float) -> np.ndarray:
        grown = np.zeros_like(mask)
        if mask.any():
            box = self.box_around(mask, radius_mm)
            grown[box] = ndimage.binary_dilation(mask[box], self.ball(radius_mm))
        return grown

    def open(self, mask: np.ndarray, radius_mm: float) -> np.ndarray:
        return self.dilate(self.erode(mask, radius_mm), radius_mm)

    def distance_to(self, mask: np.ndarray) -> np.ndarray:
        if not mask.any():
            return np.full(mask.shape, 1e3, np.float32)
        return ndimage.distance_transform_edt(~mask, sampling=self.spacing_zyx_mm).astype(np.float32)

    def signed_distance(self, fraction: np.ndarray) -> np.ndarray:
        """Negative inside. The share of each edge voxel that is filled puts the surface within that voxel."""
        inside, voxel_mm = fraction > 0.5, float(self.spacing_zyx_mm.mean())
        distance = np.where(inside, voxel_mm / 2 - self.distance_to(~inside), self.distance_to(inside) - voxel_mm / 2)
        return np.where((fraction > 0) & (fraction < 1), (0.5 - fraction) * voxel_mm, distance).astype(np.float32)

    def blur(self, values: np.ndarray, sigma_mm: float) -> np.ndarray:
        return ndimage.gaussian_filter(values, sigma_mm / self.spacing_zyx_mm, output=np.float32, truncate=2.5)

    def spread(self, values: np.ndarray, trusted: np.ndarray, sigma_mm: float, far: float | np.ndarray) -> np.ndarray:
        """The local mean of the trusted values, which turns into `far` where there are none nearby."""
        floor = np.float32(0.002)
        return (self.blur(values * trusted, sigma_mm) + floor * far) / (self.blur(trusted, sigma_mm) + floor)

    def box_around(self, mask: np.ndarray, margin_mm: float) -> Box:
        margins = np.ceil(margin_mm / self.spacing_zyx_mm).astype(int)
        axes = range(mask.ndim)
        used = (np.flatnonzero(mask.any(axis=tuple(other for other in axes if other != axis))) for axis in axes)
        return tuple(slice(max(at[0] - n, 0), at[-1] + n + 1) for at, n in zip(used, margins, strict=True))

    def pieces(self, mask: np.ndarray, least_mm3: float) -> Iterator[np.ndarray]:
        """The connected parts of at least this volume."""
        numbered, _ = ndimage.label(mask)
        for number in np.flatnonzero(self._big_enough(numbered, least_mm3)):
            yield numbered == number

    def without_specks(self, mask: np.ndarray, least_mm3: float) -> np.ndarray:
        numbered, _ = ndimage.label(mask)
        return self._big_enough(numbered, least_mm3)[numbered]

    def _big_enough(self, numbered: np.ndarray, least_mm3: float) -> np.ndarray:
        return np.bincount(numbered[numbered > 0], minlength=1) * np.prod(self.spacing_zyx_mm) >= least_mm3


def largest_piece(mask: np.ndarray) -> np.ndarray:
    numbered, count = ndimage.label(mask)
    return numbered == np.bincount(numbered[mask]).argmax() if count > 1 else mask


def holes(mask: np.ndarray, across_axis: int | None = None) -> np.ndarray:
    """What the mask encloses: in 3D, or within each of the slices across one axis."""
    neighbours = ndimage.generate_binary_structure(3, 1)
    if across_axis is not None:
        neighbours.swapaxes(0, across_axis)[[0, 2]] = False
    numbered, count = ndimage.label(~mask, neighbours)
    enclosed = np.arange(count + 1) > 0
    for axis in {0, 1, 2} - {across_axis}:
        enclosed[numbered.take([0, -1], axis)] = False
    return enclosed[numbered]


def sphere_directions(count: int) -> np.ndarray:
    """Evenly spread unit vectors (a Fibonacci lattice)."""
    height = 1 - (2 * np.arange(count) + 1) / count
    turn = np.pi * (1 + np.sqrt(5)) * np.arange(count)
    return np.stack([np.sqrt(1 - height**2) * np.cos(turn), np.sqrt(1 - height**2) * np.sin(turn), height], axis=1)
