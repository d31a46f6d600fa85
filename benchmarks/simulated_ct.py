"""A noisy cone-beam scan of a volume of attenuation, with the default rig's distances, and its FDK reconstruction."""

import numpy as np

from calibration.ct.geometry import ConeBeamGeometry
from recon.ct.fdk import reconstruct
from recon.ct.grid import Grid
from recon.ct.projector import Projector
from recon.volume import Volume

VOXEL_MM = 0.2
VIEWS = 360
PHOTONS_PER_PIXEL = 9000  # about 50 HU of noise in a mouse


def simulated_ct(attenuation: Volume, seed: int = 0) -> Volume:
    """The panel and the grid are only as large as the subject, which must lie along the axes about the origin."""
    size_mm = attenuation.shape_xyz * attenuation.spacing_mm
    across = int(np.hypot(*size_mm[:2]) / VOXEL_MM)
    tall = int((size_mm[2] + 4) / VOXEL_MM)
    geometry = ConeBeamGeometry(200.0, 300.0, across + 8, int(1.1 * tall), 1.5 * VOXEL_MM)
    projector, angles_deg = Projector(attenuation), np.arange(VIEWS) * 360 / VIEWS

    def read_view(view: int) -> np.ndarray:
        expected = PHOTONS_PER_PIXEL * np.exp(-projector.project(geometry, geometry.pose(angles_deg[view])))
        counts = np.random.default_rng([seed, view]).normal(expected, np.sqrt(expected))
        return -np.log(np.maximum(counts, 1) / PHOTONS_PER_PIXEL).astype(np.float32)

    return reconstruct(read_view, angles_deg, geometry, Grid((across, across, tall), VOXEL_MM))
