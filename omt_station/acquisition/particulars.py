"""What an operator types about one animal: injection, isotope, phantom material and emitter."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path

from pydantic import ValidationError

from omt_station.scans.description import Session
from protocols.errors import InputError
from protocols.schema import Protocol
from protocols.spectrum import read_spectrum

# A kinetic scan may start just before its injection.
LATEST_INJECTION = timedelta(hours=1)


def make_session(injected: str | None = None, anaesthetic: str = "", operator: str = "", notes: str = "") -> Session:
    injection_time = parse_injection_time(injected, datetime.now().astimezone()) if injected else None
    try:
        return Session(injection_time=injection_time, anaesthetic=anaesthetic, operator=operator, notes=notes)
    except ValidationError as error:
        raise InputError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None


def parse_injection_time(text: str, now: datetime) -> datetime:
    """A time of day is today's, or last night's just after midnight. A date must be ISO, which has one reading."""
    moment = None
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text := text.strip()):
            moment = datetime.combine(now.date(), time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", text)), now.tzinfo)
            moment -= timedelta(days=moment - now > timedelta(hours=18))
        elif ":" in text:
            moment = datetime.fromisoformat(text).astimezone()
    if moment is None:
        raise InputError(f"injection time: write it as 14:05 or {now:%Y-%m-%d} 14:05, not `{text[:60]}`")
    if moment - now > LATEST_INJECTION:
        raise InputError(f"injection time: {moment:%Y-%m-%d %H:%M} is in the future; it is {now:%H:%M} now")
    return moment


def with_particulars(
    protocol: Protocol, isotope: str | None = None, material: str | None = None, spectrum: Path | None = None
) -> Protocol:
    """The protocol with these in place of its own."""
    given = {"isotope": isotope, "material": material, "spectrum": read_spectrum(spectrum) if spectrum else None}
    return protocol.model_copy(update={key: value for key, value in given.items() if value})
