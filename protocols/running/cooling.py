"""Waiting for a cold, stable sensor."""

from collections.abc import Callable

from drivers.errors import DeviceTimeout
from drivers.interfaces import Cooling, CoolingState, Devices

POLL_S = 2.0


class Thermostat:
    def __init__(self, devices: Devices, setpoint_c: float, tolerance_c: float, report: Callable[[str], None]) -> None:
        self.setpoint_c = setpoint_c
        self._camera = devices.camera
        self._clock = devices.clock
        self._tolerance_c = tolerance_c
        self._report = report

    def holds(self, cooling: Cooling) -> bool:
        is_near = abs(cooling.temperature_c - self.setpoint_c) <= self._tolerance_c
        return is_near and cooling.state == CoolingState.STABILIZED

    def wait(self, timeout_s: float) -> None:
        cooling = self._camera.cooling()
        if self.holds(cooling) and cooling.setpoint_c == round(self.setpoint_c):
            return
        self._camera.cool(self.setpoint_c)
        deadline_s = self._clock.now_s() + timeout_s
        while not self.holds(cooling := self._camera.cooling()):
            if self._clock.now_s() > deadline_s:
                raise DeviceTimeout(
                    "camera",
                    f"did not settle at {self.setpoint_c:g} °C within {timeout_s:g} s, and is at "
                    f"{cooling.temperature_c:.1f} °C; check its fan and the room's temperature",
                )
            self._report(f"Cooling the camera: {cooling.temperature_c:.0f} °C")
            self._clock.sleep(POLL_S)
