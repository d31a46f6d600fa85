"""Finds white, dense balls: in a photograph, and in a CT volume."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from calibration.camera.sensor import CorrectedFrame
from calibration.errors import DataError

SPOT_THRESHOLD = 0.06  # of the brightest marker, since a defocused one is much dimmer
LEAST_SPOT_PIXELS = 4
LEAST_CONTRAST = 3.0
BALL_DIAMETERS_MM = (1.2, 5.0)
LEAST_BALL_PER_MM = 0.1  # twice water's attenuation


@dataclass(frozen=True, eq=False)
class Spots:
    pixels: np.ndarray  # column, row; unbinned
    variances_px2: np.ndarray  # of each spot's light along one axis
    saturated: int  # how many were left out for that


def find_spots(frame: CorrectedFrame, binning: int) -> Spots:
    """Spots that the image's edge cuts are left out."""
    smooth = ndimage.median_filter(frame.values, 3)
    ground = np.median(smooth)
    if smooth.max() < LEAST_CONTRAST * ground + 10 * np.median(frame.sigma):
        return Spots(np.zeros((0, 2)), np.zeros(0), 0)
    light = np.where(frame.defective, smooth, frame.values) - ground
    bright = smooth - ground > SPOT_THRESHOLD * (smooth.max() - ground)
    parts, _ = ndimage.label(ndimage.binary_dilation(bright, iterations=2))
    centres, variances, saturated = [], [], 0
    for number, box in enumerate(ndimage.find_objects(parts), start=1):
        own = parts[box] == number
        cut = any(side.start == 0 or side.stop == size for side, size in zip(box, parts.shape, strict=True))
        if frame.saturated[box][own].any():
            saturated += 1
        elif not cut and bright[box][own].sum() >= LEAST_SPOT_PIXELS:
            pixels, weights = np.argwhere(own) + [side.start for side in box], light[box][own]
            centres.append(np.average(pixels, axis=0, weights=weights))
            variances.append(np.average((pixels - centres[-1]) ** 2, axis=0, weights=weights).mean())
    unbinned = (np.reshape(centres, (-1, 2))[:, ::-1] + 0.5) * binning - 0.5
    return Spots(unbinned, np.array(variances) * binning**2, saturated)


def find_balls(attenuation_per_mm: np.ndarray, voxel_mm: float) -> tuple[np.ndarray, float]:
    """The x, y, z indices of the balls' centres in a volume [z, y, x], and their radius in mm."""
    smooth = ndimage.gaussian_filter(attenuation_per_mm, 0.7)
    parts, _ = ndimage.label(smooth > max(smooth.max() / 2, LEAST_BALL_PER_MM))
    centres, diameters_mm = [], []
    for number, box in enumerate(ndimage.find_objects(parts), start=1):
        if any(side.start < 3 or side.stop > size - 3 for side, size in zip(box, parts.shape, strict=True)):
            continue
        wider = tuple(slice(side.start - 2, side.stop + 2) for side in box)
        own = parts[wider] == number
        diameter_mm = voxel_mm * np.cbrt(6 * own.sum() / np.pi)
        is_round = voxel_mm * (max(own.shape) - 5) < 1.25 * diameter_mm
        if is_round and BALL_DIAMETERS_MM[0] < diameter_mm < BALL_DIAMETERS_MM[1]:
            weights = np.maximum(smooth[wider] - smooth[wider].max() / 4, 0) * ndimage.binary_dilation(
                own, iterations=2
            )
            centres.append(np.add(ndimage.center_of_mass(weights), [side.start for side in wider])[::-1])
            diameters_mm.append(diameter_mm)
    if not centres:
        raise DataError("the CT shows no marker balls. Is the marker phantom mounted?")
    return np.array(centres), float(np.median(diameters_mm) / 2)
