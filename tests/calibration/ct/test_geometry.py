import numpy as np
import pytest

from calibration.ct.geometry import ConeBeamGeometry
from calibration.errors import DataError


def test_points_land_where_the_documented_formula_puts_them():
    geometry = ConeBeamGeometry(200, 300, 128, 96, 0.5984, 2.3, -1.4, 1.2)
    (x, y, z), t, r = (2.0, -4.0, 10.0), np.radians(70), np.radians(1.2)
    m = 300 / (200 + x * np.sin(t) + y * np.cos(t))
    a, b = m * (x * np.cos(t) - y * np.sin(t)) - 2.3, m * z + 1.4
    expected = 63.5 + (a * np.cos(r) + b * np.sin(r)) / 0.5984, 47.5 - (b * np.cos(r) - a * np.sin(r)) / 0.5984
    assert geometry.project([x, y, z], 70) == pytest.approx(expected)


def test_pitch_brings_the_top_nearer_and_yaw_takes_the_right_away():
    right, down, _ = ConeBeamGeometry(200, 300, 9, 9, 1.0, detector_pitch_deg=5, detector_yaw_deg=5).pixel_to_ray().T
    assert right[1] > 0.08
    assert down[1] > 0.08


def test_a_lift_raises_the_object_along_its_lean():
    geometry = ConeBeamGeometry(200, 300, 101, 101, 1.0, lift_lean_x_deg=2)
    assert geometry.project([0, 0, 0], 90, 20) == pytest.approx([50 + 30 * 0.0349, 50 - 30 * 0.9994], abs=0.01)


def test_binning_moves_no_point_on_the_panel():
    binned = ConeBeamGeometry(200, 300, 384, 486, 0.2992, 1, 2, 0.5, 1, -1, binning=4)
    assert binned.at_binning(1).project([5, 6, 7], 20) == pytest.approx(4 * binned.project([5, 6, 7], 20) + 1.5)
    with pytest.raises(DataError, match="does not divide"):
        binned.at_binning(5)
