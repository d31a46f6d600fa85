from dataclasses import replace

import numpy as np
import pytest

from calibration.ct.panel import PanelCorrection
from calibration.ct.panel_fit import fit_panel
from calibration.errors import DataError

SHAPE = (60, 50)
GAIN = np.random.default_rng(0).normal(1, 0.02, SHAPE)
GAIN[10, 10] = GAIN[20:23, 30:32] = 0


def frames(open_counts, count=16):
    random = np.random.default_rng(1)
    counts = random.poisson(open_counts * GAIN, (count, *SHAPE)) + random.normal(300, 3, (count, *SHAPE))
    counts[:, 40, 5] += 7000
    counts[::2, 45, 45] += 200
    return np.clip(counts, 0, 16383).astype(np.uint16)


@pytest.fixture(scope="module")
def panel():
    return fit_panel(frames(0), frames(10000, 64)).correction


def test_dead_stuck_and_flickering_pixels_are_found(panel):
    expected = GAIN == 0
    expected[40, 5] = expected[45, 45] = True
    np.testing.assert_array_equal(panel.defects, expected)


def test_line_integrals_are_right_in_defects_too_despite_drift(panel):
    wedge = np.linspace(0.2, 1, SHAPE[0])[:, None] * (np.abs(np.arange(SHAPE[1]) - 25) < 23)
    found = panel.line_integrals(frames(10300 * np.exp(-wedge))).mean(axis=0)
    assert np.abs(found - wedge).max() < 0.02


def test_a_scan_brings_its_own_dark_and_dose(panel):
    for_scan = replace(panel, follows_drift=False).for_scan(panel.dark + 50, dose_ratio=0.5)
    assert for_scan.line_integrals(frames(2500) + 50).mean() == pytest.approx(np.log(2), abs=0.005)


def test_hardening_hounsfield_and_starved_pixels():
    plain = PanelCorrection.from_flat(np.full((4, 4), 1100.0), np.full((4, 4), 100.0))
    water = replace(plain, hardening=(0.1, 0.01), water_per_mm=0.05)
    assert water.line_integrals(np.full((4, 4), 100 + 1000 * np.exp(-2))) == pytest.approx(2.48, rel=1e-4)
    assert water.hounsfield(np.array([0, 0.05])) == pytest.approx([-1000, 0])
    assert np.isfinite(plain.line_integrals(np.zeros((4, 4), np.uint16))).all()
    with pytest.raises(DataError, match="water phantom"):
        plain.hounsfield(np.zeros(1))


@pytest.mark.parametrize(
    ("darks", "flats", "message"),
    [
        (frames(0), frames(17000), "saturated"),
        (frames(0), frames(0), "tube on"),
        (frames(10000), frames(10000), "tube still on"),
        (frames(0), frames(10000, 3), "8 or more flat"),
        (frames(0), frames(np.where(np.abs(np.arange(SHAPE[1]) - 25) < 6, 7000, 10000)), "shadow"),
    ],
)
def test_unusable_frames_are_refused(darks, flats, message):
    with pytest.raises(DataError, match=message):
        fit_panel(darks, flats)
