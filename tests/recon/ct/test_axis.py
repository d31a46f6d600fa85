from dataclasses import replace

import numpy as np
import pytest

from calibration.errors import DataError
from recon.ct.axis import check_geometry, find_axis
from recon.ct.shapes import Shape
from recon.ct.survey import survey_views
from tests.support.cone_beam import ANGLES_DEG, GEOMETRY, project


def survey(views, angles_deg=ANGLES_DEG, geometry=GEOMETRY):
    return survey_views(views.__getitem__, angles_deg, np.zeros(len(angles_deg)), geometry)


def noisy(views, sigma):
    return (views + np.random.default_rng(0).normal(0, sigma, views.shape)).astype(np.float32)


@pytest.mark.parametrize("offset_mm", [-9.3, 0.4, 6.0])
@pytest.mark.parametrize("angles_deg", [ANGLES_DEG, -ANGLES_DEG[:75]], ids=["full turn", "short and clockwise"])
def test_the_axis_is_found(offset_mm, angles_deg):
    true = replace(GEOMETRY, detector_offset_x_mm=offset_mm)
    found = find_axis(survey(noisy(project(geometry=true, angles_deg=angles_deg), 0.02), angles_deg), GEOMETRY)
    assert found.axis_column == pytest.approx(true.axis_column, abs=0.1)
    assert found.detector_roll_deg == true.detector_roll_deg


def test_a_wrong_roll_is_found_too(views):
    stated = replace(GEOMETRY, detector_offset_x_mm=0, detector_roll_deg=-1.5)
    found = find_axis(survey(views, geometry=stated), stated)
    assert found.detector_roll_deg == pytest.approx(GEOMETRY.detector_roll_deg, abs=0.3)
    assert found.axis_column == pytest.approx(GEOMETRY.axis_column, abs=0.1)


def test_no_axis_is_claimed_in_an_empty_scan(views):
    with pytest.raises(DataError, match="cannot be found"):
        find_axis(survey(noisy(views * 0, 0.01)), GEOMETRY)


@pytest.mark.parametrize(
    ("changes", "angles_deg", "message"),
    [
        ({"detector_offset_x_mm": -1.7}, ANGLES_DEG, r"detector_offset_x_mm .* set it to 1\.[67]"),
        ({"detector_roll_deg": -3}, ANGLES_DEG, "detector_roll_deg"),
        ({}, -ANGLES_DEG, "turns the other way"),
        ({}, ANGLES_DEG * 1.3, "unlike the first"),
        ({}, ANGLES_DEG * 0.7, "go right round"),
    ],
)
def test_a_contradiction_is_named(views, changes, angles_deg, message):
    geometry = replace(GEOMETRY, **changes)
    with pytest.raises(DataError, match=message):
        check_geometry(survey(noisy(views, 0.01), angles_deg, geometry), geometry)


@pytest.mark.parametrize("sigma", [0.0, 0.02, 0.5])
@pytest.mark.parametrize(
    "shapes",
    [
        pytest.param([], id="empty"),
        pytest.param([Shape((0, 0, 0), (10, 10, 30), 0.05, flat_ends=True)], id="centred cylinder"),
        pytest.param([Shape((9, 5, 12), (1, 1, 1), 0.5)], id="one bead, high up"),
        pytest.param(
            [Shape((2, 0, 0), (30, 16, 30), 0.03), Shape((5, 5, 0), (3, 3, 3), 0.1)], id="wider than the panel"
        ),
    ],
)
def test_a_true_geometry_is_never_contradicted(shapes, sigma):
    assert check_geometry(survey(noisy(project(shapes), sigma)), GEOMETRY) is None


def test_a_fine_panel_is_not_judged_by_its_single_pixels():
    coarse = replace(GEOMETRY, detector_columns=200, detector_rows=20, pixel_mm=0.3, binning=4)
    fine, angles_deg = coarse.at_binning(1), ANGLES_DEG[::2]
    views = project(geometry=coarse, angles_deg=angles_deg).repeat(4, axis=1).repeat(4, axis=2)
    blocky = survey(noisy(views, 0.02), angles_deg, fine)
    check_geometry(blocky, fine)
    found = find_axis(blocky, replace(fine, detector_offset_x_mm=0))
    assert found.axis_column == pytest.approx(fine.axis_column, abs=0.3)
