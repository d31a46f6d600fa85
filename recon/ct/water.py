"""The reconstructions that the water calibration and the daily check rest on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from calibration.ct.geometry import ConeBeamGeometry
from calibration.ct.panel import PanelCorrection
from calibration.ct.panel_fit import check_saturation
from calibration.ct.phantoms import WATER
from calibration.ct.water_fit import WaterFit, WaterReading, fit_water, measure_water
from calibration.errors import DataError
from recon.ct.fdk import reconstruct
from recon.ct.grid import Grid

POLYNOMIAL_DEGREE = 3
SLAB_MM = 12.0
MOUNT_ERROR_MM = 8.0
Frames = Sequence[np.ndarray] | np.ndarray


def calibrate_water(
    counts: Frames, angles_deg: ArrayLike, geometry: ConeBeamGeometry, panel: PanelCorrection
) -> WaterFit:
    """From raw frames of a turn of the water phantom at lift 0. Any hardening that `panel` has is replaced."""
    plain = replace(panel, hardening=(), water_per_mm=None)
    powers = [_slab(counts, angles_deg, geometry, plain, power) for power in range(1, POLYNOMIAL_DEGREE + 1)]
    return fit_water(powers, _grid(geometry).voxel_mm, panel)


def read_water(
    counts: Frames, angles_deg: ArrayLike, geometry: ConeBeamGeometry, panel: PanelCorrection
) -> WaterReading:
    """How the water phantom reads under a calibration."""
    if panel.water_per_mm is None:
        raise DataError("there is no water calibration to check")
    return measure_water(_slab(counts, angles_deg, geometry, panel, 1), _grid(geometry).voxel_mm, panel.water_per_mm)


def _grid(geometry: ConeBeamGeometry) -> Grid:
    voxel_mm = max(0.2, geometry.pixel_mm / geometry.magnification)
    across = round((WATER.inner_diameter_mm + 2 * WATER.wall_mm + 2 * MOUNT_ERROR_MM) / voxel_mm)
    return Grid((across, across, round(SLAB_MM / voxel_mm)), voxel_mm)


def _slab(
    counts: Frames, angles_deg: ArrayLike, geometry: ConeBeamGeometry, panel: PanelCorrection, power: int
) -> np.ndarray:
    check_saturation(counts[0], "water phantom's frames")

    def read_view(index: int) -> np.ndarray:
        view = panel.line_integrals(counts[index])
        return np.prod(np.broadcast_to(view, (power, *view.shape)), axis=0)

    return reconstruct(read_view, angles_deg, geometry, _grid(geometry)).array
