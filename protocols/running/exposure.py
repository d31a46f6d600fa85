"""Automatic exposure, from short test frames."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy import ndimage

from drivers.interfaces import CameraSettings
from protocols.frames import FrameKind
from protocols.planning.steps import AutoExposure, Step

# Under half of the lowest ceiling that applies: the EM register's well at 45,000 counts, or the pixels' own wells.
TARGET_COUNTS = 20_000
TARGET_COUNTS_PER_PIXEL = 2_000
# The one laser shot that hits a dye near the skin is far brighter than the tests, and there are photons to spare.
LASER_SHARE_OF_TARGET = 0.3
SATURATED_OVER_TARGET = 2.0
# A saturated test frame does not say by how much, so the exposure drops well below what it suggests.
SATURATED_SHORTENING = 0.1
SHORTEST_S = 0.005


class Exposures:
    def __init__(self) -> None:
        self._suggested_s: dict[AutoExposure, list[float]] = defaultdict(list)
        self._after_saturation_s: dict[AutoExposure, float] = {}
        self._in_use_s: dict[AutoExposure, float] = {}

    def keep(self, auto: AutoExposure, exposure_s: float) -> None:
        """A resumed scan goes on with the exposure that its frames and darks already have."""
        self._in_use_s[auto] = exposure_s

    def observe(self, test: Step, pixels: np.ndarray) -> None:
        assert test.auto and isinstance(test.settings, CameraSettings)
        # The median passes over cosmic rays and hot pixels.
        smooth = ndimage.median_filter(pixels, size=3)
        peak = max(float(smooth.max()) - float(np.percentile(smooth, 1)), 1.0)
        target = min(TARGET_COUNTS, TARGET_COUNTS_PER_PIXEL * test.settings.binning**2 * test.settings.em_gain)
        if smooth.max() > SATURATED_OVER_TARGET * target:
            self._after_saturation_s[test.auto] = SATURATED_SHORTENING * test.settings.exposure_s
        else:
            share = LASER_SHARE_OF_TARGET if test.laser_mw else 1.0
            self._suggested_s[test.auto].append(test.settings.exposure_s * share * target / peak)

    def resolved(self, step: Step) -> Step:
        """The step with the exposure that its test frames call for."""
        if not step.auto or step.kind == FrameKind.TEST:
            return step
        exposure_s = self._in_use_s.get(step.auto) or self._chosen_s(step.auto)
        return replace(step, settings=replace(step.settings, exposure_s=exposure_s))

    def _chosen_s(self, auto: AutoExposure) -> float:
        candidates_s = list(self._suggested_s[auto])
        # A laser beam that passes beside the animal saturates any exposure, and says nothing about the rest.
        if auto in self._after_saturation_s and (auto.kind == FrameKind.LUMINESCENCE or not candidates_s):
            candidates_s.append(self._after_saturation_s[auto])
        return min(max(float(f"{min(candidates_s):.2g}"), SHORTEST_S), auto.longest_s)
