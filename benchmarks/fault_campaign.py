"""Small scans, each with one seeded fault: is the rig left safe, and is every stored frame what it says it is?"""

import faulthandler
import sys
import time
from collections import Counter

import typer

from benchmarks.campaign.bench import STATION
from benchmarks.campaign.trials import HANG_S, KINDS, Trial, clean_run, run_trial

ENDINGS = ("completed", "failed", "aborted", "interrupted", "not started")


def main(runs: int = 1400, first_seed: int = 0) -> None:
    started_s, clean = time.monotonic(), clean_run(STATION)
    trials = []
    for seed in range(first_seed, first_seed + runs):
        faulthandler.dump_traceback_later(2 * HANG_S, exit=True)
        trials.append(trial := run_trial(STATION, clean, seed))
        for violation in trial.violations:
            print(f"seed {seed}, {trial.kind}: {violation}", file=sys.stderr)
    faulthandler.cancel_dump_traceback_later()
    print(f"| Fault | Runs | Struck | {' | '.join(map(str.capitalize, ENDINGS))} | Violations |\n" + "|---" * 9 + "|")
    for kind in KINDS:
        print(_row(kind, [trial for trial in trials if trial.kind == kind]))
    print(_row("all", trials))
    stopped = Counter(str(trial.during) for trial in trials if trial.ending != "completed")
    print(f"\nStopped during: {dict(stopped.most_common())}\nTook {time.monotonic() - started_s:.0f} s")
    raise typer.Exit(any(trial.violations for trial in trials))


def _row(title: str, trials: list[Trial]) -> str:
    endings = Counter(trial.ending for trial in trials)
    cells = [len(trials), sum(trial.struck for trial in trials), *(endings[ending] for ending in ENDINGS)]
    return f"| {title} | {' | '.join(map(str, cells))} | {sum(bool(trial.violations) for trial in trials)} |"


if __name__ == "__main__":
    typer.run(main)
