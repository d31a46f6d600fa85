"""Where the laser's beam runs."""

from dataclasses import dataclass

import numpy as np

from calibration.stage import StageModel, StagePose

START_DISTANCE_MM = 100.0


@dataclass(frozen=True)
class LaserModel:
    """A level, collimated beam aimed at the rotation axis."""

    azimuth_deg: float = 180.0  # where it comes from, from +x towards +y
    height_mm: float = 0.0
    radius_mm: float = 0.5

    def ray(self, stage: StageModel, pose: StagePose) -> tuple[np.ndarray, np.ndarray]:
        """A point on the beam before it meets the animal, and its direction, in the animal's frame."""
        outward = np.array([np.cos(np.radians(self.azimuth_deg)), np.sin(np.radians(self.azimuth_deg)), 0.0])
        start_mm = START_DISTANCE_MM * outward + (0.0, 0.0, self.height_mm)
        return stage.to_animal(start_mm, pose), -outward @ stage.motion(pose)[0]
