"""A scan's camera frames as radiance, each with the camera that took it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from calibration.camera.model import CameraModel
from calibration.camera.sensor import CorrectedFrame, Readout
from calibration.stage import StagePose
from omt_station.calibrations.routines.frames import readout_of
from omt_station.pipeline.job import Job
from omt_station.report.evidence import CameraPicture
from omt_station.scans.journal import Frame
from protocols.frames import FrameKind
from recon.surface.cleaning import master_dark, remove_hits

MAX_PICTURES = 8


def view_of(frame: Frame) -> tuple[float, float]:
    """The same for frames of one view."""
    return round(frame.asked.angle_deg % 360, 3), round(frame.asked.lift_mm, 3)


def evenly_chosen(frames: list[Frame]) -> list[Frame]:
    """As many as a report shows."""
    chosen = np.unique(np.linspace(0, len(frames) - 1, min(len(frames), MAX_PICTURES)).round().astype(int))
    return [frames[index] for index in chosen]


def band_name(frame: Frame) -> str:
    return f"{frame.wavelength_nm:g} nm" if frame.wavelength_nm else "No filter"


@dataclass(eq=False)
class CameraFrames:
    job: Job
    hits: dict[int, int] = field(default_factory=dict)  # cosmic rays and gamma hits removed, by frame
    _darks: dict[Readout, np.ndarray | None] = field(default_factory=dict)

    def radiance(self, frame: Frame) -> CorrectedFrame | None:
        counts = self.job.pixels(frame)
        if counts is None:
            return None
        calibrations, readout = self.job.calibrations, readout_of(frame)
        cleaned, self.hits[frame.index] = remove_hits(calibrations.sensor.correct(counts, readout, self._dark(readout)))
        return calibrations.radiometry.radiance(cleaned, frame.wavelength_nm)

    def pose(self, frame: Frame) -> StagePose:
        """In the CT's frame, which holds the translations that the animal had during the CT."""
        moved_mm = np.subtract(frame.translation_mm, self.job.scan.description.start_translation_mm)
        return StagePose(frame.angle_deg, frame.lift_mm, tuple(moved_mm))

    def camera(self, frame: Frame) -> CameraModel:
        calibrations = self.job.calibrations
        return calibrations.stage.view(calibrations.camera.binned(frame.binning), self.pose(frame))

    def photo_for(self, frame: Frame) -> Frame | None:
        """The photograph at the same angle that is nearest in lift, and then in time."""
        photos = [photo for photo in self._photos if view_of(photo)[0] == view_of(frame)[0]]
        return min(
            photos, key=lambda p: (abs(view_of(p)[1] - view_of(frame)[1]), abs(p.time_s - frame.time_s)), default=None
        )

    def photograph(self, frame: Frame, shape: tuple[int, ...]) -> np.ndarray | None:
        """The photograph for this frame. One taken at another lift or binning is lined up at the rotation axis."""
        photo = self.photo_for(frame)
        if photo is None or (counts := self.job.pixels(photo)) is None:
            return None
        scale = frame.binning / photo.binning
        offset = self.camera(photo).project(np.zeros(3)) - scale * self.camera(frame).project(np.zeros(3))
        return ndimage.affine_transform(counts, np.eye(2) * scale, offset[::-1], shape, order=1, mode="nearest")

    def picture(self, frame: Frame, radiance: CorrectedFrame, caption: str) -> CameraPicture:
        photograph = self.photograph(frame, radiance.values.shape)
        return CameraPicture(caption, radiance.values, float(np.median(radiance.sigma)), radiance.saturated, photograph)

    @cached_property
    def _photos(self) -> list[Frame]:
        return self.job.scan.frames(FrameKind.PHOTO)

    def _dark(self, readout: Readout) -> np.ndarray | None:
        if readout not in self._darks:
            matching = [dark for dark in self.job.scan.frames(FrameKind.DARK) if readout_of(dark) == readout]
            stack = [counts for dark in matching if (counts := self.job.pixels(dark)) is not None]
            self._darks[readout] = master_dark(stack) if stack else None
        return self._darks[readout]
