from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from calibration.camera.markers import Spots
from calibration.camera.model import CameraModel
from calibration.camera.pose_fit import View, fit_camera
from calibration.camera.sensor import Readout
from calibration.camera.sensor_fit import fit_sensor, stacked
from calibration.errors import DataError
from calibration.stage import StageModel, StagePose
from drivers.simulated.emccd_sensor import EmccdExposure, EmccdSensor

NOMINAL = CameraModel.facing_axis()
TRUE = replace(
    NOMINAL,
    rotation=Rotation.from_rotvec([0.03, -0.04, 0.02]).as_matrix() @ NOMINAL.rotation,
    position_mm=NOMINAL.position_mm + np.array([4, -3, 3]),
    focal_px=1560.0,
    distortion=(-0.15, 0.03),
    focus_mm=114.0,
)
MARKERS_MM = np.random.default_rng(1).uniform((-14, -14, -28), (14, 14, 28), (12, 3))


def views(markers_mm=MARKERS_MM, noise_px=0.1, turn=1):
    random, made = np.random.default_rng(0), []
    for angle_deg in range(0, 360, 20):
        seen_mm = StageModel().to_fixed(markers_mm, StagePose(turn * angle_deg))
        pixels = TRUE.project(seen_mm) + random.normal(0, noise_px, (len(seen_mm), 2))
        pixels[0] += 4  # half hidden
        variances = TRUE.blur_diameter_px(TRUE.depth_mm(seen_mm)) ** 2 / 16
        made.append(View(StageModel().to_fixed(markers_mm, StagePose(angle_deg)), Spots(pixels, variances, 0)))
    return made


def test_the_camera_is_found_from_unlabelled_spots_with_outliers():
    found = fit_camera(views(), 0.0, NOMINAL).model
    assert np.abs(found.project(MARKERS_MM) - TRUE.project(MARKERS_MM)).max() < 0.2
    assert found.focus_mm == pytest.approx(114, abs=0.5)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"markers_mm": MARKERS_MM[:5]}, "5 markers"),
        ({"noise_px": 1.5}, "miss their places"),
        ({"turn": -1}, "which way the rotation stage turns"),
    ],
)
def test_a_bad_camera_fit_is_refused(arguments, reason):
    with pytest.raises(DataError, match=reason):
        fit_camera(views(**arguments), 0.0, NOMINAL)


def sensor_frames(sensor, photons_per_s=700.0, pattern=1.0):
    def take(readout, count, light):
        image = light * readout.binning**2 * (pattern if readout.binning == 1 else 1.0)
        return [(readout, sensor.read(image, 680, EmccdExposure(**vars(readout)))) for _ in range(count)]

    unbinned = Readout(60, 1)
    lit = [Readout(0.3, 2), Readout(2.0, 2), Readout(0.3, 2, em_gain=100)]
    darks = take(Readout(0.1, 2), 2, 0.0) + take(unbinned, 3, 0.0)
    frames = [frame for readout in lit for frame in take(readout, 2, photons_per_s)] + take(unbinned, 3, photons_per_s)
    return stacked(darks), stacked(frames)


def test_photon_transfer_finds_the_gains_and_the_bad_pixels():
    sensor = EmccdSensor((400, 400), defect_seed=5)
    found = fit_sensor(*sensor_frames(sensor)).model
    assert found.amplifiers["em-1"].electrons_per_count == pytest.approx(sensor.electrons_per_count["em", 1], rel=0.03)
    assert found.em_gain(Readout(1, em_gain=40)) == pytest.approx(sensor.true_em_gain(40), rel=0.01)
    assert ((found.flat == 0) == (sensor.response == 0)).all()
    assert len(found.hot_pixels) > 2
    assert (sensor.dark_ratio[tuple(found.hot_pixels.T)] > 1).all()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"photons_per_s": 0.0}, "nearly dark"),
        ({"photons_per_s": 1800.0}, "saturated"),
        ({"pattern": np.where(np.arange(200) < 150, 1.0, 0.2)}, "not even"),
    ],
)
def test_a_bad_sensor_fit_is_refused(arguments, reason):
    with pytest.raises(DataError, match=reason):
        fit_sensor(*sensor_frames(EmccdSensor((200, 200)), **arguments))
