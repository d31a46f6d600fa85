"""Which station file is in force."""

import os
from pathlib import Path

from omt_station.config.schema import Station
from protocols.documents import Source
from protocols.errors import InputError

ENVIRONMENT_VARIABLE = "OMT_STATION"
INSTALLED_FILE = Path("/etc/omt-station/station.yaml")
LOCAL_FILE = Path("station.yaml")
BUILT_IN_FILE = Path(__file__).with_name("station.yaml")


def find_station_file(given: Path | None = None) -> Path | None:
    """None stands for the built-in station. A file that was named but is missing is never replaced by another."""
    if given:
        return given.absolute()
    if named := os.environ.get(ENVIRONMENT_VARIABLE):
        if not Path(named).is_file():
            raise InputError(f"{named}: no such file, though {ENVIRONMENT_VARIABLE} names it")
        return Path(named).absolute()
    return next((path.absolute() for path in (INSTALLED_FILE, LOCAL_FILE) if os.path.lexists(path)), None)


def load_station(given: Path | None = None) -> Station:
    file = find_station_file(given)
    return Source.read(file or BUILT_IN_FILE).validate(Station, context={"file": file})


def describe_station(station: Station) -> str:
    return f"Station: {station.name} ({station.file or 'built in'})" + (", SIMULATED" if station.is_simulated else "")
