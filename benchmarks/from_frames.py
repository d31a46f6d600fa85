"""Location error from camera frames, through `omt run` and `omt recon`.

python -m benchmarks.from_frames [cases] [mice] [low-dose] [drift]
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.reference import reference_data
from benchmarks.scanning import Score, omt, scan_and_reconstruct, score, station_options, summary

UNLABELLED_TARGET_MM = {"torso": 0.9, "head": 0.5}
LABELLED_TARGET_MM = 0.7
SUBJECTS = ("demo", "m1", "m2", "m3", "m4")
LUMINESCENCE_MIN = 3.0  # of `blt`, from the first view to its repeat


def cases(folder: Path) -> None:
    for body, target_mm in UNLABELLED_TARGET_MM.items():
        source = reference_data() / "mcx" / body
        automatic, labelled, scan = [], [], None
        for case in sorted(source.glob("*_0?")):
            options = ["--subject", case.name, "--sim-case", case, *station_options(folder)]
            result = scan_and_reconstruct("blt", *options, stages_of=scan)
            scan = Path(result["scan"])
            automatic.append(score(result))
            labelled.append(score(omt("recon", scan, "--labels", source / "labels.nii.gz")))
            print(f"  {body}/{case.name}: CT only {automatic[-1]}; with labels {labelled[-1]}", flush=True)
        print(summary(f"{body}, CT only", automatic, target_mm))
        print(summary(f"{body}, with labels", labelled, LABELLED_TARGET_MM))


def _mice(folder: Path, protocol: str) -> list[Score]:
    scores = []
    for subject in SUBJECTS:
        result = scan_and_reconstruct(protocol, "--subject", subject, *station_options(folder))
        scores.append(score(result))
        print(f"  {protocol}, {subject}: {scores[-1]}", flush=True)
        shutil.rmtree(result["scan"])
    return scores


def mice(folder: Path) -> None:
    print(summary("procedural mice, blt", _mice(folder, "blt"), 1.0))


def low_dose(folder: Path) -> None:
    print(summary("procedural mice, blt-low-dose", _mice(folder, "blt-low-dose")))


def drift(folder: Path) -> None:
    """A scan with drift also has other noise, so a steady one with other noise is the control."""
    changes: dict[str, dict[str, float]] = {
        "other noise": {"noise_seed": 1},
        "-30 %": {"drift_percent_per_min": -30 / LUMINESCENCE_MIN},
        "+30 %": {"drift_percent_per_min": 30 / LUMINESCENCE_MIN},
    }
    for subject in SUBJECTS[:3]:
        scan = "blt-low-dose", "--subject", subject
        steady = scan_and_reconstruct(*scan, *station_options(folder))["sources"][0]
        for name, simulation in changes.items():
            result = scan_and_reconstruct(*scan, *station_options(folder, **simulation))
            found = result["sources"][0]
            moved_mm = np.linalg.norm(np.subtract(found["centre_mm"], steady["centre_mm"]))
            print(
                f"{subject}, {name}: drift measured {result['details']['drift_percent']:+.1f} %, the source moves "
                f"{moved_mm:.2f} mm (target 0.1), power × {found['power'] / steady['power']:.2f}",
                flush=True,
            )


PARTS: dict[str, Callable[[Path], None]] = {
    "cases": cases,
    "mice": mice,
    "low-dose": low_dose,
    "drift": drift,
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or list(PARTS)
    if set(chosen) - set(PARTS):
        sys.exit(__doc__)
    for name in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch))
