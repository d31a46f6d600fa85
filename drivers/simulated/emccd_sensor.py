"""An electron-multiplying CCD: expected photons in, raw counts out. Figures are those of an iXon Ultra 888."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from drivers.simulated.binning import bin_mean, binned_shape

# Electrons per count and read noise in electrons at 1 MHz, by amplifier and pre-amplifier setting.
READOUTS = {
    ("em", 1): (16.0, 25.0),
    ("em", 2): (3.9, 12.3),
    ("conventional", 1): (3.35, 6.6),
    ("conventional", 2): (0.8, 4.8),
}
EFFICIENCY = {400: 0.55, 500: 0.90, 600: 0.90, 650: 0.87, 700: 0.84, 750: 0.72, 800: 0.61, 850: 0.46, 900: 0.30}
DARK_E_PER_S = {-100: 1.5e-4, -80: 2.5e-4, -70: 4e-4, -50: 2e-3, -30: 0.03, 0: 3.0, 30: 200.0}
PIXEL_WELL_E = 80_000
EM_REGISTER_WELL_E = 730_000
CLOCK_INDUCED_E = 0.005
BIAS_COUNTS = 500.0
MAX_COUNTS = 65535
COSMIC_RAYS_PER_S = 0.06
MEDIAN_HIT_E = 1500.0
HOT_SHARE, DEAD_SHARE = 6e-5, 4e-5
EM_GAIN_LOST_PER_DAY = 4e-4


@dataclass(frozen=True)
class EmccdExposure:
    exposure_s: float
    binning: int = 4
    amplifier: Literal["em", "conventional"] = "em"
    preamp: int = 1  # 1 or 2
    em_gain: float = 1.0  # as set; below 1 is off, and the conventional amplifier ignores it
    readout_mhz: float = 1.0
    temperature_c: float = -80.0
    shutter_open: bool = True


class EmccdSensor:
    """`defect_seed` picks one particular sensor; None gives one that meets its data sheet exactly."""

    def __init__(
        self,
        shape: tuple[int, int] = (1024, 1024),
        defect_seed: int | None = None,
        noise_seed: int = 0,
        age_days: float = 0.0,
    ) -> None:
        self.shape = shape
        self._defect_seed = defect_seed or 0
        self._flawed = defect_seed is not None
        self._noise = np.random.default_rng([noise_seed, 1])
        self._binned_maps: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        errors = np.random.default_rng([self._defect_seed, 2]).uniform(-1, 1, (3, len(READOUTS))) * self._flawed
        self.electrons_per_count = {
            mode: READOUTS[mode][0] * (1 + 0.1 * error) for mode, error in zip(READOUTS, errors[0], strict=True)
        }
        self.bias_counts = {mode: BIAS_COUNTS + 15 * error for mode, error in zip(READOUTS, errors[1], strict=True)}
        self._gain_exponent = 1 + 0.035 * errors[2, 0]
        self._ageing = np.exp(-EM_GAIN_LOST_PER_DAY * age_days)

    def true_em_gain(self, setting: float) -> float:
        return 1 + (max(setting, 1.0) ** self._gain_exponent - 1) * self._ageing

    @cached_property
    def response(self) -> np.ndarray:
        """Each pixel's relative sensitivity; zero where it is dead."""
        random = np.random.default_rng([self._defect_seed, 3])
        response = 1 + 0.01 * self._flawed * random.standard_normal(self.shape, np.float32)
        response.flat[self._scattered(random, DEAD_SHARE)] = 0
        return response

    @cached_property
    def dark_ratio(self) -> np.ndarray:
        """Each pixel's dark current over the usual one; thousands where it is hot."""
        random = np.random.default_rng([self._defect_seed, 4])
        ratio = np.ones(self.shape, np.float32)
        hot = self._scattered(random, HOT_SHARE)
        ratio.flat[hot] = 10 ** random.uniform(3.3, 5.0, len(hot))
        return ratio

    def read(
        self, photons_per_s: np.ndarray | float, wavelength_nm: float, exposure: EmccdExposure, hits_per_s: float = 0.0
    ) -> np.ndarray:
        response, dark_ratio = self._maps(exposure.binning)
        pixels = exposure.binning**2
        e_per_s = photons_per_s * efficiency(wavelength_nm) * response
        e_per_s = e_per_s + dark_e_per_s(exposure.temperature_c) * pixels * dark_ratio
        well_e = PIXEL_WELL_E * pixels
        expected_e = np.minimum(e_per_s * exposure.exposure_s + CLOCK_INDUCED_E * pixels, 2 * well_e)
        electrons = self._noise.poisson(expected_e).astype(float)
        self._strike(electrons, (COSMIC_RAYS_PER_S + hits_per_s) * exposure.exposure_s, exposure.binning)
        electrons = np.minimum(electrons, well_e)
        if exposure.amplifier == "em":
            electrons = np.minimum(self._multiply(electrons, exposure.em_gain), EM_REGISTER_WELL_E)
        return self._digitise(electrons, exposure)

    def _scattered(self, random: np.random.Generator, share: float) -> np.ndarray:
        pixels = self.shape[0] * self.shape[1]
        return random.integers(pixels, size=round(pixels * share) * self._flawed)

    def _maps(self, binning: int) -> tuple[np.ndarray, np.ndarray]:
        if binning not in self._binned_maps:
            self._binned_maps[binning] = bin_mean(self.response, binning), bin_mean(self.dark_ratio, binning)
        return self._binned_maps[binning]

    def _strike(self, electrons: np.ndarray, expected_hits: float, binning: int) -> None:
        """Each hit leaves its charge along a short straight track."""
        hits, samples = self._noise.poisson(expected_hits), 8
        start = self._noise.uniform(0, self.shape, (hits, 1, 2))
        track = self._noise.normal(0, 3.0, (hits, 1, 2)) * np.linspace(0, 1, samples)[:, None]
        pixel = np.clip((start + track) // binning, 0, np.array(electrons.shape) - 1).astype(int)
        charge_e = MEDIAN_HIT_E * self._noise.lognormal(0, 0.7, (hits, 1)) / samples
        np.add.at(electrons, (pixel[..., 0], pixel[..., 1]), charge_e)

    def _multiply(self, electrons: np.ndarray, setting: float) -> np.ndarray:
        """A long register gives each electron a variance of g(g − 1): an excess noise factor of √2 at high gain."""
        gain = self.true_em_gain(setting)
        return electrons + self._noise.gamma(electrons * (gain - 1) / gain, gain)

    def _digitise(self, electrons: np.ndarray, exposure: EmccdExposure) -> np.ndarray:
        mode = (exposure.amplifier, exposure.preamp)
        shape = binned_shape(self.shape, exposure.binning)
        noise_e = READOUTS[mode][1] * np.sqrt(exposure.readout_mhz) * self._noise.standard_normal(shape, np.float32)
        column_bias = np.random.default_rng([self._defect_seed, 5]).normal(0, 0.3 * self._flawed, shape[1])
        counts = (electrons + noise_e) / self.electrons_per_count[mode] + self.bias_counts[mode] + column_bias
        return np.clip(np.rint(counts), 0, MAX_COUNTS).astype(np.uint16)


def efficiency(wavelength_nm: float) -> float:
    return float(np.interp(wavelength_nm, list(EFFICIENCY), list(EFFICIENCY.values())))


def dark_e_per_s(temperature_c: float) -> float:
    return float(np.exp(np.interp(temperature_c, list(DARK_E_PER_S), np.log(list(DARK_E_PER_S.values())))))
