"""A serial port that opens when it is needed, and again after its adapter has been plugged back in."""

import errno
import fcntl
import select
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from drivers.errors import LinkError

ADVICE = {
    errno.ENOENT: "plug it in, or correct its port in station.yaml (see `ls -l /dev/serial/by-path`)",
    errno.EACCES: "add this user to the group that owns the port, usually dialout",
    errno.EBUSY: "close the program that has it open",
}


class SerialPort:
    """8N1, no flow control. Nothing may hang on RTS or DTR, which opening a port toggles."""

    def __init__(self, device: str, path: str, baud: int, timeout_s: float) -> None:
        self.device = device
        self.path = path
        self.timeout_s = timeout_s
        self._baud = baud
        self._serial: serial.Serial | None = None
        self._opening = threading.Lock()
        self._turn = threading.RLock()

    def open(self) -> serial.Serial:
        with self._opening:
            if self._serial is None:
                try:
                    self._serial = serial.Serial(self.path, self._baud, timeout=0, write_timeout=self.timeout_s)
                except (OSError, termios.error) as error:
                    advice = ADVICE.get(getattr(error, "errno", 0), "check that it is a serial port")
                    raise LinkError(self.device, f"cannot open {self.path}; {advice}") from error
            return self._serial

    @contextmanager
    def turn(self, patience_s: float) -> Iterator[None]:
        """Have the port alone, among threads and among processes, for `omt safe-off` opens it beside its owner.

        When patience runs out the port is used anyway: whoever has it may be hung, with a source on.
        """
        deadline_s = time.monotonic() + patience_s
        has_turn = self._turn.acquire(timeout=patience_s)
        try:
            with self._in_use() as port:
                while has_turn and not _try_lock(port) and time.monotonic() < deadline_s:
                    time.sleep(0.002)
            try:
                yield
            finally:
                if has_turn:
                    with suppress(OSError):
                        fcntl.flock(port, fcntl.LOCK_UN)
        finally:
            if has_turn:
                self._turn.release()

    def write(self, data: bytes) -> None:
        with self._in_use() as port:
            port.write(data)

    def read(self, timeout_s: float) -> bytes:
        """Whatever has arrived, as soon as anything has."""
        with self._in_use() as port:
            is_ready = select.select([port], [], [], max(timeout_s, 0))[0]
            return port.read(4096) if is_ready else b""

    def close(self) -> None:
        with self._opening:
            port, self._serial = self._serial, None
        if port is not None:
            with suppress(OSError):
                port.close()

    @contextmanager
    def _in_use(self) -> Iterator[serial.Serial]:
        port = self.open()
        try:
            yield port
        except (OSError, termios.error) as error:
            self.close()
            raise LinkError(self.device, f"lost {self.path}; check the cable") from error


def _try_lock(port: serial.Serial) -> bool:
    try:
        fcntl.flock(port, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
