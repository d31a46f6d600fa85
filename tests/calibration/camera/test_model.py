from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibration.camera.model import CameraModel
from calibration.camera.sensor import Readout, SensorModel
from calibration.ct.geometry import ConeBeamGeometry
from calibration.errors import DataError
from calibration.stage import StageModel, StagePose

CAMERA = CameraModel.facing_axis()
POINTS = st.tuples(*[st.floats(-25, 25)] * 3)


def test_the_default_camera_is_the_one_designed():
    camera = CAMERA.binned(4)
    assert 120 / camera.focal_px == pytest.approx(0.315, abs=0.001)
    assert camera.blur_diameter_px(110.0) * 110 / camera.focal_px == pytest.approx(1.5, abs=0.02)


def test_the_camera_on_plus_x_sees_plus_y_to_the_right_and_plus_z_above():
    column, row = CAMERA.project([0, 5, 3]) - CAMERA.centre_px
    assert column > 0 > row


@given(POINTS, st.sampled_from([1, 2, 4, 16]))
def test_a_pixels_ray_passes_through_the_point_that_it_sees(point_mm, binning):
    camera = replace(CAMERA, distortion=(-0.15, 0.04), centre_px=(500.0, 530.0)).binned(binning)
    ray = camera.rays(camera.project(point_mm))
    assert np.linalg.norm(np.cross(point_mm - camera.position_mm, ray)) < 1e-4


def test_a_binned_pixel_looks_where_the_middle_of_its_block_does():
    assert CAMERA.binned(4).rays([10, 200]) == pytest.approx(CAMERA.rays([41.5, 801.5]))


@given(POINTS, st.floats(-360, 360), st.floats(-20, 20))
def test_the_stage_moves_as_the_ct_geometry_says_and_carries_the_camera_back(point_mm, angle_deg, lift_mm):
    ct = ConeBeamGeometry(200, 300, 8, 8, 1, lift_lean_x_deg=2, lift_lean_y_deg=-1)
    stage, pose = StageModel(tuple(ct.lift_direction)), StagePose(angle_deg, lift_mm)
    fixed_mm = stage.to_fixed(point_mm, pose)
    assert fixed_mm == pytest.approx((ct.pose(angle_deg, lift_mm) @ [*point_mm, 1])[:3], abs=1e-9)
    assert stage.view(CAMERA, pose).project(point_mm) == pytest.approx(CAMERA.project(fixed_mm))


def test_translations_ride_on_the_turntable():
    assert StageModel().to_fixed([0, 0, 0], StagePose(90, 2, (5, 0, 1))) == pytest.approx([0, 5, 3])


def test_a_full_em_register_and_a_full_pixel_are_saturated_far_below_65535():
    counts = np.array([[30_000, 45_000], [5_600, 600]])
    multiplied = SensorModel().correct(counts, Readout(1.0, 4, em_gain=100))
    unbinned = SensorModel().correct(counts, Readout(1.0, 1))
    assert multiplied.saturated.tolist() == [[False, True], [False, False]]
    assert unbinned.saturated.tolist() == [[True, True], [True, False]]


def test_a_flat_field_of_another_size_is_refused():
    with pytest.raises(DataError, match="flat field"):
        SensorModel(flat=np.ones((64, 64))).correct(np.zeros((32, 32)), Readout(1.0, 4))
