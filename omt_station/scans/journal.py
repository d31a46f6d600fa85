"""The append-only journal of a scan: one JSON line for each durable frame and each event."""

import fcntl
import os
import time
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from protocols.errors import InputError
from protocols.events import Began, Emission, Ended, Note
from protocols.frames import FrameRecord

JOURNAL_FILE = "journal.jsonl"
# A reader holds the lock for microseconds, to see whether the scan is running.
LOCK_ATTEMPTS = 20
LOCK_RETRY_S = 0.01
# Ends a line that a kill or a full disk cut short, so that readers can tell it from later damage.
CUT_SHORT = b" <cut short>"


class Frame(FrameRecord):
    event: Literal["frame"] = "frame"
    file: str = Field(pattern=r"^frames/[\w-]+\.tif$")
    sha256: str


Entry = Frame | Began | Emission | Note | Ended
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="event")])


class JournalReader:
    """Reads what has been added since it last read. A line counts once its newline is there."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL_FILE
        self.damaged_lines: list[int] = []
        self._offset = 0
        self._lines = 0

    def read_new(self) -> list[Entry]:
        if not self.path.is_file():
            raise InputError(f"{self.path}: missing, so the scan's frames have no angles or settings")
        with self.path.open("rb") as file:
            file.seek(self._offset)
            lines = file.read().split(b"\n")[:-1]
        entries = []
        for line in lines:
            self._offset += len(line) + 1
            self._lines += 1
            try:
                entries.append(_ENTRY.validate_json(line))
            except ValidationError:
                if not line.endswith(CUT_SHORT):
                    self.damaged_lines.append(self._lines)
        return entries

    def has_writer(self) -> bool:
        """The kernel drops the writer's lock when its process dies, however it dies."""
        try:
            with self.path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False


class JournalWriter:
    def __init__(self, folder: Path) -> None:
        self._file = (folder / JOURNAL_FILE).open("a+b", buffering=0)
        for _ in range(LOCK_ATTEMPTS):
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                time.sleep(LOCK_RETRY_S)
        self._file.close()
        raise InputError(f"{folder}: this scan is running now, in another process")

    def append(self, entry: Entry) -> None:
        line = entry.model_dump_json(exclude_none=True).encode() + b"\n"
        if self._ends_within_a_line():
            line = CUT_SHORT + b"\n" + line
        while line:
            line = line[self._file.write(line) :]
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _ends_within_a_line(self) -> bool:
        size = os.fstat(self._file.fileno()).st_size
        return size > 0 and os.pread(self._file.fileno(), 1, size - 1) != b"\n"
