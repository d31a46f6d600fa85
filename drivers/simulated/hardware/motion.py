"""A stepper stage with play in its gears, and the filter wheel."""

from drivers.clock import Clock
from drivers.settings import StageConfig
from drivers.simulated.faults import STALL_SHARE, FaultInjector, FaultKind
from drivers.timing import wheel_move_s

PLAY_SHARE = 0.6  # of the overshoot that the station allows for


class StageMechanics:
    """The controller counts the motor's pulses. The table follows the motor, less the play."""

    def __init__(self, axis: str, config: StageConfig, clock: Clock, faults: FaultInjector) -> None:
        self._axis = axis
        self._config = config
        self._clock = clock
        self._faults = faults
        self._pulses_per_unit = config.pulses_per_unit * (-1 if config.reversed else 1)
        self.power_up_at(config.home_position)

    def power_up_at(self, position: float) -> None:
        """The counter reads 0 wherever the stage was left."""
        self._table = position
        self._counter_zero = round((position - self._config.home_position) * self._pulses_per_unit)
        self._start = self._end = self._counter_zero
        self._start_s = self._end_s = self._clock.now_s()

    @property
    def is_moving(self) -> bool:
        return self._clock.now_s() < self._end_s

    @property
    def counter(self) -> int:
        return self._pulses_from_home() - self._counter_zero

    @property
    def true_position(self) -> float:
        motor = self._config.home_position + self._pulses_from_home() / self._pulses_per_unit
        return min(max(self._table, motor), motor + PLAY_SHARE * self._config.backlash)

    def move_by(self, pulses: int) -> None:
        self.stop()
        is_stalled = pulses != 0 and self._faults.strikes(FaultKind.STALL, self._axis)
        travelled = int(pulses * STALL_SHARE) if is_stalled else pulses
        self._end = self._start + travelled
        self._end_s = self._start_s + self._config.travel_time_s(travelled / self._pulses_per_unit)

    def home(self) -> None:
        """A rotation stage stops at the switch on whichever turn it meets it."""
        turn = abs(360 * self._pulses_per_unit)
        self._counter_zero = round(round(self._pulses_from_home() / turn) * turn) if self._axis == "rotation" else 0
        self.move_by(self._counter_zero - self._pulses_from_home())

    def stop(self) -> None:
        self._table = self.true_position
        self._start = self._end = self._pulses_from_home()
        self._start_s = self._end_s = self._clock.now_s()

    def _pulses_from_home(self) -> int:
        now_s = self._clock.now_s()
        if now_s >= self._end_s:
            return self._end
        return self._start + int((self._end - self._start) * (now_s - self._start_s) / (self._end_s - self._start_s))


class WheelMechanics:
    def __init__(self, clock: Clock, faults: FaultInjector) -> None:
        self._clock = clock
        self._faults = faults
        self._from_slot = self._to_slot = 1
        self._arrival_s = 0.0
        self._stale_slot: int | None = None

    @property
    def is_moving(self) -> bool:
        return self._clock.now_s() < self._arrival_s

    @property
    def true_slot(self) -> int:
        return self._from_slot if self.is_moving else self._to_slot

    @property
    def reported_slot(self) -> int:
        return self._stale_slot or self.true_slot

    def move_to(self, slot: int) -> None:
        self._from_slot, self._to_slot = self.true_slot, slot
        self._arrival_s = self._clock.now_s() + wheel_move_s(self._from_slot, slot)
        is_stale = slot != self._from_slot and self._faults.strikes(FaultKind.STALE_FILTER, "filter_wheel")
        self._stale_slot = self._from_slot if is_stale else None
