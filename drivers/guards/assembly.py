"""Puts the guards round a rig's devices."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from drivers.guards.imaging import GuardedCamera, GuardedPanel, GuardedWheel
from drivers.guards.sources import GuardedLaser, GuardedTube, GuardedWhiteLight
from drivers.guards.supervisor import Supervisor
from drivers.interfaces import Devices
from drivers.settings import DevicesConfig


@contextmanager
def guarded(raw: Devices, config: DevicesConfig, check_for_stop: Callable[[], None]) -> Iterator[Devices]:
    """`check_for_stop` aborts the clock if a stop was asked for elsewhere; it runs before any source comes on."""
    supervisor = Supervisor(raw, config, check_for_stop)
    try:
        yield replace(
            raw,
            camera=GuardedCamera(supervisor),
            filter_wheel=GuardedWheel(supervisor),
            white_light=GuardedWhiteLight(supervisor),
            laser=GuardedLaser(supervisor),
            tube=GuardedTube(supervisor),
            panel=GuardedPanel(supervisor),
            seen_dark=supervisor.seen_dark,
        )
    finally:
        supervisor.stop_watching()
