import numpy as np
import pytest

from drivers.simulated.emccd_sensor import EmccdExposure, EmccdSensor
from drivers.simulated.panel_sensor import PanelExposure, PanelSensor

SHAPE = (512, 512)
EFFICIENCY_AT_600_NM = 0.9


@pytest.mark.parametrize(("gain", "excess"), [(1, 1.0), (100, 2.0)])
def test_em_gain_doubles_the_variance_of_shot_noise(gain, excess):
    counts = EmccdSensor(SHAPE).read(2000.0, 600, EmccdExposure(0.5, 2, "em", 2, gain))
    electrons = (counts - 500.0) * 3.9 / gain
    expected = 1000 * EFFICIENCY_AT_600_NM
    assert electrons.mean() == pytest.approx(expected, rel=0.002)
    assert electrons.var() == pytest.approx(excess * expected + (12.3 / gain) ** 2, rel=0.03)


def test_the_em_register_saturates_below_the_converters_range():
    counts = EmccdSensor(SHAPE).read(1e5, 600, EmccdExposure(1.0, em_gain=300))
    assert counts.mean() == pytest.approx(500 + 730_000 / 16, abs=1)


def test_dark_current_follows_temperature():
    def dark_e(temperature_c):
        exposure = EmccdExposure(10.0, 4, "conventional", 2, temperature_c=temperature_c)
        return (np.median(EmccdSensor(SHAPE).read(0.0, 600, exposure)) - 500) * 0.8

    assert dark_e(-80) < 1 < dark_e(-30) < 10 < dark_e(0)


def test_long_darks_catch_cosmic_rays_in_new_places_and_hot_pixels_in_the_same():
    sensor, exposure = EmccdSensor(SHAPE, defect_seed=1), EmccdExposure(300.0, 1, "conventional", 2)
    first, second = (sensor.read(0.0, 600, exposure) > 600 for _ in range(2))
    assert ((first & second) == (sensor.dark_ratio > 1)).all()
    assert (first & second).sum() > 5
    assert (first ^ second).sum() > 30


def test_the_panels_noise_is_that_of_its_photons():
    panel, exposure = PanelSensor(SHAPE), PanelExposure(0.1)
    dark = panel.read(0.0, 0, 0, exposure, 0.0).astype(float)
    first, second = (panel.read(0.3, 40, 300, exposure, 0.0) - dark for _ in range(2))
    assert np.var(first - second) / 2 == pytest.approx(first.mean(), rel=0.05)
    assert panel.read(1.0, 40, 300, PanelExposure(0.1, well="low"), 0.0).min() == 16383


def test_only_a_flawed_panel_drifts():
    def levels(panel):
        return [panel.read(1.0, 40, 300, PanelExposure(0.1), time_s).mean() for time_s in range(0, 900, 100)]

    assert np.ptp(levels(PanelSensor(SHAPE))) < 10
    assert np.ptp(levels(PanelSensor(SHAPE, defect_seed=0))) > 200
