"""The calibration phantoms as shapes to project."""

import numpy as np

from calibration.ct.phantoms import BEADS, WATER
from recon.ct.shapes import Shape

# At about 25 keV, the mean energy of a 40 kV beam.
WATER_PER_MM = 0.05
PLASTIC_PER_MM = 0.045
TITANIUM_PER_MM = 2.0


def bead_phantom(seed: int = 0) -> list[Shape]:
    """Each seed is another copy, made to the drawing's tolerance."""
    errors_mm = np.random.default_rng(seed).uniform(-1, 1, BEADS.centres_mm.shape) * BEADS.tolerance_mm
    radius_mm = BEADS.bead_diameter_mm / 2
    beads = [
        Shape((x, y, z), (radius_mm, radius_mm, radius_mm), TITANIUM_PER_MM - PLASTIC_PER_MM)
        for x, y, z in BEADS.centres_mm + errors_mm
    ]
    return [_cylinder(BEADS.rod_diameter_mm, BEADS.rod_length_mm, PLASTIC_PER_MM), *beads]


def water_phantom() -> list[Shape]:
    return [
        _cylinder(WATER.inner_diameter_mm + 2 * WATER.wall_mm, WATER.length_mm + 2 * WATER.wall_mm, PLASTIC_PER_MM),
        _cylinder(WATER.inner_diameter_mm, WATER.length_mm, WATER_PER_MM - PLASTIC_PER_MM),
    ]


def _cylinder(diameter_mm: float, length_mm: float, attenuation_per_mm: float) -> Shape:
    return Shape((0.0, 0.0, 0.0), (diameter_mm / 2, diameter_mm / 2, length_mm / 2), attenuation_per_mm, flat_ends=True)
