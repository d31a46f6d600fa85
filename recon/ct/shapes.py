"""Exact line integrals through ellipsoids and cylinders, for phantoms whose edges must not depend on a grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from calibration.ct.geometry import ConeBeamGeometry


@dataclass(frozen=True)
class Shape:
    """An ellipsoid along the object's axes or, with `flat_ends`, a cylinder along its z. Attenuations add."""

    centre_mm: tuple[float, float, float]
    semi_axes_mm: tuple[float, float, float]
    attenuation_per_mm: float
    flat_ends: bool = False


def project_shapes(
    shapes: Iterable[Shape], geometry: ConeBeamGeometry, pose: np.ndarray, rays_per_side: int = 2
) -> np.ndarray:
    """float32 [row, column]: the mean of `rays_per_side`² rays a pixel. `pose` is 4 × 4, object to scanner frame."""
    to_object = np.linalg.inv(pose)
    source_mm = to_object[:3, :3] @ geometry.source_mm + to_object[:3, 3]
    rays = to_object[:3, :3] @ geometry.pixel_to_ray()
    within_pixel = (np.arange(rays_per_side) + 0.5) / rays_per_side - 0.5
    image = np.zeros(geometry.shape, np.float32)
    for shape in shapes:
        window = _shadow(shape, source_mm, rays, geometry.shape)
        rows, columns = np.ogrid[window]
        for down, across in product(within_pixel, repeat=2):
            ray = [part[0] * (columns + across) + (part[1] * (rows + down) + part[2]) for part in rays]
            image[window] += _chords_mm(shape, source_mm, ray) * (shape.attenuation_per_mm / rays_per_side**2)
    return image


def _shadow(shape: Shape, source_mm: np.ndarray, rays: np.ndarray, size: tuple[int, int]) -> tuple[slice, slice]:
    corners_mm = shape.centre_mm + np.array(list(product((-1, 1), repeat=3))) * shape.semi_axes_mm
    column, row, scale = np.linalg.solve(rays, (corners_mm - source_mm).T)
    low = np.clip(np.floor([(row / scale).min(), (column / scale).min()]), 0, size).astype(int)
    high = np.clip(np.ceil([(row / scale).max(), (column / scale).max()]) + 1, 0, size).astype(int)
    return slice(low[0], high[0]), slice(low[1], high[1])


def _chords_mm(shape: Shape, source_mm: np.ndarray, ray: list[np.ndarray]) -> np.ndarray:
    start = (source_mm - shape.centre_mm) / shape.semi_axes_mm
    step = [part / semi_axis for part, semi_axis in zip(ray, shape.semi_axes_mm, strict=True)]
    curved = range(2 if shape.flat_ends else 3)
    square = sum(step[axis] ** 2 for axis in curved)
    middle = -sum(step[axis] * start[axis] for axis in curved) / square
    half = np.sqrt(np.maximum(middle**2 - (sum(start[axis] ** 2 for axis in curved) - 1) / square, 0))
    enters, leaves = middle - half, middle + half
    if shape.flat_ends:
        rise = np.where(step[2] == 0, 1e-12, step[2])
        bottom, top = (-1 - start[2]) / rise, (1 - start[2]) / rise
        enters, leaves = np.maximum(enters, np.minimum(bottom, top)), np.minimum(leaves, np.maximum(bottom, top))
    return np.maximum(leaves - enters, 0) * np.sqrt(sum(part**2 for part in ray))
