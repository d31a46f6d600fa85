"""The empty grid that a body is drawn on."""

import numpy as np
from numpy.typing import ArrayLike

from recon.volume import Volume

AIR_MARGIN_VOXELS = 2


def air_around(size_mm: ArrayLike, voxel_mm: float) -> Volume:
    """Air labels, centred on the origin, that hold a box of this size with a margin."""
    shape_xyz = 2 * (np.ceil(np.asarray(size_mm) / (2 * voxel_mm)).astype(int) + AIR_MARGIN_VOXELS)
    return Volume.centred(np.zeros(shape_xyz[::-1], np.uint8), voxel_mm)


def axes_mm(grid: Volume) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x, y and z of the voxels of a grid that lies along the axes, shaped to broadcast over its array."""
    x, y, z = (grid.origin_mm[i] + grid.spacing_mm[i] * np.arange(grid.shape_xyz[i]) for i in range(3))
    return x[None, None, :], y[None, :, None], z[:, None, None]
