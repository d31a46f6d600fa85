"""Grouping the seen skin into compact patches, which stand for detectors."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from recon.light.boundary import Boundary
from recon.light.grid import CellGrid


@dataclass(frozen=True, eq=False)
class Patches:
    patch_of: np.ndarray  # for each boundary voxel; -1 where unseen
    centres_mm: np.ndarray
    area_mm2: np.ndarray

    def __len__(self) -> int:
        return len(self.area_mm2)

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum a value per boundary voxel over each patch."""
        used = self.patch_of >= 0
        return np.bincount(self.patch_of[used], values[used], len(self))


@njit(cache=True)
def _farthest_point_groups(points_mm: np.ndarray, density: np.ndarray, count: int) -> np.ndarray:
    group = np.zeros(len(points_mm), np.int64)
    nearest = np.full(len(points_mm), np.inf)
    seed = density.argmax()
    for number in range(count):
        x, y, z = points_mm[seed]
        worst = 0.0
        for i in range(len(points_mm)):
            squared = (points_mm[i, 0] - x) ** 2 + (points_mm[i, 1] - y) ** 2 + (points_mm[i, 2] - z) ** 2
            if squared < nearest[i]:
                nearest[i], group[i] = squared, number
            if nearest[i] * density[i] > worst:
                worst, seed = nearest[i] * density[i], i
        if worst == 0:
            break
    return group


def make_patches(
    grid: CellGrid, boundary: Boundary, seen: np.ndarray, count: int = 192, density: np.ndarray | None = None
) -> Patches:
    """At most `count` patches, each made of whole cells' skin. They are smaller where `density` is higher."""
    cells, cell_of = np.unique(grid.skin_rows[seen], return_inverse=True)
    area_mm2, points_mm = boundary.area_mm2[seen], boundary.points_mm[seen]

    def mean_by(group: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(group, values * area_mm2) / np.bincount(group, area_mm2)

    cell_density = np.ones(len(cells)) if density is None else mean_by(cell_of, density[seen])
    cell_points_mm = np.stack([mean_by(cell_of, axis) for axis in points_mm.T], axis=1)
    group = _farthest_point_groups(cell_points_mm, cell_density, count)[cell_of]
    patch_of = np.full(len(boundary), -1)
    patch_of[seen] = group
    return Patches(patch_of, np.stack([mean_by(group, axis) for axis in points_mm.T], 1), np.bincount(group, area_mm2))
