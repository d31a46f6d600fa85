"""Takes out of a camera frame what is not light: the dark level, cosmic rays and gamma hits."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy import ndimage

from calibration.camera.sensor import CorrectedFrame

HIT_SIGMAS = 8.0  # electron multiplication gives noise a long tail
HIT_EDGE_SIGMAS = 4.0
HIT_CONTRAST = 0.4  # light that has crossed tissue never stands so far above its neighbours
LEAST_BACKGROUND_SHARE = 0.1


def master_dark(darks: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of dark frames, without their hits, and without the detail that is only their own noise.

    That noise would otherwise be stamped on every view.
    """
    stack = np.array(darks, np.float32)
    noise = _noise_between_columns(stack[0])
    lowest = stack.min(axis=0)
    kept = stack <= lowest + HIT_SIGMAS * noise
    mean = (stack * kept).sum(axis=0) / kept.sum(axis=0)
    detail = mean - np.median(mean)
    hot = np.abs(detail) > HIT_SIGMAS * noise
    detail[hot] = 0
    columns = detail.mean(axis=0)
    fine = detail - columns
    if len(stack) == 1:
        # One frame cannot tell a hot pixel from a hit; `remove_hits` takes out both.
        return np.broadcast_to(np.median(mean) + columns, mean.shape).astype(np.float32)
    steady = kept.all(axis=0) & ~hot
    fixed_share = max(0.0, 1 - stack[:, steady].var(axis=0, ddof=1).mean() / len(stack) / max(fine.var(), 1e-9))
    return np.where(hot, mean, np.median(mean) + columns + fixed_share * fine).astype(np.float32)


def _noise_between_columns(frame: np.ndarray) -> float:
    """From differences down each column, so that neither column bias nor hits count. At least one count."""
    steps = np.abs(np.diff(frame, axis=0))
    return max(float(np.percentile(steps, 90)) / 2.33, 1.0)


def remove_hits(frame: CorrectedFrame) -> tuple[CorrectedFrame, int]:
    """Hits and defective pixels take the median of their surroundings. Also returns how many hits there were.

    A hit that saturates a pixel is not saturation; light that does is left marked.
    """
    values = frame.values.astype(np.float32)
    usual, sigma = cv2.medianBlur(values, 5), cv2.medianBlur(frame.sigma.astype(np.float32), 5)
    excess = values - usual - HIT_CONTRAST * np.abs(usual)
    struck = excess > HIT_SIGMAS * sigma
    struck |= ndimage.binary_dilation(struck, np.ones((3, 3))) & (excess > HIT_EDGE_SIGMAS * sigma)
    # A saturated patch of light fades over several pixels, so it keeps some unstruck saturated core, or is wide.
    struck &= ~ndimage.binary_opening(frame.saturated, np.ones((3, 3)))
    replaced = struck | frame.defective
    cleaned = CorrectedFrame(
        values=np.where(replaced, usual, values),
        sigma=np.where(replaced, sigma, frame.sigma).astype(np.float32),
        saturated=frame.saturated & ~struck,
        defective=np.zeros_like(frame.defective),
    )
    return cleaned, ndimage.label(struck & ~frame.defective, np.ones((3, 3)))[1]


def smoothed_significance(frame: CorrectedFrame, width_px: float) -> np.ndarray:
    """The frame after a Gaussian blur, in units of the noise that is left."""
    smooth = cv2.GaussianBlur(frame.values, (0, 0), width_px, borderType=cv2.BORDER_CONSTANT)
    variance = cv2.GaussianBlur(frame.sigma**2, (0, 0), width_px / np.sqrt(2))
    return smooth / np.sqrt(variance / (4 * np.pi * width_px**2))


def lit_region(frame: CorrectedFrame) -> np.ndarray:
    """Where there is light above the frame's own floor, with a wide margin for its faint skirts."""
    width_px = max(frame.values.shape) / 64
    floor = np.percentile(cv2.GaussianBlur(frame.values, (0, 0), width_px), 30)
    bright = smoothed_significance(replace(frame, values=frame.values - np.float32(floor)), width_px) > 6.5
    return ndimage.maximum_filter(bright, 2 * round(4 * width_px) + 1)


def remove_offset(frame: CorrectedFrame, foreground: np.ndarray) -> CorrectedFrame:
    """Subtracts the level outside `foreground`: the bias has drifted since the dark frames, or the chamber glows."""
    if (~foreground).mean() < LEAST_BACKGROUND_SHARE:
        return frame
    return replace(frame, values=frame.values - np.float32(frame.values[~foreground].mean()))
