from dataclasses import replace

import numpy as np
import pytest

from calibration.ct.geometry import rotation
from calibration.errors import DataError
from recon.ct.projector import Projector
from recon.ct.shapes import Shape, project_shapes
from recon.ct.warm_up import warm_up
from recon.volume import Volume
from tests.support.cone_beam import GEOMETRY, PHANTOM

TILTED = replace(GEOMETRY, detector_pitch_deg=3, detector_yaw_deg=-4)


@pytest.fixture(scope="module")
def projector():
    volume = Volume.centred(np.zeros((100, 90, 120)), (0.25, 0.3, 0.2))
    points_mm = volume.to_mm(np.moveaxis(np.indices(volume.array.shape)[::-1], 0, -1))
    for shape in PHANTOM:
        inside = (((points_mm - shape.centre_mm) / shape.semi_axes_mm) ** 2).sum(axis=-1) < 1
        volume.array[inside] += shape.attenuation_per_mm
    return Projector(volume)


@pytest.mark.parametrize(("angle_deg", "tip_deg"), [(0, 0), (45, 0), (100, 5), (200, 0), (290, -20), (0, 80)])
def test_voxels_project_as_the_exact_shapes_do(projector, angle_deg, tip_deg):
    mount = np.eye(4)
    mount[:3, :3], mount[:3, 3] = rotation(0, tip_deg), (2, -3, 1)
    pose = TILTED.pose(angle_deg, 4.0) @ mount
    exact, image = project_shapes(PHANTOM, TILTED, pose, rays_per_side=1), projector.project(TILTED, pose)
    assert np.abs(image - exact).mean() < 0.003 * exact.max()
    assert image.sum() == pytest.approx(exact.sum(), rel=0.005)


def test_an_empty_volume_casts_no_shadow():
    assert not Projector(Volume.centred(np.zeros((4, 4, 4)), 1.0)).project(GEOMETRY, np.eye(4)).any()


def test_an_object_around_the_source_is_refused(projector):
    with pytest.raises(DataError, match="reaches the X-ray source"):
        projector.project(replace(GEOMETRY, source_to_axis_mm=5), np.eye(4))


def test_a_cylinder_has_its_diameter_and_flat_ends():
    geometry = replace(
        GEOMETRY, detector_columns=71, detector_offset_x_mm=0, detector_offset_z_mm=0, detector_roll_deg=0
    )
    column = project_shapes([Shape((0, 0, 0), (5, 5, 10), 1.0, flat_ends=True)], geometry, np.eye(4), 1)[:, 35]
    assert column[13:43] == pytest.approx(10, rel=0.005)
    assert not column[:10].any()


def test_the_warm_up_cube_comes_back_through_both_discretisations():
    assert warm_up().values_at([[0, 0, 0], [2, -2, 2], [0, 0, 7]]) == pytest.approx([1, 1, 0], abs=0.05)
