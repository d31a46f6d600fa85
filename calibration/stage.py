"""How the stages carry the animal through the fixed frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from calibration.camera.model import CameraModel


@dataclass(frozen=True)
class StagePose:
    angle_deg: float = 0.0
    lift_mm: float = 0.0
    translation_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class StageModel:
    """The translations ride on the turntable, which rides on the lift.

    The animal's frame is the fixed frame with every stage at zero.
    """

    lift_axis: tuple[float, float, float] = (0.0, 0.0, 1.0)  # travel per millimetre of lift

    def motion(self, pose: StagePose) -> tuple[np.ndarray, np.ndarray]:
        """Rotation and shift: the animal's point p lies at `rotation @ p + shift` in the fixed frame."""
        cos, sin = np.cos(np.radians(pose.angle_deg)), np.sin(np.radians(pose.angle_deg))
        rotation = np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])
        return rotation, rotation @ pose.translation_mm + pose.lift_mm * np.array(self.lift_axis)

    def to_fixed(self, points_mm: ArrayLike, pose: StagePose) -> np.ndarray:
        rotation, shift_mm = self.motion(pose)
        return np.asarray(points_mm) @ rotation.T + shift_mm

    def to_animal(self, points_mm: ArrayLike, pose: StagePose) -> np.ndarray:
        rotation, shift_mm = self.motion(pose)
        return (np.asarray(points_mm) - shift_mm) @ rotation

    def view(self, camera: CameraModel, pose: StagePose) -> CameraModel:
        """The camera as the animal sees it: it projects points given in the animal's frame."""
        return camera.seen_from(*self.motion(pose))
