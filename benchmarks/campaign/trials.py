"""One scan with one fault, and the promises that must hold after it."""

import json
import multiprocessing
import os
import random
import signal
import tempfile
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.campaign.bench import PROTOCOL, StampedWorld, untruths
from benchmarks.campaign.mishaps import at_device_call, at_file_operation, bytes_in, disk_of
from drivers.errors import Aborted, DeviceError
from drivers.simulated.faults import Fault, FaultKind, draw_fault
from omt_station.acquisition.request import ScanRequest
from omt_station.acquisition.resuming import ResumeRequest, resume_scan
from omt_station.acquisition.scanning import ScanListener, run_scan
from omt_station.config.schema import Station
from omt_station.rig.opening import Rig, open_rig
from omt_station.scans.folders import scan_folders
from omt_station.scans.reader import Scan
from omt_station.scans.verification import unconfirmed_sources, verify_scan
from protocols.frames import FrameRecord, Status

KINDS = (*FaultKind, "full_disk", "abort", "sigkill")
FILE_OPERATIONS_PER_FRAME = 5
HANG_S = 60.0
# Twice the cooling time-out, and the scan itself.
LONGEST_SIMULATED_S = 1500.0


@dataclass(frozen=True)
class CleanRun:
    """How much a scan with no fault does, which says where a fault can fall."""

    calls: Counter[str]
    frames: int
    size_bytes: int


@dataclass
class Trial:
    kind: str
    seed: int
    struck: bool = True
    during: str = "start-up"  # the kind of frame that was due when the scan stopped
    ending: str = ""
    violations: list[str] = field(default_factory=list)


class _Witness(ScanListener):
    def __init__(self) -> None:
        self.taken: list[int] = []

    def frame(self, record: FrameRecord, pixels: np.ndarray) -> None:
        self.taken.append(record.index)


def clean_run(station: Station) -> CleanRun:
    with tempfile.TemporaryDirectory() as data, open_rig(station.devices, world=StampedWorld()) as rig:
        scan = Scan(run_scan(rig, station, _request(Path(data))).folder)
        if scan.status != Status.COMPLETED or (wrong := _frame_violations(scan)):
            raise RuntimeError(f"a scan with no fault went wrong: {scan.ending or wrong}")
        return CleanRun(Counter(rig.simulation.faults.calls), len(scan.frames()), bytes_in(Path(data)))


def run_trial(station: Station, clean: CleanRun, seed: int) -> Trial:
    """Seeds go round the kinds of fault. A scan that stopped is then resumed on a mended rig."""
    trial, rng = Trial(str(KINDS[seed % len(KINDS)]), seed), random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        data = Path(name).resolve() / "data"
        (_killed if trial.kind == "sigkill" else _faulty)(trial, station, clean, rng, data)
        for folder in scan_folders(data):
            scan = Scan(folder)
            trial.violations += _frame_violations(scan)
            if scan.status != Status.COMPLETED:
                trial.violations += _resumed(trial, station, scan)
    return trial


def _faulty(trial: Trial, station: Station, clean: CleanRun, rng: random.Random, data: Path) -> None:
    faults: list[Fault] = [draw_fault(rng, clean.calls, FaultKind(trial.kind))] if trial.kind in [*FaultKind] else []
    witness, reported, trial.ending = _Witness(), "", "not started"
    with suppress(DeviceError), open_rig(station.devices, world=StampedWorld(), faults=faults) as rig:
        if trial.kind == "abort":
            at_device_call(rng.randrange(clean.calls.total()), rig, rig.clock.abort)
        with ExitStack() as stack, suppress(Aborted, DeviceError, OSError):
            if trial.kind == "full_disk":
                stack.enter_context(disk_of(rng.randrange(50_000, clean.size_bytes + 60_000), data))
            outcome = run_scan(rig, station, _request(data), witness)
            trial.ending, reported = outcome.ending.status, " ".join(outcome.ending.faults)
            trial.violations += _record_violations(trial, Scan(outcome.folder), witness, outcome.ending.reason)
        trial.struck = bool(rig.simulation.faults.struck) if faults else trial.ending != Status.COMPLETED
        trial.violations += _rig_violations(rig, reported)


