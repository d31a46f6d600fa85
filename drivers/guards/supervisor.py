"""What the guards of one rig share: what is switched on, and a watch on the door while anything is."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from drivers.errors import DeviceError, DoorOpen, PositionError, Refused
from drivers.interfaces import CameraSettings, Devices
from drivers.safety import switch_off
from drivers.settings import DevicesConfig, Filter

DOOR_POLL_S = 0.2
PROBE_EXPOSURE_S = 0.05


class Supervisor:
    def __init__(self, raw: Devices, config: DevicesConfig, check_for_stop: Callable[[], None]) -> None:
        self.raw = raw
        self.config = config
        self.switched_on: set[str] = set()
        self.needs_closed_door: set[str] = set()
        self.expected_slot: int | None = None
        self.is_slot_lost = False
        # Held by an exposure at high gain, and by whatever could let light reach the sensor.
        self.light_path = threading.Lock()
        self.camera_in_use = threading.RLock()
        # A relay keeps its state through a crash, so a real one is in doubt from the start.
        self.unseen_relays = {name for name in ("white_light", "laser") if config.drivers().get(name) == "relay"}
        self._seen_relays: set[str] = set()
        self._check_for_stop = check_for_stop
        self.stop_watching = raw.clock.every(DOOR_POLL_S, self._watch_door)

    def check_not_stopped(self) -> None:
        self._check_for_stop()
        self.raw.clock.check()

    def check_door(self) -> None:
        if not self.raw.door.is_closed():
            raise DoorOpen

    @contextmanager
    def switching_on(self, source: str, off: Callable[[], object], *, needs_door: bool) -> Iterator[None]:
        """A source whose start fails, or crosses a stop from another thread, is switched off again."""
        self.check_not_stopped()
        if needs_door:
            self.check_door()
            self.needs_closed_door.add(source)
        try:
            yield
            self.switched_on.add(source)
            self.check_not_stopped()
        except BaseException:
            with suppress(DeviceError):
                off()
            raise

    def note_off(self, source: str) -> None:
        self.switched_on.discard(source)
        self.needs_closed_door.discard(source)

    def doubt_relay(self, source: str) -> None:
        self.unseen_relays.add(source)
        self._seen_relays.discard(source)

    @contextmanager
    def changing_the_light(self, device: str) -> Iterator[None]:
        if not self.light_path.acquire(blocking=False):
            raise Refused(device, "must wait: the camera is exposing at high EM gain, or the light is being changed")
        try:
            yield
        finally:
            self.light_path.release()

    def filter_in_place(self) -> Filter:
        slot = self.raw.filter_wheel.slot()
        if self.is_slot_lost or self.expected_slot not in (None, slot):
            raise PositionError("filter_wheel", f"reports slot {slot}, but was last sent to {self.expected_slot}")
        return self.config.filter_wheel.in_slot(slot)

    def seen_dark(self) -> dict[str, bool]:
        """Look for light from relays that were commanded off. Nothing is moved, so a filter may hide the laser."""
        verdicts = dict.fromkeys(self._seen_relays, True)
        if not self.unseen_relays - self.switched_on or not self.camera_in_use.acquire(timeout=1):
            return verdicts
        try:
            visible = self._visible(self.unseen_relays)
            if not visible or self._visible(self.switched_on - {"tube"}):
                return verdicts
            if not self.config.camera.has_shutter or not self.raw.door.is_closed():
                return verdicts
            # The dark comes first, which gives a relay time to open and a lamp time to fade.
            bias_counts = self._probe(is_open=False)
            is_dark = self._probe(is_open=True) - bias_counts < self.config.camera.dark_limit_counts
        finally:
            self.camera_in_use.release()
        if is_dark:
            self.unseen_relays -= visible
            self._seen_relays |= visible
        return verdicts | dict.fromkeys(visible, is_dark)

    def _visible(self, sources: set[str]) -> set[str]:
        if "laser" in sources and self.filter_in_place().blocks(self.config.laser.wavelength_nm):
            return sources - {"laser"}
        return set(sources)

    def _probe(self, *, is_open: bool) -> float:
        binning = min(self.config.camera.binnings, key=lambda offered: abs(offered - 4))
        frame = self.raw.camera.expose(CameraSettings(PROBE_EXPOSURE_S, binning, shutter_open=is_open))
        if not frame.pixels.any():
            raise DeviceError("camera", "gave a blank frame while checking that the chamber is dark")
        return float(frame.pixels.mean())

    def _watch_door(self) -> None:
        if not self.needs_closed_door:
            return
        try:
            self.check_door()
        except DeviceError as error:
            self.raw.clock.interrupt(error)
            self.needs_closed_door.clear()
            switch_off(self.raw)
