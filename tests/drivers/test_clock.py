import signal
import threading
import time

import pytest

from drivers.clock import InstantClock, RealClock
from drivers.errors import Aborted, DeviceTimeout, DoorOpen


@pytest.fixture(params=[InstantClock, lambda: RealClock(speed=200)], ids=["instant", "paced"])
def clock(request):
    return request.param()


def test_a_wait_has_a_deadline(clock):
    with pytest.raises(DeviceTimeout, match="camera: did not cool within 2 s"):
        clock.wait_for(lambda: False, 2, device="camera", goal="cool")
    assert clock.now_s() >= 2


def test_an_abort_lasts_until_the_clock_is_rearmed_and_keeps_its_first_cause(clock):
    clock.interrupt(DoorOpen())
    clock.abort()
    for wait in (lambda: clock.sleep(0), lambda: clock.wait_for(lambda: True, 1, device="", goal="")):
        with pytest.raises(DoorOpen):
            wait()
    with clock.shielded():
        clock.sleep(1)
    clock.rearm()
    clock.sleep(1)
    assert clock.now_s() >= 2


def test_timers_fire_in_order_during_a_wait_until_cancelled():
    clock, fired = InstantClock(), []
    cancel = clock.every(2, lambda: fired.append(("slow", clock.now_s())))
    clock.every(1.5, lambda: fired.append(("fast", clock.now_s())))
    clock.sleep(3.5)
    cancel()
    clock.sleep(1)
    assert fired == [("fast", 1.5), ("slow", 2), ("fast", 3), ("fast", 4.5)]


def test_a_paced_clock_really_waits():
    started_s = time.monotonic()
    RealClock(speed=100).sleep(10)
    assert time.monotonic() - started_s >= 0.1


def test_a_signal_handler_can_abort_the_thread_that_it_interrupts():
    clock = RealClock()
    previous = signal.signal(signal.SIGUSR1, lambda *_: clock.abort("signalled"))
    threading.Timer(0.05, signal.raise_signal, [signal.SIGUSR1]).start()
    try:
        with pytest.raises(Aborted, match="signalled"):
            clock.sleep(3600)
    finally:
        signal.signal(signal.SIGUSR1, previous)
