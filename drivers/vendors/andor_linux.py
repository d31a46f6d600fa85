"""Loads Andor's SDK2 into pylablib on Linux, which pylablib does not do by itself."""

import ctypes
import tempfile
from collections import namedtuple
from pathlib import Path
from typing import Any

import pylablib
from pylablib.devices.Andor import AndorSDK2, atmcd32d_defs, atmcd32d_lib

from drivers.errors import LinkError

CAPABILITY_FIELDS = [name for name, *_ in atmcd32d_defs.AndorCapabilities._fields_]
Capabilities = namedtuple("Capabilities", CAPABILITY_FIELDS)  # type: ignore[misc]


def load_sdk(library: Path) -> None:
    if not library.is_file():
        raise LinkError("camera", f"{library} does not exist; install Andor's SDK2, or correct camera.library")
    # The error text of pylablib says to set this to True, wrongly.
    pylablib.par["devices/only_windows_dlls"] = False
    # It takes any path that does not end in .dll for a folder, and looks there for the Windows name.
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "atmcd64d.dll").symlink_to(library.resolve())
        pylablib.par["devices/dlls/andor_sdk2"] = folder
        try:
            AndorSDK2.libctl.preinit()
        except OSError as error:
            raise LinkError("camera", f"cannot load {library}; `ldd {library}` shows what it lacks") from error
    sdk = AndorSDK2.lib
    sdk.GetCapabilities = lambda: _read_capabilities(sdk.lib)


def _read_capabilities(library: Any) -> Capabilities:
    """pylablib takes each field for 8 bytes on 64-bit Linux, where Andor's are 4, and so finds no cooler or shutter."""
    record = (ctypes.c_uint32 * len(CAPABILITY_FIELDS))()
    record[0] = ctypes.sizeof(record)
    # Indexing gives a fresh function, without the argument types that pylablib has declared.
    code = library["GetCapabilities"](ctypes.byref(record))
    if code != atmcd32d_defs.DRV_STATUS.DRV_SUCCESS:
        raise atmcd32d_lib.AndorSDK2LibError("GetCapabilities", code)
    return Capabilities(*record)
