"""What the devices reported for a frame, beside what was asked of them."""

from dataclasses import asdict
from typing import Any

from drivers.interfaces import CameraSettings, PanelSettings
from protocols.frames import Settings
from protocols.planning.steps import Plan, Step


def detector_fields(settings: CameraSettings | PanelSettings) -> dict[str, Any]:
    return {key: value for key, value in asdict(settings).items() if key != "shutter_open"}


def asked_of(step: Step, plan: Plan, angle_deg: float, lift_mm: float) -> Settings:
    """`angle_deg` and `lift_mm` stand for a step that leaves the stages where they are."""
    fields = detector_fields(step.settings)
    if not step.kind.from_panel:
        fields["temperature_c"] = plan.protocol.camera.temperature_c
    if fitted := step.filter:
        fields |= {"filter": fitted.name, "wavelength_nm": fitted.centre_nm}
        fields["bandwidth_nm"] = fitted.width_nm if fitted.centre_nm else None
    if step.laser_mw:
        fields |= {"laser_mw": step.laser_mw, "laser_nm": plan.devices.laser.wavelength_nm}
    if step.beam:
        fields["voltage_kv"], fields["current_ua"] = step.beam
    if step.pose:
        angle_deg, lift_mm = step.pose.angle_deg, step.pose.lift_mm
    return Settings(angle_deg=angle_deg, lift_mm=lift_mm, **fields)
