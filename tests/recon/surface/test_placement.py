from dataclasses import replace

import numpy as np
import pytest

from calibration.ct.geometry import ConeBeamGeometry
from calibration.errors import DataError
from recon.bodies import procedural_mouse
from recon.light.boundary import find_boundary
from recon.surface.body import Body, bounds_mm, cut_heights_mm, extended_past_cuts, holder_points_mm, on_light_grid
from recon.surface.placement import place_labels
from recon.tissues import Tissue
from recon.volume import Volume

UNCUT = (-np.inf, np.inf)


@pytest.fixture(scope="module")
def torso():
    return procedural_mouse(3, 0.5, "torso")


@pytest.fixture(scope="module")
def found(torso):
    return Body(on_light_grid(torso), UNCUT)


def liver_mm(labels):
    return labels.to_mm(np.argwhere(labels.array == Tissue.LIVER).mean(axis=0)[::-1])


def test_labels_on_a_finer_flipped_grid_stay_where_they_are(torso, found):
    fine = procedural_mouse(3, 0.25, "torso")
    flipped = Volume(
        fine.array[:, :, ::-1], fine.spacing_mm, fine.to_mm([fine.shape_xyz[0] - 1, 0, 0]), np.diag([-1.0, 1, 1])
    )
    placed = place_labels(flipped, found)
    assert "where its header places it" in placed.account
    assert liver_mm(placed.labels) == pytest.approx(liver_mm(torso), abs=0.1)
    assert placed.whole
    assert not placed.doubts


@pytest.mark.parametrize(("padding", "how"), [(0, "centre at the origin"), (30, "body on the CT's")])
def test_labels_in_a_shifted_frame_are_moved_and_it_is_said(torso, found, padding, how):
    elsewhere = replace(torso, array=np.pad(torso.array, (0, padding)), origin_mm=np.array([5.0, 7.0, 30.0]))
    placed = place_labels(elsewhere, found)
    assert how in placed.account
    assert liver_mm(placed.labels) == pytest.approx(liver_mm(torso), abs=0.01)


def test_one_organ_is_laid_over_the_automatic_labels(torso, found):
    placed = place_labels(torso.with_array((torso.array == Tissue.LIVER) * np.uint8(Tissue.KIDNEY)), found)
    assert not placed.whole
    assert Tissue.LIVER not in placed.labels.array
    assert Tissue.LUNG in placed.labels.array


def test_another_body_and_a_wrong_unit_are_refused(torso, found):
    with pytest.raises(DataError, match="does not match"):
        place_labels(procedural_mouse(3, 0.5, "whole"), found)
    with pytest.raises(DataError, match="millimetres"):
        place_labels(replace(torso, spacing_mm=torso.spacing_mm * 1000), found)


def test_an_upside_down_skeleton_is_doubted(torso, found):
    bone = torso.array == Tissue.BONE
    turned = np.where(bone[:, ::-1], Tissue.BONE, Tissue.MUSCLE).astype(np.uint8) * (torso.array > 0)
    assert "mirrored" in place_labels(torso.with_array(turned), found).doubts[0]


def test_tissue_goes_on_past_the_edge_of_the_field_and_is_not_skin(found):
    short_panel = ConeBeamGeometry(200, 300, 384, 120, 0.3, detector_offset_z_mm=-15)
    cuts_mm = cut_heights_mm(found.labels, short_panel, [0.0])
    assert cuts_mm == (-np.inf, pytest.approx(0.9, abs=0.5))
    body = Body(extended_past_cuts(found.labels, cuts_mm), cuts_mm)
    assert bounds_mm(body.labels)[:, 2] == pytest.approx([bounds_mm(found.labels)[0, 2], cuts_mm[1] + 8], abs=0.6)
    boundary = find_boundary(body.labels)
    end_face = (boundary.normals[:, 2] > 0.99) & (boundary.points_mm[:, 2] > 0)
    assert end_face.sum() > 500
    assert not body.is_inside_cuts(boundary.points_mm[end_face]).any()


def test_a_holder_is_what_the_ct_shows_beside_the_body(found):
    attenuation = 0.05 * (found.labels.array > 0)
    attenuation = np.pad(attenuation, ((0, 0), (0, 8), (0, 0)))
    attenuation[:, -3:] = 0.04
    ct = found.labels.with_array(attenuation)
    points_mm = holder_points_mm(ct, found.labels)
    assert len(points_mm) >= attenuation[:, -3:].size
    assert points_mm[:, 1].min() > bounds_mm(found.labels)[1, 1] + 2