def _killed(trial: Trial, station: Station, clean: CleanRun, rng: random.Random, data: Path) -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    in_the_store = rng.random() < 0.5
    moment = rng.randrange(FILE_OPERATIONS_PER_FRAME * clean.frames if in_the_store else clean.calls.total())
    child = context.Process(target=_scan_until_killed, args=(station, data, in_the_store, moment))
    child.start()
    child.join(HANG_S)
    if child.is_alive():
        child.kill()
        trial.violations.append("hung")
    trial.struck, trial.ending = child.exitcode == -signal.SIGKILL, "not started"
    if child.exitcode not in (0, -signal.SIGKILL):
        trial.violations.append(f"the process ended with {child.exitcode}")
    for scan in map(Scan, scan_folders(data)):
        trial.ending = scan.status
        left_on = json.loads((data.parent / "left-on.json").read_bytes()) if trial.struck else []
        warned = " ".join(unconfirmed_sources(scan))
        trial.violations += [f"{on} was on, unrecorded" for on in left_on if on != "white_light" and on not in warned]
        if scan.status not in (Status.INTERRUPTED, Status.COMPLETED):
            trial.violations.append(f"a killed scan reads as {scan.status}")


def _scan_until_killed(station: Station, data: Path, in_the_store: bool, moment: int) -> None:
    with open_rig(station.devices, world=StampedWorld()) as rig:

        def die() -> None:
            (data.parent / "left-on.json").write_text(json.dumps(sorted(rig.simulation.sources_on())))
            os.kill(os.getpid(), signal.SIGKILL)

        if in_the_store:
            at_file_operation(moment, data, die)
        else:
            at_device_call(moment, rig, die)
        run_scan(rig, station, _request(data))


def _resumed(trial: Trial, station: Station, scan: Scan) -> list[str]:
    before = {frame.index: frame.sha256 for frame in scan.frames()}
    with open_rig(station.devices, world=StampedWorld()) as rig:
        ending = resume_scan(rig, station, ResumeRequest(scan.folder, world=StampedWorld())).ending
        violations = _rig_violations(rig, "")
    scan.refresh()
    trial.during = next((frame.kind for frame in scan.frames() if frame.index not in before), "ending")
    if verify_scan(scan).status != Status.COMPLETED:
        violations.append(f"could not be resumed: {ending.reason}")
    if not before.items() <= {frame.index: frame.sha256 for frame in scan.frames()}.items():
        violations.append("resuming replaced a frame")
    return violations + _frame_violations(scan)


def _rig_violations(rig: Rig, reported: str) -> list[str]:
    simulation = rig.simulation
    violations = [f"{source} left on, unreported" for source in simulation.sources_on() if source not in reported]
    violations += [
        f"{axis} left moving, unreported"
        for axis, stage in simulation.stages.items()
        if stage.is_moving and f"{axis} did not" not in reported
    ]
    return violations + simulation.sensor_harm + ["hung"] * (rig.clock.now_s() > LONGEST_SIMULATED_S)


def _record_violations(trial: Trial, scan: Scan, witness: _Witness, reason: str) -> list[str]:
    promises = {
        f"the scan ended {trial.ending} but reads as {scan.status}": scan.status == trial.ending,
        reason: "unexpected" not in reason,
        "a frame was taken but not stored": trial.kind == "full_disk" or len(witness.taken) == len(scan.frames()),
        "an abort was called a failure": trial.kind != "abort" or trial.ending != Status.FAILED,
    }
    return [broken for broken, is_kept in promises.items() if not is_kept]


def _frame_violations(scan: Scan) -> list[str]:
    found = verify_scan(scan)
    wrong = [untruth for frame in found.intact.values() for untruth in untruths(frame, scan.pixels(frame))]
    return found.problems + wrong + [f"journal line {line} is damaged" for line in scan.journal.damaged_lines]


def _request(data: Path) -> ScanRequest:
    return ScanRequest(PROTOCOL, "campaign", data, world=StampedWorld())
