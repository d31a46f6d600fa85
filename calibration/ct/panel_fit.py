"""The panel's dark level, flood and defects, from frames with the tube off and of the empty beam."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from calibration.ct.panel import PanelCorrection
from calibration.errors import DataError

FULL_SCALE_COUNTS = 16383
LEAST_FRAMES = 8
MAX_SATURATED_SHARE = 0.005
LEAST_FLOOD_SHARE = 0.05
MAX_DARK_SHARE = 0.15
MAX_DEFECT_SHARE = 0.02
MAX_GAIN_ERROR = 0.25
MAX_NOISE_RATIO = 4.0
# The open beam is smooth, but for steps of a few per cent between the read-out strips.
SHADOW_DEPTH, MAX_SHADOW_SHARE = 0.1, 0.001


@dataclass(frozen=True, eq=False)
class PanelFit:
    correction: PanelCorrection
    gain_residual: np.ndarray  # each pixel's flood over the smooth beam profile, less 1
    flood_share: float  # of full scale
    flood_noise: float  # the relative error of a flood pixel, which is what makes rings

    @property
    def defect_count(self) -> int:
        return int(self.correction.defects.sum())


def fit_panel(darks: Iterable[np.ndarray], flats: Iterable[np.ndarray]) -> PanelFit:
    """Both at the exposure, binning and well of the scans. DataError if they cannot serve."""
    (dark, dark_noise, _), (flat, flat_noise, flat_count) = _statistics(darks, "dark"), _statistics(flats, "flat")
    if dark.shape != flat.shape:
        raise DataError(f"the dark frames are {dark.shape} pixels, but the flats are {flat.shape}")
    check_saturation(flat + 3 * np.median(flat_noise), "flat frames")
    if np.median(dark) > MAX_DARK_SHARE * FULL_SCALE_COUNTS:
        raise DataError(f"the dark frames read {np.median(dark):.0f} counts: was the tube still on?")
    flood = flat - dark
    level = float(np.median(flood))
    if level < LEAST_FLOOD_SHARE * FULL_SCALE_COUNTS:
        raise DataError(f"the flat frames are only {level:.0f} counts above dark: was the tube on, and warm?")
    local = ndimage.median_filter(flood, 5)
    profile = _beam_profile(local)
    if (np.abs(local - profile) > SHADOW_DEPTH * level).mean() > MAX_SHADOW_SHARE:
        raise DataError("something casts a shadow on the flat frames: empty the chamber")
    defects = np.abs(flood - local) > MAX_GAIN_ERROR * local
    defects |= (dark > np.median(dark) + 0.05 * FULL_SCALE_COUNTS) | (flat + 3 * flat_noise >= FULL_SCALE_COUNTS)
    for noise in (dark_noise, flat_noise):
        defects |= noise > MAX_NOISE_RATIO * max(float(np.median(noise)), 1.0)
    if defects.mean() > MAX_DEFECT_SHARE:
        raise DataError(f"{defects.mean():.1%} of the panel's pixels are bad, and the limit is {MAX_DEFECT_SHARE:.0%}")
    flood_noise = float(np.median(flat_noise) / level / np.sqrt(flat_count))
    return PanelFit(PanelCorrection(dark, flood, defects), flood / profile - 1, level / FULL_SCALE_COUNTS, flood_noise)


def check_saturation(counts: np.ndarray, what: str) -> None:
    share = float((counts >= FULL_SCALE_COUNTS).mean())
    if share > MAX_SATURATED_SHARE:
        raise DataError(f"{share:.0%} of the pixels of the {what} are saturated: shorten the exposure")


def _statistics(frames: Iterable[np.ndarray], kind: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Each pixel's mean and standard deviation, and the number of frames."""
    count, total, squares = 0, np.zeros(()), np.zeros(())
    for frame in frames:
        count, total, squares = count + 1, total + frame.astype(float), squares + frame.astype(float) ** 2
    if count < LEAST_FRAMES:
        raise DataError(f"the panel needs {LEAST_FRAMES} or more {kind} frames, and there are {count}")
    variance = np.maximum(squares - total**2 / count, 0) / (count - 1)
    return (total / count).astype(np.float32), np.sqrt(variance).astype(np.float32), count


def _beam_profile(flood: np.ndarray) -> np.ndarray:
    """The best quadratic surface."""
    down, across = np.meshgrid(*(np.linspace(-1, 1, count) for count in flood.shape), indexing="ij")
    terms = np.stack([np.ones_like(down), down, across, down**2, down * across, across**2], axis=-1)
    return terms @ np.linalg.lstsq(terms[::4, ::4].reshape(-1, 6), flood[::4, ::4].ravel())[0]
