"""From the score files to Markdown tables. Each cell reads: one source / two sources."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.networks.cases import OBJECTS
from benchmarks.networks.entries import ENTRIES
from benchmarks.networks.methods import SHIPPED_TITLES

Row = dict[str, Any]

NODE_FIGURES = {"LE, mm": "location_error_mm", "Dice": "dice", "SNR": "snr_ratio"}
GRID_FIGURES = {
    "LE, mm": "location_error_mm",
    "IoU": "iou",
    "SNR, dB": "snr_db",
    "Field cosine": "field_cosine",
    "Field JS": "field_js",
    "Field RMSE": "field_rmse",
}


def print_tables(work: Path) -> None:
    reference, _ = _read(work, "reference")
    for optics in ("exact", "wrong"):
        print(f"\nReference cases, location error in mm, {optics} optics\n")
        rows = []
        for title, cases in reference.items():
            chosen = [case for case in cases if case["optics"] == optics]
            groups = [*([case for case in chosen if case["body"] == name] for name in OBJECTS), chosen]
            rows.append([title, *(_cell(group, "location_error_mm") for group in groups)])
        _print(["Method", *OBJECTS, "All"], rows)
    _paper_table(work, "GCR-Net's set-up", NODE_FIGURES, lambda name: name == "cylinder")
    _paper_table(work, "3DOL's set-up", GRID_FIGURES, lambda name: name != "cylinder")


def _paper_table(work: Path, heading: str, figures: dict[str, str], wanted: Callable[[str], bool]) -> None:
    results, trainings = _read(work, "paper")
    rows, counts = [], ""
    for title, cases in results.items():
        if chosen := [case for case in cases if wanted(case["body"])]:
            counts = " / ".join(str(sum(case["sources"] == count for case in chosen)) for count in (1, 2))
            rows.append([title, _training(trainings[title]), *(_cell(chosen, key) for key in figures.values())])
    print(f"\n{heading}, {counts} cases\n")
    _print(["Method", "Training", *figures], rows)


def _read(work: Path, kind: str) -> tuple[dict[str, list[Row]], dict[str, list[Row]]]:
    cases: dict[str, list[Row]] = {title: [] for title in (*SHIPPED_TITLES, *(entry.title for entry in ENTRIES))}
    trainings: dict[str, list[Row]] = defaultdict(list)
    for path in sorted((work / "scores").glob(f"{kind}-*.json")):
        for result in json.loads(path.read_text()):
            cases.setdefault(result["title"], []).extend(result["cases"])
            trainings[result["title"]] += [result["training"]] if "training" in result else []
    return {title: rows for title, rows in cases.items() if rows}, trainings


def _training(runs: Sequence[Row]) -> str:
    if not runs:
        return "none"
    seconds, cases = (np.mean([of(run) for run in runs]) for of in (lambda r: 60 * r["minutes"], _cases_shown))
    return f"{seconds:.0f} s, {cases:,.0f} cases{' each' * (runs[0]['bodies'] != runs[-1]['bodies'])}"


def _cases_shown(run: Row) -> int:
    return run["steps"] * run["batch"]


def _cell(cases: Sequence[Row], key: str) -> str:
    groups = ([case[key] for case in cases if case["sources"] == count and key in case] for count in (1, 2))
    digits = {"snr_db": 0, "field_cosine": 3, "field_js": 3, "field_rmse": 3}.get(key, 2)
    return " / ".join(f"{np.mean(values):.{digits}f}" for values in groups if values)


def _print(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
