import time

import pytest

from drivers.clock import RealClock
from drivers.errors import DeviceError, Refused
from drivers.simulated.faults import Fault, FaultKind
from tests.support.rigs import on_bench


@pytest.fixture
def bench():
    with on_bench("tube", "hamamatsu") as bench:
        yield bench


@pytest.fixture
def emulator(bench):
    return bench.factory.emulators["tube"]


def sent(emulator, *names):
    return [command for command in emulator.commands if command[:3] in names]


def test_off_gets_through_to_a_tube_that_swallows_its_first_command(bench, emulator):
    bench.device.on(40, 300)
    emulator.is_freshly_powered = True
    emulator.commands.clear()
    assert not bench.device.off().is_emitting
    assert list(emulator.commands)[:2] == ["", "XOF"]


def test_a_tube_that_was_power_cycled_is_found_again(bench, emulator):
    emulator.is_freshly_powered = True
    assert bench.device.status().state == "ready"


def test_voltage_is_set_before_current_and_only_on_change(bench, emulator):
    for _ in range(2):
        bench.device.on(40, 300)
        bench.device.off()
    assert sent(emulator, "HIV", "CUR") == ["HIV 40", "CUR 300"]


def test_a_current_that_the_tube_lowers_in_silence_is_refused(bench, emulator):
    emulator.max_power_mw = 20_000
    bench.device.on(40, 300)
    with pytest.raises(DeviceError, match="ERR 40 CUR"):
        bench.device.on(100, 300)
    assert not bench.simulation.sources_on()


def test_a_tube_with_its_auto_off_disabled_does_not_emit(bench, emulator):
    bench.simulation.tube.auto_off_s = 0
    for start in (lambda: bench.device.on(40, 300), bench.device.start_warm_up):
        with pytest.raises(Refused, match="auto-off"):
            start()
    assert not sent(emulator, "XON", "WUP")


def test_a_long_auto_off_is_set_back_to_three_seconds(bench):
    bench.simulation.tube.auto_off_s = 60
    bench.device.on(40, 300)
    assert bench.simulation.tube.auto_off_s == 3


@pytest.mark.parametrize("fault", [FaultKind.LATE_REPLY, FaultKind.GARBAGE])
def test_xon_is_sent_once_even_if_its_echo_is_lost(bench, emulator, fault):
    start = bench.simulation.tube.start

    def start_and_lose_the_echo():
        start()
        bench.simulation.faults.schedule(Fault(fault, "tube"))

    bench.simulation.tube.start = start_and_lose_the_echo
    assert bench.device.on(40, 300).is_emitting
    assert bench.simulation.faults.struck
    assert sent(emulator, "XON") == ["XON"]


def test_a_tube_that_takes_xon_for_a_warm_up_is_stopped_at_once(bench):
    bench.simulation.tube.start = bench.simulation.tube.start_warm_up
    with pytest.raises(Refused, match="warm"):
        bench.device.on(40, 300)
    assert not bench.simulation.sources_on()
    assert bench.clock.now_s() < 0.5


def test_the_keep_alive_ends_emission_after_an_abort_that_nobody_acts_on(bench):
    bench.device.on(40, 300)
    bench.clock.abort()
    with bench.clock.shielded():
        bench.clock.sleep(1.1)
    assert not bench.simulation.sources_on()


def test_the_keep_alive_runs_while_the_caller_is_busy_elsewhere():
    with on_bench("tube", "hamamatsu", RealClock(speed=2)) as bench:
        bench.device.on(40, 300)
        time.sleep(2)
        assert bench.truth.tube_emitting


def test_another_model_is_refused():
    with pytest.raises(Refused, match="not a L9421"), on_bench("tube", "hamamatsu", tube={"model": "L9421"}):
        pass
