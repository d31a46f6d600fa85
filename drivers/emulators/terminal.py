"""A device on a pseudo-terminal, with the faults of a serial link."""

import os
import select
import threading
import time
import tty
from abc import ABC, abstractmethod
from collections import deque
from contextlib import suppress
from pathlib import Path

from drivers.simulated.faults import FaultKind
from drivers.simulated.simulation import Simulation

GARBAGE = b"\xfe\x00#7\x9c~"
LATENESS = 1.5  # times the driver's time-out


class SerialEmulator(ABC):
    """`path` is a link to the terminal that goes when the device is unplugged, as one in /dev/serial does."""

    end_of_line = b"\r"

    def __init__(self, device: str, simulation: Simulation, path: Path, reply_timeout_s: float) -> None:
        self.path = path
        self.commands: deque[str] = deque(maxlen=10_000)
        self._device = device
        self._simulation = simulation
        self._lateness_s = LATENESS * reply_timeout_s
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        path.symlink_to(os.ttyname(self._slave))
        self._lock = threading.RLock()
        self._received = self._outgoing = b""
        self._silent_until_s = 0.0
        self._is_plugged_in = True
        self._thread = threading.Thread(target=self._serve, name=f"emulated {device}", daemon=True)

    def start(self) -> None:
        self._simulation.pending_commands.append(self.pump)
        self._thread.start()

    def unplug(self) -> None:
        with self._lock:
            self._is_plugged_in = False
            self.path.unlink(missing_ok=True)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def pump(self) -> None:
        """Carry out what has been sent. Time with no waiting would otherwise run ahead of the serving thread."""
        with self._lock:
            if self._is_plugged_in:
                with suppress(BlockingIOError):
                    self._received += os.read(self._master, 4096)
            while self._is_plugged_in and (command := self._next_command()) is not None:
                self._carry_out(command)
            if self._is_plugged_in:
                self._speak_unprompted()
                self._flush()

    @abstractmethod
    def _answer(self, command: str) -> str | None:
        """The reply without its line ending, or None for no reply."""

    def _speak_unprompted(self) -> None:
        return

    def _addressee(self, command: str) -> str:
        return self._device

    def _next_command(self) -> str | None:
        if self.end_of_line not in self._received:
            return None
        line, self._received = self._received.split(self.end_of_line, 1)
        return line.decode("latin-1")

    def _carry_out(self, command: str) -> None:
        device = self._addressee(command)
        self._simulation.faults.count_call(device)
        if self._simulation.faults.strikes(FaultKind.UNPLUGGED, device):
            self._is_plugged_in = False
            self.path.unlink()
            return
        self.commands.append(command)
        if (reply := self._answer(command)) is not None:
            self._say(reply, device)

    def _say(self, reply: str, device: str) -> None:
        """A late reply holds back those after it, for a device answers in order."""
        faults = self._simulation.faults
        if faults.strikes(FaultKind.LATE_REPLY, device):
            self._silent_until_s = time.monotonic() + self._lateness_s
        self._outgoing += (GARBAGE if faults.strikes(FaultKind.GARBAGE, device) else reply.encode()) + self.end_of_line

    def _flush(self) -> None:
        if self._outgoing and time.monotonic() >= self._silent_until_s:
            with suppress(BlockingIOError):
                os.write(self._master, self._outgoing)
            self._outgoing = b""

    def _serve(self) -> None:
        while self._is_plugged_in:
            select.select([self._master], [], [], 0.01)
            self.pump()
        with self._lock:
            os.close(self._master)
            os.close(self._slave)
