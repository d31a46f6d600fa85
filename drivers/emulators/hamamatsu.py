"""The L9181-02's serial protocol, with its first-command error, its 3 s auto-off and its power limit."""

from pathlib import Path

from drivers.emulators.terminal import SerialEmulator
from drivers.interfaces import TubeState
from drivers.simulated.simulation import Simulation

STATE_NUMBERS = {
    TubeState.NEEDS_WARM_UP: 0,
    TubeState.WARMING_UP: 1,
    TubeState.READY: 2,
    TubeState.EMITTING: 3,
    TubeState.OVERLOAD: 4,
    TubeState.NOT_READY: 5,
    TubeState.SELF_TEST: 6,
}
RANGES = {"HIV": (40, 130), "CUR": (0, 300), "AST": (0, 60), "CFS": (0, 2)}
MAX_POWER_MW = 39_000
UNKNOWN = "ERR 0 NOC"


class TubeEmulator(SerialEmulator):
    def __init__(self, simulation: Simulation, path: Path) -> None:
        super().__init__("tube", simulation, path, simulation.config.tube.reply_timeout_s)
        self.is_freshly_powered = True
        self.max_power_mw = MAX_POWER_MW
        self._tube = simulation.tube
        self._focus = 0

    def _answer(self, command: str) -> str:
        self._tube.hear_command()
        if self.is_freshly_powered:
            self.is_freshly_powered = False
            return UNKNOWN
        name, _, parameter = command.partition(" ")
        if name in RANGES and parameter.isdecimal():
            return self._set(name, int(parameter)) or command
        if command in ("XON", "WUP", "XOF"):
            return self._switch(command) or command
        values = self._readings().get(command)
        return UNKNOWN if values is None else " ".join([command, *map(str, values)])

    def _switch(self, command: str) -> str | None:
        if command == "XOF":
            self._tube.stop()
        elif self._tube.status().state not in (TubeState.NEEDS_WARM_UP, TubeState.READY):
            return f"ERR 10 {command}"
        elif command == "XON":
            self._tube.start()
        else:
            self._tube.start_warm_up()
        return None

    def _set(self, name: str, value: int) -> str | None:
        tube = self._tube
        if not RANGES[name][0] <= value <= RANGES[name][1]:
            return f"ERR 20 {name}"
        if name == "HIV":
            tube.voltage_kv, tube.current_ua = value, min(tube.current_ua, self.max_power_mw // value)
        elif name == "CUR":
            if value * tube.voltage_kv > self.max_power_mw:
                return "ERR 40 CUR"
            tube.current_ua = value
        elif name == "CFS":
            self._focus = value
        elif tube.status().is_emitting or tube.fault_code:
            return "ERR 10 AST"
        else:
            tube.auto_off_s = value
        return None

    def _readings(self) -> dict[str, list[int | str]]:
        status = self._tube.status()
        state = STATE_NUMBERS[status.state]
        return {
            "TYP": ["L9181-02"],
            "STS": [state],
            "SAR": [state, round(status.voltage_kv), round(status.current_ua), 0, 0, 0, 0],
            "SNR": [status.fault_code, int(status.is_interlock_open), int(status.is_preheating), 0],
            "SVI": [round(self._tube.voltage_kv), round(self._tube.current_ua)],
            "SIN": [int(status.is_interlock_open)],
            "SAT": [self._tube.auto_off_s],
            "SFC": [self._focus],
            "SBT": [0],
        }
