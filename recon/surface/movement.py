"""Whether the animal lay in a photograph where the CT found it."""

import cv2
import numpy as np

from recon.surface.sight import Sight

EDGE_WIDTH_MM = 0.8  # wide enough that fur, which adds to both sides, does not pass for a shift
SEARCH_MM = 12.0
LEAST_MATCH = 0.25
LEAST_GAIN = 1.02  # a straight outline matches as well anywhere along itself


def outline_shift_mm(photograph: np.ndarray, sight: Sight) -> float | None:
    """How far the CT's outline must move to lie on the photograph's edges. None if it shows no such outline."""
    image = cv2.medianBlur(photograph.astype(np.float32), 3)
    # Cut off at a level between body and backdrop, so that a brightly lit side pulls no harder than a dim one.
    body, backdrop = np.median(image[sight.outline]), np.median(image[~sight.outline])
    if body == backdrop:
        body = np.percentile(image, 99)
    level = np.clip((image - backdrop) / (body - backdrop or 1.0), 0, 0.6).astype(np.float32)
    width_px = EDGE_WIDTH_MM / sight.pixel_mm
    seen, expected = _slopes(level, width_px), _slopes(sight.outline.astype(np.float32), width_px)
    reach = round(SEARCH_MM / sight.pixel_mm)
    padded = np.pad(seen, ((reach, reach), (reach, reach), (0, 0)))
    match = cv2.matchTemplate(padded, expected, cv2.TM_CCORR)
    row, column = np.unravel_index(match.argmax(), match.shape)
    best = match[row, column]
    if not best > LEAST_MATCH * np.linalg.norm(seen) * np.linalg.norm(expected):
        return None
    if best < LEAST_GAIN * match[reach, reach]:
        return 0.0
    shift_px = _summit(match[row], column) - reach, _summit(match[:, column], row) - reach
    return float(np.hypot(*shift_px) * sight.pixel_mm)


def _slopes(image: np.ndarray, width_px: float) -> np.ndarray:
    return np.stack(np.gradient(cv2.GaussianBlur(image, (0, 0), width_px)), axis=-1)


def _summit(values: np.ndarray, highest: int | np.integer) -> float:
    """The top of the parabola through the highest value and its neighbours."""
    if not 0 < highest < len(values) - 1:
        return float(highest)
    before, top, after = values[highest - 1 : highest + 2]
    return float(highest + (after - before) / max(2 * (2 * top - before - after), 1e-12))
