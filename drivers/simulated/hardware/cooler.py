"""The camera's thermoelectric cooler."""

import math

from drivers.clock import Clock
from drivers.interfaces import Cooling, CoolingState
from drivers.timing import AMBIENT_C, COOLING_C_PER_S, STABILIZING_S

DRIFT_C_PER_S = 0.1
DRIFT_C = 25.0
HUNTING_C = 2.5


class Cooler:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._setpoint_c: float | None = None
        self._start_c = AMBIENT_C
        self._start_s = 0.0
        self._drifts_from_s: float | None = None
        self.never_settles = False

    def set(self, setpoint_c: float | None) -> None:
        """None switches the cooler off."""
        if setpoint_c != self._setpoint_c:
            self._start_c, self._start_s = self.read().temperature_c, self._clock.now_s()
            self._setpoint_c = setpoint_c

    def start_drifting(self) -> None:
        self._drifts_from_s = self._clock.now_s()

    def read(self) -> Cooling:
        now_s = self._clock.now_s()
        target_c = AMBIENT_C if self._setpoint_c is None else self._setpoint_c
        reached_s = self._start_s + abs(target_c - self._start_c) / COOLING_C_PER_S
        stable_s = reached_s + STABILIZING_S
        temperature_c = target_c + math.copysign(max(reached_s - now_s, 0) * COOLING_C_PER_S, self._start_c - target_c)
        if self._setpoint_c is None:
            state = CoolingState.OFF
        elif now_s < reached_s:
            state = CoolingState.NOT_REACHED
        elif self.never_settles or now_s < stable_s:
            state = CoolingState.NOT_STABILIZED
            temperature_c += HUNTING_C * self.never_settles * math.sin(now_s / 7)
        else:
            drifting_s = 0 if self._drifts_from_s is None else now_s - max(self._drifts_from_s, stable_s)
            temperature_c += min(drifting_s * DRIFT_C_PER_S, DRIFT_C)
            state = CoolingState.DRIFTED if temperature_c > target_c + 1 else CoolingState.STABILIZED
        return Cooling(temperature_c, self._setpoint_c, state)
