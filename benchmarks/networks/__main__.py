"""Make the networks' table. Every step is kept in the work folder, and running again does only what is missing."""

import argparse
import multiprocessing
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.networks import scoring
from benchmarks.networks.cases import OBJECTS, copy_reference, simulate_paper_cases
from benchmarks.networks.entries import ENTRIES, dataset_for, train_entry
from benchmarks.networks.tables import print_tables
from recon.training.shards import make_shard

PARTS = ("reference", "cases", "untuned", "papers")


def run_all(pool: ProcessPoolExecutor, what: str, jobs: Sequence[Callable[[], object]]) -> None:
    """A job that fails leaves a gap in the table, and the rest go on."""
    print(f"{what}: {len(jobs)} jobs", file=sys.stderr, flush=True)
    for job, future in [(job, pool.submit(job)) for job in jobs]:
        if error := future.exception():
            print(f"Failed: {error!r} in {job}", file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.networks", description=__doc__)
    parser.add_argument("work", type=Path, help="folder for cases, datasets, models and scores")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="none only prints what is scored")
    parser.add_argument("--only", nargs="+", default=[""], help="train only entries whose titles hold one of these")
    parser.add_argument("--minutes", type=float, default=15, help="for each baseline, paper design and ablation")
    parser.add_argument("--tuning-minutes", type=float, default=2.5, help="for fine-tuning each shipped model")
    parser.add_argument("--light", choices=["mcx", "monte-carlo"], default="mcx", help="what simulates test sources")
    parser.add_argument("--photons", type=int, default=40_000, help="for each test source")
    parser.add_argument("--packets", type=int, default=40_000, help="for each training source")
    parser.add_argument("--shards", type=int, default=48, help="of 32 training sources, for each object")
    parser.add_argument("--workers", type=int, default=1, help="processes that simulate and score")
    parser.add_argument("--together", type=int, default=1, help="trainings that run at once")
    options = parser.parse_args()
    work, spawn = options.work.resolve(), multiprocessing.get_context("spawn")
    copy_reference(work)
    with ProcessPoolExecutor(options.workers, spawn) as pool:
        if "reference" in options.parts:
            run_all(pool, "Scoring the reference cases", [partial(scoring.score_reference, work, n) for n in OBJECTS])
        if "cases" in options.parts:
            run_all(
                pool,
                "Simulating tests",
                [partial(simulate_paper_cases, work, n, options.light, options.photons) for n in OBJECTS],
            )
        if "untuned" in options.parts:
            run_all(pool, "Scoring with no tuning", [partial(scoring.score_untuned, work, n) for n in OBJECTS])
        if "papers" in options.parts:
            train_and_score(work, pool, options)
    print_tables(work)


def train_and_score(work: Path, pool: ProcessPoolExecutor, options: argparse.Namespace) -> None:
    entries = [entry for entry in ENTRIES if any(word in entry.title for word in options.only)]
    datasets = {
        entry: [dataset_for(work, name, entry.design, options.shards, options.packets) for name in entry.bodies]
        for entry in entries
    }
    missing = {(d.folder, number) for needed in datasets.values() for d in needed for number in d.missing()}
    run_all(pool, "Simulating training data", [partial(make_shard, *shard) for shard in sorted(missing)])
    trainings = [
        partial(train_entry, work, entry, datasets[entry], options.tuning_minutes if entry.start else options.minutes)
        for entry in entries
    ]
    with ProcessPoolExecutor(options.together, multiprocessing.get_context("spawn")) as trainers:
        run_all(trainers, "Training", trainings)
    jobs = [partial(scoring.score_entry, work, entry, name) for entry in entries for name in entry.bodies]
    run_all(pool, "Scoring on the papers' set-ups", jobs)


if __name__ == "__main__":
    main()
