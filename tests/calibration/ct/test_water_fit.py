from dataclasses import replace

import numpy as np
import pytest

from calibration.ct.geometry import ConeBeamGeometry
from calibration.ct.panel import PanelCorrection
from calibration.errors import DataError
from recon.ct.phantoms import WATER_PER_MM, water_phantom
from recon.ct.shapes import Shape
from recon.ct.water import calibrate_water, read_water
from tests.support.cone_beam import ANGLES_DEG, project

GEOMETRY = ConeBeamGeometry(200.0, 300.0, 160, 40, 0.6, 1.0, 0.5, 0.5)
PANEL = PanelCorrection.from_flat(np.full(GEOMETRY.shape, 10300), np.full(GEOMETRY.shape, 300))


def counts(shapes, centre_mm=(2, -1, 0), open_counts=10000):
    integrals = project([replace(each, centre_mm=np.add(each.centre_mm, centre_mm)) for each in shapes], GEOMETRY)
    two_energies = (np.exp(-1.4 * integrals) + np.exp(-0.6 * integrals)) / 2
    return np.minimum(np.random.default_rng(0).poisson(open_counts * two_energies) + 300, 16383)


@pytest.fixture(scope="module")
def fit():
    return calibrate_water(counts(water_phantom()), ANGLES_DEG, GEOMETRY, PANEL)


@pytest.fixture(scope="module")
def mounted_again():
    return counts(water_phantom(), (-3, 2, 0))


def test_water_reads_flat_and_zero_in_another_scan(fit, mounted_again):
    reading = read_water(mounted_again, ANGLES_DEG, GEOMETRY, fit.correction)
    assert fit.before.cupping > 0.05
    assert abs(reading.cupping) < 0.005
    assert abs(reading.mean_hu) < 3
    assert reading.rings_hu < 3
    assert fit.correction.water_per_mm == pytest.approx(WATER_PER_MM, rel=0.03)


def test_a_stale_flood_reads_as_rings(fit, mounted_again):
    stale = replace(fit.correction, flood=PANEL.flood * np.random.default_rng(2).normal(1, 0.02, GEOMETRY.shape))
    assert read_water(mounted_again, ANGLES_DEG, GEOMETRY, stale).rings_hu > 15


@pytest.mark.parametrize(
    ("shapes", "open_counts", "message"),
    [
        ([], 10000, "0 mm across"),
        ([Shape((0, 0, 0), (15, 15, 30), 0.05, flat_ends=True)], 10000, "30 mm across"),
        ([Shape((0, 0, 0), (24, 18, 30), 0.05, flat_ends=True)], 10000, "round"),
        ([*water_phantom(), Shape((8, 0, 2), (1.5, 1.5, 1.5), -0.05)], 10000, "bubble"),
        (water_phantom(), 17000, "saturated"),
    ],
)
def test_a_wrong_phantom_is_refused(shapes, open_counts, message):
    with pytest.raises(DataError, match=message):
        calibrate_water(counts(shapes, open_counts=open_counts), ANGLES_DEG, GEOMETRY, PANEL)
