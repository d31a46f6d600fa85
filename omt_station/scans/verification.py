"""Checks every frame of a scan against its checksum."""

import io
from dataclasses import dataclass

import tifffile

from omt_station.scans.journal import Frame
from omt_station.scans.reader import DamagedFrame, Scan
from omt_station.scans.writer import SIMULATED_PREFIX
from protocols.events import Emission
from protocols.frames import FrameRecord, Status


@dataclass(frozen=True)
class Verification:
    status: Status  # a completed scan that has since lost a frame is failed
    intact: dict[int, Frame]
    problems: list[str]  # damage; frames that were never taken are not


def unconfirmed_sources(scan: Scan) -> list[str]:
    """What may have been left on: as the scan's ending says or, if its process died, as its last emissions do."""
    if scan.status != Status.INTERRUPTED:
        return list(scan.ending.faults) if scan.ending else []
    is_on = {entry.source: entry.on for entry in scan.entries if isinstance(entry, Emission)}
    devices = [{"xray": "tube"}.get(source, source) for source, on in is_on.items() if on]
    return [
        f"{device} was on when the scan was cut off; run `omt safe-off` unless that has been done" for device in devices
    ]


def verify_scan(scan: Scan) -> Verification:
    intact, problems = {}, []
    for frame in scan.frames():
        try:
            _check_record(scan, frame)
            intact[frame.index] = frame
        except DamagedFrame as damage:
            problems.append(str(damage))
    expected = scan.description.expected_frames
    is_whole = intact.keys() == set(range(expected))
    if not is_whole:
        problems += [f"{scan.journal.path}, line {line}: damaged" for line in scan.journal.damaged_lines]
    if scan.status != Status.COMPLETED or is_whole:
        return Verification(scan.status, intact, problems)
    return Verification(Status.FAILED, intact, problems or [f"{scan.journal.path}: frames are missing from it"])


def _check_record(scan: Scan, frame: Frame) -> None:
    """Each file holds a copy of its record under its checksum, so a changed angle in the journal shows too."""
    with tifffile.TiffFile(io.BytesIO(scan.checked_bytes(frame))) as tiff:
        own = FrameRecord.model_validate_json(tiff.pages.first.description.removeprefix(SIMULATED_PREFIX))
    if different := [name for name, value in own if getattr(frame, name) != value]:
        raise DamagedFrame(f"{scan.folder / frame.file}: its {different[0]} differs from that in the journal")
