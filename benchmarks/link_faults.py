"""The fault campaign through the real drivers: seeded faults on the emulators' links, under the real runner."""

import faulthandler
import logging
import sys
import time
from collections import Counter

import typer

from benchmarks.campaign.bench import STATION
from benchmarks.campaign.trials import HANG_S, KINDS, Trial, clean_run, run_trial
from drivers.settings import DevicesConfig
from omt_station.config.schema import Station

# A killed process takes its emulators with it, and a full disk involves no driver.
SKIPPED = ("sigkill", "full_disk")
ENDINGS = ("completed", "failed", "aborted", "not started")
LINK = {"reply_timeout_s": 0.25}
RELAY_LASER = {"driver": "relay", "port": "relays", "channel": 2, "knob_power_mw": 20}
DIODE_LASER = {"driver": "itc4000", "port": "itc", "threshold_ma": 40, "slope_mw_per_ma": 0.5, **LINK}


def emulated_station(main_controller: str, laser: dict[str, object]) -> Station:
    other_controller = "sc300" if main_controller == "mc600" else "mc600"
    devices = {
        "emulated": True,
        "camera": STATION.devices.camera.model_dump() | {"driver": "andor"},
        "panel": STATION.devices.panel.model_dump() | {"driver": "epics", "address": "127.0.0.1:1"},
        "filter_wheel": {"driver": "fw102c", "port": "wheel", **LINK},
        "white_light": {"driver": "relay", "port": "relays"},
        "laser": laser,
        "tube": {"driver": "hamamatsu", "port": "tube", **LINK},
        "door": {"driver": "tube_interlock"},
        "controllers": {
            "main": {"driver": main_controller, "port": "main", **LINK},
            "table": {"driver": other_controller, "port": "table", **LINK},
        },
    }
    return STATION.model_copy(update={"devices": DevicesConfig.model_validate(devices)})


STATIONS = (emulated_station("mc600", RELAY_LASER), emulated_station("sc300", DIODE_LASER))


def main(rounds: int = 20, first_round: int = 0) -> None:
    """A round is one run for each kind of fault. Rounds alternate between two sets of drivers."""
    logging.disable(logging.ERROR)
    started_s, clean_runs = time.monotonic(), [clean_run(station) for station in STATIONS]
    trials = []
    for seed in range(first_round * len(KINDS), (first_round + rounds) * len(KINDS)):
        round_number, kind_number = divmod(seed, len(KINDS))
        if KINDS[kind_number] not in SKIPPED:
            faulthandler.dump_traceback_later(2 * HANG_S, exit=True)
            trials.append(trial := run_trial(STATIONS[round_number % 2], clean_runs[round_number % 2], seed))
            for violation in trial.violations:
                print(f"seed {seed}, {trial.kind}: {violation}", file=sys.stderr)
    faulthandler.cancel_dump_traceback_later()
    print(f"| Fault | Runs | Struck | {' | '.join(map(str.capitalize, ENDINGS))} | Violations |\n" + "|---" * 8 + "|")
    for kind in dict.fromkeys(trial.kind for trial in trials):
        print(_row(kind, [trial for trial in trials if trial.kind == kind]))
    print(f"{_row('all', trials)}\n\nTook {time.monotonic() - started_s:.0f} s")
    raise typer.Exit(any(trial.violations for trial in trials))


def _row(title: str, trials: list[Trial]) -> str:
    endings = Counter(trial.ending for trial in trials)
    cells = [len(trials), sum(trial.struck for trial in trials), *(endings[ending] for ending in ENDINGS)]
    return f"| {title} | {' | '.join(map(str, cells))} | {sum(bool(trial.violations) for trial in trials)} |"


if __name__ == "__main__":
    typer.run(main)
