"""A CMOS flat panel under its tube: transmission in, raw counts out. The format is that of a Dexela 1512."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from drivers.simulated.binning import binned_shape

MAX_COUNTS = 16383
DARK_COUNTS = 300.0
DARK_COUNTS_PER_S = 40.0
READ_NOISE_COUNTS = 4.0
# The open beam at 40 kV: 0.1 s at 300 µA fills 70 % of the high well, whatever the binning.
COUNTS_PER_UA_S = 370.0
PHOTONS_PER_COUNT_UNBINNED = 1 / 16
WELL_GAIN = {"high": 1.0, "low": 4.0}
DEFECT_SHARE = 2e-4
NON_LINEARITY = 0.04  # the response is 2 % low at mid-scale
DRIFT, DRIFT_PERIOD_S = 0.015, 900.0


@dataclass(frozen=True)
class PanelExposure:
    exposure_s: float
    binning: int = 4
    well: Literal["high", "low"] = "high"


class PanelSensor:
    """Every panel has its own gain and offset per pixel. A `defect_seed` adds bad pixels, drift and non-linearity."""

    def __init__(
        self, shape: tuple[int, int] = (1944, 1536), defect_seed: int | None = None, noise_seed: int = 0
    ) -> None:
        self.shape = shape
        self._defect_seed = defect_seed or 0
        self._flawed = defect_seed is not None
        self._noise = np.random.default_rng([noise_seed, 6])
        self._drift_phase = np.random.default_rng([self._defect_seed, 7]).uniform(0, 2 * np.pi)
        self._binned_maps: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def read(
        self,
        transmission: np.ndarray | float,
        tube_kv: float,
        tube_ua: float,
        exposure: PanelExposure,
        time_s: float,
        frames: int = 1,
    ) -> np.ndarray:
        """One frame, or the rounded mean of several."""
        gain, offset = self._maps(exposure.binning)
        drift = 1 + self._flawed * DRIFT * np.sin(2 * np.pi * time_s / DRIFT_PERIOD_S + self._drift_phase)
        open_counts = COUNTS_PER_UA_S * tube_ua * exposure.exposure_s * (tube_kv / 40) ** 2
        photons_per_count = PHOTONS_PER_COUNT_UNBINNED * exposure.binning**2
        well_gain = WELL_GAIN[exposure.well] * float(drift)

        signal = gain * np.asarray(transmission * open_counts * well_gain, np.float32)
        # Hundreds of photons reach a pixel even behind a bead, so shot noise is drawn as a Gaussian.
        variance = (signal * (well_gain / photons_per_count) + READ_NOISE_COUNTS**2) / frames
        signal += np.sqrt(variance) * self._noise.standard_normal(signal.shape, np.float32)
        if self._flawed:
            signal *= 1 - (NON_LINEARITY / MAX_COUNTS) * np.minimum(signal, MAX_COUNTS)
        signal += offset + (DARK_COUNTS_PER_S * exposure.exposure_s + 0.5)
        return np.clip(signal, 0, MAX_COUNTS).astype(np.uint16)

    def _maps(self, binning: int) -> tuple[np.ndarray, np.ndarray]:
        if binning not in self._binned_maps:
            self._binned_maps[binning] = self._make_maps(binned_shape(self.shape, binning))
        return self._binned_maps[binning]

    def _make_maps(self, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        random = np.random.default_rng([self._defect_seed, 8, *shape])
        down, across = np.linspace(-1, 1, shape[0])[:, None], np.linspace(-1, 1, shape[1])
        beam_profile = 1 - 0.04 * down**2 - 0.03 * across**2 - 0.03 * across  # obliquity and the anode's heel
        readout_strips = random.normal(1, 0.015, 6)[np.arange(shape[1]) * 6 // shape[1]]
        gain = beam_profile * readout_strips * random.normal(1, 0.02, shape)
        offset = random.normal(DARK_COUNTS, 12, shape)
        bad = random.integers(gain.size, size=(2, round(gain.size * DEFECT_SHARE) * self._flawed))
        gain.flat[bad[0]] = 0
        offset.flat[bad[1]] = random.uniform(6000, 20000, bad.shape[1])
        return gain.astype(np.float32), offset.astype(np.float32)
