"""How the source brightened or faded during a scan, from a view that was taken twice."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from calibration.camera.sensor import CorrectedFrame

USUAL_DRIFT = 0.25  # the spread expected of the logarithm of the change, before looking
LEAST_SIGNIFICANCE = 10.0


@dataclass(frozen=True)
class Change:
    """Between two frames of one view."""

    log_ratio: float
    sigma: float
    interval_s: float


def brightness_change(first: CorrectedFrame, repeat: CorrectedFrame, interval_s: float) -> Change | None:
    """None if the view is too dark to tell."""
    shape = cv2.GaussianBlur(first.values + repeat.values, (0, 0), max(first.values.shape) / 64)
    variances = first.sigma**2, repeat.sigma**2
    smooth_variance = cv2.GaussianBlur(variances[0] + variances[1], (0, 0), max(first.values.shape) / 64)
    weights = (np.maximum(shape, 0) / smooth_variance * (first.valid & repeat.valid)).astype(float)
    sums = np.array([(weights * frame.values).sum() for frame in (first, repeat)])
    sigmas = np.sqrt([(weights**2 * variance).sum() for variance in variances])
    # The weights are drawn from these frames, so even pure noise reaches about half of this.
    if not (sums > 2 * LEAST_SIGNIFICANCE * sigmas).all():
        return None
    return Change(float(np.log(sums[1] / sums[0])), float(np.hypot(*(sigmas / sums))), interval_s)


def drift_rate_per_s(changes: Sequence[Change]) -> float:
    """The rate of one exponential through all the changes, drawn towards zero as far as they are noisy."""
    longest_s = max(change.interval_s for change in changes)
    evidence = sum(change.log_ratio * change.interval_s / change.sigma**2 for change in changes)
    precision = sum((change.interval_s / change.sigma) ** 2 for change in changes)
    return evidence / (precision + (longest_s / USUAL_DRIFT) ** 2)
