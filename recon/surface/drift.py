"""How the source brightened or faded during a scan, from a view that was taken twice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from calibration.camera.sensor import CorrectedFrame
from recon.surface.cleaning import smoothed_significance

USUAL_DRIFT = 0.25  # the spread expected of the logarithm of the change, before looking
LIT_SIGMAS = 3.0
LEAST_SIGNIFICANCE = 7.0  # the weights are drawn from the frames, so even pure noise reaches about 4


@dataclass(frozen=True)
class Change:
    """Between two frames of one view."""

    log_ratio: float
    sigma: float
    interval_s: float


def brightness_change(first: CorrectedFrame, repeat: CorrectedFrame, interval_s: float) -> Change | None:
    """None if the view is too dark to tell."""
    width_px = max(first.values.shape) / 40
    variances = first.sigma**2, repeat.sigma**2
    both = replace(first, values=first.values + repeat.values, sigma=np.sqrt(variances[0] + variances[1]))
    shape, variance = (cv2.GaussianBlur(image, (0, 0), width_px) for image in (both.values, both.sigma**2))
    lit = (smoothed_significance(both, width_px) > LIT_SIGMAS) & first.valid & repeat.valid
    weights = np.where(lit, shape / variance, 0).astype(float)
    sums = np.array([(weights * frame.values).sum() for frame in (first, repeat)])
    sigmas = np.sqrt([(weights**2 * variance).sum() for variance in variances])
    if not (sums > LEAST_SIGNIFICANCE * sigmas).all():
        return None
    return Change(float(np.log(sums[1] / sums[0])), float(np.hypot(*(sigmas / sums))), interval_s)


def drift_rate_per_s(changes: Sequence[Change]) -> float:
    """The rate of one exponential through all the changes, drawn towards zero as far as they are noisy."""
    longest_s = max(change.interval_s for change in changes)
    evidence = sum(change.log_ratio * change.interval_s / change.sigma**2 for change in changes)
    precision = sum((change.interval_s / change.sigma) ** 2 for change in changes)
    return evidence / (precision + (longest_s / USUAL_DRIFT) ** 2)
