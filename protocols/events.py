"""What happens during a scan, besides its frames."""

from typing import Literal

from pydantic import Field

from protocols.documents import Document
from protocols.frames import Status


class Began(Document):
    event: Literal["began"] = "began"
    time_s: float
    resumed: bool = False


class Emission(Document):
    """`on` is recorded before the source is switched, and off once it is off, so the record errs on the long side."""

    event: Literal["emission"] = "emission"
    time_s: float
    source: Literal["xray", "laser"]
    on: bool
    voltage_kv: float | None = None
    current_ua: float | None = None
    laser_mw: float | None = None


class Note(Document):
    event: Literal["note"] = "note"
    time_s: float
    text: str


class Ended(Document):
    event: Literal["ended"] = "ended"
    time_s: float
    status: Status
    reason: str = ""
    made_safe: dict[str, object] = Field(default_factory=dict)  # for each device, how far "off" is known
    faults: tuple[str, ...] = ()  # a source that may still be on


Event = Began | Emission | Note | Ended
