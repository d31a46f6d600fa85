from dataclasses import replace

import numpy as np
import pytest

from calibration.ct.geometry import ConeBeamGeometry, rotation
from calibration.ct.geometry_fit import fit_geometry
from calibration.errors import DataError
from recon.ct.phantoms import bead_phantom, water_phantom
from recon.ct.shapes import project_shapes

NOMINAL = ConeBeamGeometry(200.0, 300.0, 240, 440, 0.2992, binning=4)
TRUE = ConeBeamGeometry(203.5, 296.0, 240, 440, 0.2992, 1.8, -1.6, 0.9, -0.8, 0.7, 0.4, -0.5, binning=4)
ANGLES_DEG, LIFTS_MM = np.arange(0, 720, 45.0), np.repeat([-9.0, 9.0], 8)


def scan(shapes, wobble_mm=0.0):
    random = np.random.default_rng(0)
    mount = np.eye(4)
    mount[:3, :3], mount[:3, 3] = rotation(2, 217) @ rotation(0, 2), (2.5, -1.5, 1.0)
    poses = TRUE.pose(ANGLES_DEG, LIFTS_MM) @ mount
    poses[:, 0, 3] += random.normal(0, wobble_mm, len(poses))
    return [project_shapes(shapes, TRUE, pose) + random.normal(0, 0.02, TRUE.shape) for pose in poses]


@pytest.fixture(scope="module")
def views():
    return scan(bead_phantom())


def test_the_geometry_is_recovered(views):
    fit = fit_geometry(views, ANGLES_DEG, LIFTS_MM, NOMINAL)
    points_mm = np.random.default_rng(1).uniform(-18, 18, (200, 3))
    misses_px = fit.geometry.project(points_mm, 33, 10) - TRUE.project(points_mm, 33, 10)
    assert fit.rms_px < 0.08
    assert np.abs(misses_px).max() < 0.1
    assert fit.geometry.magnification == pytest.approx(TRUE.magnification, rel=1e-3)
    assert fit.found_lift_axis
    assert fit.geometry.lift_direction == pytest.approx(TRUE.lift_direction, abs=0.003)


def test_one_lift_position_leaves_the_lean_alone(views):
    fit = fit_geometry(views[:8], ANGLES_DEG[:8], LIFTS_MM[:8], NOMINAL)
    assert not fit.found_lift_axis
    assert fit.geometry.lift_lean_y_deg == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("shapes", "wobble_mm", "message"),
    [
        (water_phantom()[:1], 0.0, "too few beads: a view shows 0"),
        (bead_phantom()[1:7], 0.0, "too few beads"),
        ([replace(bead, centre_mm=np.multiply(bead.centre_mm, (-1, 1, 1))) for bead in bead_phantom()[1:]], 0, "wrong"),
        (bead_phantom()[1:], 0.1, "wobble"),
    ],
)
def test_a_bad_phantom_is_refused(shapes, wobble_mm, message):
    with pytest.raises(DataError, match=message):
        fit_geometry(scan(shapes, wobble_mm), ANGLES_DEG, LIFTS_MM, NOMINAL)


def test_bad_angles_are_refused(views):
    with pytest.raises(DataError, match="wrong way"):
        fit_geometry(views, -ANGLES_DEG, LIFTS_MM, NOMINAL)
    with pytest.raises(DataError, match="full turn"):
        fit_geometry(views, ANGLES_DEG / 4, LIFTS_MM, NOMINAL)
