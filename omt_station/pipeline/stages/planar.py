"""Results from camera frames alone: planar and kinetic scans, and the pictures of a scan that can give no more."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from omt_station.pipeline.job import Job
from omt_station.pipeline.result import PlanarReading
from omt_station.pipeline.stages.frames import CameraFrames, band_name, evenly_chosen, view_of
from omt_station.report.evidence import CameraPicture
from omt_station.scans.journal import Frame
from protocols.errors import InputError
from recon.surface.cleaning import lit_region, remove_offset
from recon.surface.planar import peak_time_s, total_flux

Pictures = dict[str, list[CameraPicture]]


def planar_pictures(job: Job, frames: Sequence[Frame]) -> Pictures:
    camera, pictures = CameraFrames(job), defaultdict(list)
    for band in dict.fromkeys(frame.wavelength_nm for frame in frames):
        for frame in evenly_chosen([frame for frame in frames if frame.wavelength_nm == band and not frame.reference]):
            if radiance := camera.radiance(frame):
                minutes = (frame.mid_time_s - frames[0].time_s) / 60
                caption = f"{frame.asked.angle_deg:g}°, {minutes:.1f} min"
                radiance = remove_offset(radiance, lit_region(radiance))
                pictures[band_name(frame)].append(camera.picture(frame, radiance, caption))
    return pictures


def planar_fields(job: Job, frames: Sequence[Frame]) -> dict[str, Any]:
    """The fields of the result of a planar or kinetic scan."""
    job.progress("Measuring the light")
    camera, readings, any_light = CameraFrames(job), {}, False
    for frame in frames:
        if radiance := camera.radiance(frame):
            model = job.calibrations.camera.binned(frame.binning)
            axis_mm = float(model.depth_mm(np.zeros(3)))
            flux = total_flux(radiance, axis_mm / model.focal_px, camera.photograph(frame, radiance.values.shape))
            saturated = int(radiance.saturated.sum())
            any_light |= flux.peak_radiance is not None
            readings[frame] = PlanarReading(
                time_s=frame.mid_time_s - frames[0].time_s,
                angle_deg=frame.angle_deg,
                wavelength_nm=frame.wavelength_nm,
                flux=None if saturated else flux.photons_per_s,
                flux_sigma=None if saturated else flux.sigma,
                peak_radiance=None if saturated else flux.peak_radiance,
                saturated_pixels=saturated,
            )
    if not readings:
        raise InputError(f"{job.scan.folder}: the scan holds no whole luminescence frame. See `omt verify`.")
    if saturated := sum(reading.flux is None for reading in readings.values()):
        job.doubts.append(
            f"The camera was saturated in {saturated} of the {len(readings)} frames, which are not quantified. "
            "Use a shorter exposure or a lower EM gain."
        )
    fields: dict[str, Any] = {"method": "planar", "verdict": "ok", "readings": list(readings.values())}
    if not any_light:
        return fields | {"verdict": "no-source", "reasons": ["No frame holds light above the camera's noise."]}
    if job.protocol.modality == "kinetic" and not saturated:
        first = next(iter(readings))
        same = [(view_of(frame), frame.wavelength_nm) == (view_of(first), first.wavelength_nm) for frame in readings]
        fields["peak_time_s"] = _peak(job, [r for r, kept in zip(readings.values(), same, strict=True) if kept], first)
    return fields


def _peak(job: Job, readings: Sequence[PlanarReading], first: Frame) -> float | None:
    times_s, fluxes, sigmas = np.array([(r.time_s, r.flux, r.flux_sigma) for r in readings], float).T
    peak_s = peak_time_s(times_s, fluxes, sigmas)
    if peak_s is None:
        job.notes.append(
            "No peak is given: the light did not both rise and fall, beyond its noise, within this series."
        )
    elif injected := job.scan.description.session.injection_time:
        job.notes.append(
            f"The peak came {(first.time_s + peak_s - injected.timestamp()) / 60:.1f} min after injection."
        )
    return peak_s
