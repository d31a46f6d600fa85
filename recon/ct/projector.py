"""Line integrals through a voxel volume, for simulated X-ray frames.

Joseph's method (IEEE Trans. Med. Imaging 1, 192, 1982): each pixel's ray is sampled where it crosses the voxel planes.
It is ray-driven, and shares no code with the voxel-driven backprojector that it helps to test.
"""

import numba
import numpy as np

from calibration.ct.geometry import ConeBeamGeometry
from recon.ct.threads import in_parallel, spans
from recon.volume import Volume


class Projector:
    """Prepare a volume of attenuation per mm once, then project it in any pose."""

    def __init__(self, attenuation: Volume) -> None:
        filled = attenuation.array != 0
        used = [np.flatnonzero(filled.any(axis=others)) for others in ((0, 1), (0, 2), (1, 2))]
        x, y, z = (slice(index[0], index[-1] + 1) if index.size else slice(0, 1) for index in used)
        # [x, y, z], so that the rays of one panel column read neighbouring memory. The rim of air spares bounds checks.
        self._voxels = np.pad(np.ascontiguousarray(attenuation.array[z, y, x].T, dtype=np.float32), 2)
        self._index_to_object = np.eye(4)
        self._index_to_object[:3, :3] = attenuation.direction * attenuation.spacing_mm
        self._index_to_object[:3, 3] = attenuation.to_mm(np.array([x.start, y.start, z.start]) - 2)

    def project(self, geometry: ConeBeamGeometry, pose: np.ndarray) -> np.ndarray:
        """float32 [row, column]. `pose` is any rigid 4 × 4 from object to scanner frame, such as `geometry.pose()`."""
        to_index = np.linalg.inv(pose @ self._index_to_object)
        source = to_index[:3, :3] @ geometry.source_mm + to_index[:3, 3]
        rays_mm = geometry.pixel_to_ray()
        rays = to_index[:3, :3] @ rays_mm
        image = np.zeros(geometry.shape, np.float32)
        in_parallel(lambda span: _trace(self._voxels, source, rays, rays_mm, image, *span), spans(image.shape[1]))
        return image


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _trace(
    voxels: np.ndarray,
    source: np.ndarray,
    rays: np.ndarray,
    rays_mm: np.ndarray,
    image: np.ndarray,
    start: int,
    stop: int,
) -> None:
    flat = voxels.reshape(-1)
    strides = (voxels.shape[1] * voxels.shape[2], voxels.shape[2], 1)
    ray = np.empty(3)
    for column in range(start, stop):
        for row in range(image.shape[0]):
            along, length_mm2 = 0, 0.0
            for axis in range(3):
                ray[axis] = rays[axis, 0] * column + rays[axis, 1] * row + rays[axis, 2]
                length_mm2 += (rays_mm[axis, 0] * column + rays_mm[axis, 1] * row + rays_mm[axis, 2]) ** 2
                if abs(ray[axis]) > abs(ray[along]):
                    along = axis
            a, b = (along + 1) % 3, (along + 2) % 3
            slope_a, slope_b = ray[a] / ray[along], ray[b] / ray[along]
            at_a, at_b = source[a] - source[along] * slope_a, source[b] - source[along] * slope_b
            first, last = _clip(2.0, voxels.shape[along] - 3.0, at_a, slope_a, voxels.shape[a])
            first, last = _clip(first, last, at_b, slope_b, voxels.shape[b])
            if first <= last:
                planes = (int(np.ceil(first)), int(last) + 1)
                steps = (strides[along], strides[a], strides[b])
                total = _sum_over_planes(flat, planes, steps, at_a, slope_a, at_b, slope_b)
                image[row, column] = total * np.sqrt(length_mm2) / abs(ray[along])


@numba.njit(inline="always")
def _clip(first: float, last: float, at: float, slope: float, size: int) -> tuple[float, float]:
    """Narrow a range of planes to those where `at + slope * plane` is within a voxel of the object."""
    if abs(slope) < 1e-9:
        return (first, last) if 1 <= at <= size - 2 else (1.0, 0.0)
    one, other = (1 - at) / slope, (size - 2 - at) / slope
    return max(first, min(one, other)), min(last, max(one, other))


@numba.njit(inline="always")
def _sum_over_planes(
    flat: np.ndarray,
    planes: tuple[int, int],
    strides: tuple[int, int, int],
    at_a: float,
    slope_a: float,
    at_b: float,
    slope_b: float,
) -> np.float32:
    # Unsigned indices spare numba's test for negative ones, and fixed point spares two conversions.
    one = 1 << 32
    a, b = int((at_a + slope_a * planes[0]) * one), int((at_b + slope_b * planes[0]) * one)
    step_a, step_b = int(slope_a * one), int(slope_b * one)
    total = np.float32(0)
    for plane in range(planes[0], planes[1]):
        corner = plane * strides[0] + (a >> 32) * strides[1] + (b >> 32) * strides[2]
        part_a, part_b = np.float32(a & (one - 1)) / np.float32(one), np.float32(b & (one - 1)) / np.float32(one)
        near, far = flat[np.uintp(corner)], flat[np.uintp(corner + strides[1])]
        near += part_b * (flat[np.uintp(corner + strides[2])] - near)
        far += part_b * (flat[np.uintp(corner + strides[1] + strides[2])] - far)
        total += near + part_a * (far - near)
        a += step_a
        b += step_b
    return total
