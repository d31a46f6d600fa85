"""One camera view of a scan, in radiance, with where each pixel lies in millimetres."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration.camera.radiometry import RADIANCE_UNIT
from calibration.camera.sensor import CorrectedFrame
from omt_station.calibrations.sets import read_from_scan
from omt_station.pipeline.job import Job
from omt_station.pipeline.options import ReconOptions, silent
from omt_station.pipeline.reconstruct import ARBITRARY_UNIT
from omt_station.pipeline.result import Result
from omt_station.pipeline.stages.frames import CameraFrames, band_name
from omt_station.pipeline.stages.tomography import light_frames
from omt_station.report.evidence import CameraPicture
from omt_station.scans.journal import Frame
from omt_station.scans.reader import Scan
from recon.ct.weights import shortest_deg
from recon.surface.cleaning import lit_region, remove_offset

SAME_ANGLE_DEG = 1.0


def is_seen_from(frame: Frame, angle_deg: float) -> bool:
    return bool(abs(shortest_deg(np.array(frame.angle_deg - angle_deg))) <= SAME_ANGLE_DEG)


@dataclass(frozen=True, eq=False)
class View:
    """Millimetres are those of the plane through the rotation axis: to the right of the axis, and up it."""

    frame: Frame
    radiance: CorrectedFrame
    picture: CameraPicture
    pixel_mm: float
    origin_px: np.ndarray  # column and row of the animal's (0, 0, 0)
    calibrated: bool

    @property
    def band(self) -> str:
        return band_name(self.frame)

    @property
    def radiance_unit(self) -> str:
        return RADIANCE_UNIT if self.calibrated else ARBITRARY_UNIT

    def points_mm(self) -> np.ndarray:
        """Shaped (rows, columns, 2)."""
        rows, columns = self.radiance.values.shape
        pixels = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
        return (pixels - self.origin_px) * self.pixel_mm * (1, -1)


class ScanViews:
    """Uses the calibration that the result was made with."""

    def __init__(self, scan: Scan, result: Result | None) -> None:
        newer = result.inputs.get("calibration") if result else None
        self._job = Job(scan, read_from_scan(scan.folder, newer and Path(newer)), ReconOptions(), silent)
        self._camera = CameraFrames(self._job)
        self._result = result
        self.frames = light_frames(self._job)

    def at(self, angle_deg: float | None = None) -> View | None:
        """In the result's main band. By default the first view; of a kinetic series, the frame nearest its peak."""
        main_nm = self._result.power_band_nm if self._result else None
        frames = [frame for frame in self.frames if main_nm in (None, frame.wavelength_nm)]
        if angle_deg is not None:
            frames = [f for f in frames if is_seen_from(f, angle_deg)]
        if not frames:
            return None
        wanted_s = self.frames[0].time_s + ((self._result and self._result.peak_time_s) or 0.0)
        return self.of(min(frames, key=lambda frame: abs(frame.mid_time_s - wanted_s)))

    def of(self, frame: Frame) -> View | None:
        """None if the frame is damaged."""
        if (radiance := self._camera.radiance(frame)) is None:
            return None
        radiance, camera = remove_offset(radiance, lit_region(radiance)), self._camera.camera(frame)
        return View(
            frame=frame,
            radiance=radiance,
            picture=self._camera.picture(frame, radiance, f"{frame.asked.angle_deg:g}°"),
            pixel_mm=float(camera.depth_mm(np.zeros(3))) / camera.focal_px,
            origin_px=camera.project(np.zeros(3)),
            calibrated=self._job.calibrations.units_backed(frame.wavelength_nm),
        )
