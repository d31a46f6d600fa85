"""A small simulated station with short protocols, and `omt serve` as a process of its own."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil
import yaml

import omt_station

OMT = (sys.executable, "-m", "omt_station")
SOURCE_MM = (5.0, -3.0, 2.0)
LIGHT = {"take": "luminescence", "filters_nm": [680], "exposure_s": 20}
DARKS = {"take": "darks", "count": 1}
CT = {"take": "ct", "views": 60, "darks": 2}
PROTOCOLS = {
    "short-planar": {"modality": "planar", "sequence": [LIGHT, DARKS]},
    "short-ct": {"modality": "ct", "sequence": [CT]},
    "short-blt": {"modality": "blt", "camera": {"binning": 2}, "sequence": [CT, LIGHT | {"views": 4}, DARKS]},
    # Two minutes with the tube on, to be stopped.
    "long-ct": {"modality": "ct", "sequence": [CT | {"views": 360, "exposure_s": 0.1, "darks": 1}]},
}
# The real driver on its emulator, which cuts the beam after 3 s without a command.
EMULATED_TUBE = {
    "emulated": True,
    "tube": {"driver": "hamamatsu", "port": "tube"},
    "door": {"driver": "tube_interlock"},
}

Found = TypeVar("Found")


def write_station(folder: Path, devices: Mapping[str, Any] | None = None) -> Path:
    station = {
        "name": "small",
        "data": "data",
        "devices": {"camera": {"rows": 256, "columns": 256}, "panel": {"rows": 384, "columns": 384}, **(devices or {})},
        "geometry": {"camera": {"pixel_um": 39}, "ct": {"pixel_um": 200}},
        "simulation": {"detail": "coarse", "body": "cube", "sources": [{"centre_mm": list(SOURCE_MM), "power": 1e7}]},
    }
    (folder / "lab-protocols").mkdir(parents=True, exist_ok=True)
    for name, protocol in PROTOCOLS.items():
        (folder / "lab-protocols" / f"{name}.yaml").write_text(yaml.safe_dump(protocol), encoding="utf-8")
    (folder / "station.yaml").write_text(yaml.safe_dump(station), encoding="utf-8")
    return folder / "station.yaml"


def eventually(look: Callable[[], Found | None], timeout_s: float = 90.0) -> Found:
    """The first answer that is true."""
    deadline_s = time.monotonic() + timeout_s
    while not (found := look()):
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"nothing came of it within {timeout_s:g} s")
        time.sleep(0.02)
    return found


class ServiceProcess:
    """Its log goes to service.log beside the station file."""

    def __init__(
        self, station: Path, *options: object, environment: Mapping[str, str] | None = None, omt: Sequence[str] = OMT
    ) -> None:
        self.log = station.with_name("service.log")
        command = [*omt, "serve", "--station", str(station), "--port", "0", *map(str, options)]
        with self.log.open("ab") as log:
            variables = {**os.environ, **(environment or {})}
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=variables)
        assert self.process.stdout
        self.address = self.process.stdout.readline().strip()
        if not self.address:
            self.process.communicate()
            raise RuntimeError(f"omt serve did not start:\n{self.log.read_text(encoding='utf-8')}")
        self.client = omt_station.connect(self.address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def workers(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children()

    def kill(self) -> None:
        self.client.close()
        with self.process:
            self.process.kill()
