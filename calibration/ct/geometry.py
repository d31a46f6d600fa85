"""Where the source, the rotation axis and the panel are.

The scanner frame is right-handed, in mm, with z up the rotation axis (at lift 0) and the origin at the height of the
source. The source is on -y. An image is what one sees from the source: columns run along +x, rows along -z, and whole
indices are pixel centres. The object frame is the scanner frame at angle 0 and lift 0.
"""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from calibration.errors import DataError

MAX_TILT_DEG = 20.0


def rotation(axis: int, angle_deg: ArrayLike) -> np.ndarray:
    """Right-handed turns about x, y or z (0, 1, 2), shaped (..., 3, 3)."""
    angle = np.radians(np.asarray(angle_deg, dtype=float))
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.zeros((*angle.shape, 3, 3))
    matrix[..., axis, axis] = 1.0
    matrix[..., first, first] = matrix[..., second, second] = np.cos(angle)
    matrix[..., second, first] = np.sin(angle)
    matrix[..., first, second] = -np.sin(angle)
    return matrix


@dataclass(frozen=True)
class ConeBeamGeometry:
    """Rows, columns and `pixel_mm` are those of the images, after `binning`.

    The panel's centre is at (offset x, source_to_detector - source_to_axis, offset z). About that centre the panel is
    rolled (counter-clockwise seen from the source), then pitched (top towards the source), then yawed (right edge away
    from the source). The lift carries the rotation stage, along an axis that leans from z towards +x and +y.
    """

    source_to_axis_mm: float
    source_to_detector_mm: float
    detector_columns: int
    detector_rows: int
    pixel_mm: float
    detector_offset_x_mm: float = 0.0
    detector_offset_z_mm: float = 0.0
    detector_roll_deg: float = 0.0
    detector_pitch_deg: float = 0.0
    detector_yaw_deg: float = 0.0
    lift_lean_x_deg: float = 0.0
    lift_lean_y_deg: float = 0.0
    binning: int = 1

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not math.isfinite(value):
                raise DataError(f"{name} must be a finite number, not {value}")
        for name in ("source_to_axis_mm", "detector_columns", "detector_rows", "pixel_mm", "binning"):
            if getattr(self, name) <= 0:
                raise DataError(f"{name} must be above 0, not {getattr(self, name)}")
        for name in ("detector_roll_deg", "detector_pitch_deg", "detector_yaw_deg"):
            if abs(getattr(self, name)) > MAX_TILT_DEG:
                raise DataError(f"{name} must be within ±{MAX_TILT_DEG:g}, not {getattr(self, name):g}")
        if self.source_to_detector_mm <= self.source_to_axis_mm:
            raise DataError(
                f"source_to_detector_mm ({self.source_to_detector_mm:g}) must be more than "
                f"source_to_axis_mm ({self.source_to_axis_mm:g}): the panel is behind the object"
            )

    @property
    def shape(self) -> tuple[int, int]:
        return self.detector_rows, self.detector_columns

    @property
    def magnification(self) -> float:
        """Of things on the rotation axis."""
        return self.source_to_detector_mm / self.source_to_axis_mm

    @property
    def source_mm(self) -> np.ndarray:
        return np.array([0.0, -self.source_to_axis_mm, 0.0])

    @property
    def lift_direction(self) -> np.ndarray:
        direction = np.array([*np.tan(np.radians([self.lift_lean_x_deg, self.lift_lean_y_deg])), 1.0])
        return direction / np.linalg.norm(direction)

    def at_binning(self, binning: int) -> ConeBeamGeometry:
        """The same panel, read with another binning."""
        rows, columns = (count * self.binning / binning for count in self.shape)
        if not (rows.is_integer() and columns.is_integer()):
            raise DataError(f"binning {binning} does not divide a panel of {self.shape} pixels binned {self.binning}")
        pixel_mm = self.pixel_mm * binning / self.binning
        return replace(self, detector_rows=int(rows), detector_columns=int(columns), pixel_mm=pixel_mm, binning=binning)

    def pose(self, angle_deg: ArrayLike, lift_mm: ArrayLike = 0.0) -> np.ndarray:
        """Object frame to scanner frame, shaped (..., 4, 4): turn counter-clockwise seen from above, then lift."""
        angle_deg, lift_mm = np.broadcast_arrays(angle_deg, lift_mm)
        matrix = np.zeros((*angle_deg.shape, 4, 4))
        matrix[..., :3, :3] = rotation(2, angle_deg)
        matrix[..., :3, 3] = lift_mm[..., None] * self.lift_direction
        matrix[..., 3, 3] = 1.0
        return matrix

    def pixel_to_ray(self) -> np.ndarray:
        """The 3 × 3 matrix from (column, row, 1) to the vector from the source to that pixel."""
        turn = rotation(2, self.detector_yaw_deg) @ rotation(0, self.detector_pitch_deg)
        right, _, up = (turn @ rotation(1, -self.detector_roll_deg)).T * self.pixel_mm
        centre = np.array([self.detector_offset_x_mm, self.source_to_detector_mm, self.detector_offset_z_mm])
        corner = centre - (self.detector_columns - 1) / 2 * right + (self.detector_rows - 1) / 2 * up
        return np.column_stack([right, -up, corner])

    def project(self, points_mm: ArrayLike, angle_deg: ArrayLike = 0.0, lift_mm: ArrayLike = 0.0) -> np.ndarray:
        """The (column, row) of object points shaped (..., 3). Angles and lifts broadcast against the `...`."""
        pose = self.pose(angle_deg, lift_mm)
        placed_mm = np.einsum("...ij,...j->...i", pose[..., :3, :3], np.asarray(points_mm)) + pose[..., :3, 3]
        pixels = (placed_mm - self.source_mm) @ np.linalg.inv(self.pixel_to_ray()).T
        return pixels[..., :2] / pixels[..., 2:]

    @property
    def axis_column(self) -> float:
        """Where the image of the rotation axis crosses the middle row."""
        across, down, corner = self.pixel_to_ray()[0]
        return float(-(corner + down * (self.detector_rows - 1) / 2) / across)
