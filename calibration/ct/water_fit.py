"""Beam hardening and the Hounsfield scale, from reconstructions of a bottle of water.

Reconstruction is linear, so the volume of a polynomial of the line integrals is that polynomial of the volumes of their
powers. The fit finds the one that makes water flat (Kachelrieß, Sourbelle and Kalender, Med. Phys. 33, 1269, 2006).
Volumes are [z, y, x] slabs about the source's height, centred on the rotation axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from calibration.ct.panel import PanelCorrection
from calibration.ct.phantoms import WATER, WaterPhantom
from calibration.errors import DataError

# Water between 15 and 100 keV.
WATER_RANGE_PER_MM = (0.015, 0.17)
EDGE_MM = 1.0
BIN_MM = 1.0
MAX_DIAMETER_ERROR = 0.06
MAX_UNEVENNESS_HU = 50.0
MAX_CUPPING = 0.02


@dataclass(frozen=True, eq=False)
class WaterReading:
    radius_mm: np.ndarray  # from the bottle's middle
    profile_hu: np.ndarray
    mean_hu: float
    cupping: float  # the outer fifth over the middle third, less 1
    noise_hu: float  # of one voxel
    rings_hu: float  # the rms of what a whole circle about the axis has in common, in one slice
    unevenness_hu: float  # the worst patch of 2 mm, against others as far from the middle


@dataclass(frozen=True, eq=False)
class WaterFit:
    correction: PanelCorrection
    before: WaterReading
    after: WaterReading


def fit_water(
    powers: Sequence[np.ndarray], voxel_mm: float, panel: PanelCorrection, phantom: WaterPhantom = WATER
) -> WaterFit:
    """`powers` are the reconstructions of p, p², ... for line integrals p that have no hardening correction."""
    distance_mm = _from_middle_mm(powers[0], voxel_mm, phantom)
    radius_mm = phantom.inner_diameter_mm / 2
    water = distance_mm < radius_mm - EDGE_MM
    air = np.abs(distance_mm - (radius_mm + phantom.wall_mm + 2 * EDGE_MM)) < EDGE_MM
    # Whole rings are fitted, not voxels, whose noise would pull the coefficients towards 0.
    profiles = [
        np.concatenate([_profile(power.mean(axis=0), distance_mm, region)[1] for region in (water, air)])
        for power in powers
    ]
    radii_mm = np.concatenate([_profile(distance_mm, distance_mm, region)[1] for region in (water, air)])
    weights = np.sqrt(radii_mm)
    linear, *higher = np.linalg.lstsq(np.transpose(profiles * weights), (radii_mm < radius_mm) * weights)[0].tolist()
    if not 1 / WATER_RANGE_PER_MM[1] < linear < 1 / WATER_RANGE_PER_MM[0]:
        raise DataError("the phantom does not attenuate as water does: is the bottle full of water?")
    hardening, water_per_mm = tuple(each / linear for each in higher), 1 / linear
    corrected = powers[0] + sum(each * power for each, power in zip(hardening, powers[1:], strict=True))
    after = measure_water(corrected, voxel_mm, water_per_mm, phantom)
    if after.unevenness_hu > max(MAX_UNEVENNESS_HU, after.noise_hu / 3):
        raise DataError(f"the water is uneven by {after.unevenness_hu:.0f} HU: is there a bubble or an object in it?")
    if abs(after.cupping) > MAX_CUPPING or np.abs(after.profile_hu[2:]).max() > 1000 * MAX_CUPPING:
        raise DataError("no beam-hardening curve makes the phantom flat: is it plain water, and is the flood current?")
    before = measure_water(powers[0], voxel_mm, float(powers[0][:, water].mean()), phantom)
    return WaterFit(replace(panel, hardening=hardening, water_per_mm=water_per_mm), before, after)


def measure_water(
    slab: np.ndarray, voxel_mm: float, water_per_mm: float, phantom: WaterPhantom = WATER
) -> WaterReading:
    """How a reconstruction of the water phantom reads on a given scale."""
    distance_mm = _from_middle_mm(slab, voxel_mm, phantom)
    radius_mm = phantom.inner_diameter_mm / 2 - EDGE_MM
    water = distance_mm < radius_mm
    slab_hu = 1000 * (slab / water_per_mm - 1)
    mean_hu = slab_hu.mean(axis=0)
    radii_mm, profile_hu = _profile(mean_hu, distance_mm, water)
    outer, middle = (
        1000 + mean_hu[part].mean() for part in (water & (distance_mm > 0.8 * radius_mm), distance_mm < radius_mm / 3)
    )
    rest_hu = (slab_hu - np.interp(distance_mm, radii_mm, profile_hu)) * water
    patches_hu = ndimage.uniform_filter(rest_hu, max(1, round(2 / voxel_mm)))
    return WaterReading(
        radius_mm=radii_mm,
        profile_hu=profile_hu,
        mean_hu=float(mean_hu[water].mean()),
        cupping=float(outer / middle - 1),
        noise_hu=float(rest_hu[:, water].std()),
        rings_hu=_rings_hu(rest_hu, water),
        unevenness_hu=float(np.abs(patches_hu).max()),
    )


def _from_middle_mm(slab: np.ndarray, voxel_mm: float, phantom: WaterPhantom) -> np.ndarray:
    """Each column's distance from the bottle's middle, [y, x]. Refuses anything of another size or shape."""
    image = slab.mean(axis=0)
    filled = image > max(np.percentile(image, 90) / 2, WATER_RANGE_PER_MM[0] / 2)
    stated_mm = phantom.inner_diameter_mm + 2 * phantom.wall_mm
    found_mm = 2 * voxel_mm * np.sqrt(filled.sum() / np.pi)
    if abs(found_mm / stated_mm - 1) > MAX_DIAMETER_ERROR:
        raise DataError(
            f"the object is {found_mm:.0f} mm across, but the water phantom is {stated_mm:g} mm: "
            "is the right phantom mounted, and full?"
        )
    rows, columns = np.indices(image.shape)
    distance_mm = voxel_mm * np.hypot(rows - rows[filled].mean(), columns - columns[filled].mean())
    if (filled != (distance_mm < found_mm / 2)).sum() > 0.05 * filled.sum():
        raise DataError("the object is not a full, round bottle near the axis: is the water phantom mounted?")
    return distance_mm


def _profile(image: np.ndarray, distance_mm: np.ndarray, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ring = np.unique((distance_mm[region] / BIN_MM).astype(int), return_inverse=True)[1]
    counts = np.bincount(ring)
    return np.bincount(ring, distance_mm[region]) / counts, np.bincount(ring, image[region]) / counts


def _rings_hu(rest_hu: np.ndarray, water: np.ndarray) -> float:
    """Noise differs between the two halves of a circle and a ring does not, so their covariance is the rings'."""
    down, across = np.indices(water.shape) - (np.array(water.shape)[:, None, None] - 1) / 2
    circle = np.hypot(down, across).astype(int)
    whole = np.arange(4, circle[~water].min())
    if not whole.size:
        raise DataError("the water phantom is too far from the rotation axis")
    halves = [
        np.array([np.bincount(circle[half], plane[half])[whole] for plane in rest_hu])
        / np.bincount(circle[half])[whole]
        for half in (down < 0, down >= 0)
    ]
    return float(np.sqrt(max(0.0, np.average((halves[0] * halves[1]).mean(axis=0), weights=whole))))
