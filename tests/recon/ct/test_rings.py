import numpy as np
import pytest

from recon.ct.fdk import reconstruct
from recon.ct.rings import RingCorrection
from recon.ct.shapes import Shape
from recon.ct.survey import survey_views
from tests.support.cone_beam import ANGLES_DEG, BODY, GEOMETRY, GRID, project


def plain(views):
    return reconstruct(views.__getitem__, ANGLES_DEG, GEOMETRY, GRID).array


def without_rings(views):
    rings = RingCorrection(survey_views(views.__getitem__, ANGLES_DEG, ANGLES_DEG * 0, GEOMETRY), GEOMETRY)
    return plain(np.array([rings.apply(view.copy()) for view in views]))


def blemishes(kind):
    random = np.random.default_rng(1)
    if kind == "spots":
        return random.normal(0, 0.3, GEOMETRY.shape) * (random.random(GEOMETRY.shape) < 0.01)
    if kind == "stripes":
        return np.isin(np.arange(GEOMETRY.detector_columns), [22, 29, 41, 50]) * 0.03
    return random.normal(0, 0.02, GEOMETRY.shape)


@pytest.mark.parametrize(("kind", "left"), [("spots", 0.3), ("stripes", 0.7), ("every pixel", 0.9)])
def test_rings_are_removed(views, kind, left):
    flawed, clean = (views + blemishes(kind)).astype(np.float32), plain(views)
    assert (without_rings(flawed) - clean).std() < left * (plain(flawed) - clean).std()


@pytest.mark.parametrize(
    "detail",
    [
        pytest.param([Shape((0, 0, 0), (0.5, 0.5, 8), 0.5, flat_ends=True)], id="wire on the axis"),
        pytest.param([Shape((1.2, 0, 0), (0.5, 0.5, 8), 0.5, flat_ends=True)], id="wire beside it"),
        pytest.param([Shape((0, 0, z), (0.9, 0.9, 0.9), 0.5) for z in (-4, 0.2, 4.4)], id="beads on the axis"),
        pytest.param([Shape((0, 0, 0), (r, r, 6), mu, flat_ends=True) for r, mu in ((5, 0.3), (4.3, -0.3))], id="tube"),
    ],
)
def test_fine_detail_about_the_axis_is_kept(detail):
    views = project([BODY, *detail])
    kept = plain(views)
    assert np.abs(without_rings(views) - kept).max() < 0.1 * kept.max()
