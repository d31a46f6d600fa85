import pytest

from drivers.errors import DeviceError, DoorOpen, LinkError, Refused, SourceFault
from drivers.interfaces import TubeState
from drivers.simulated.faults import FaultKind
from tests.support.rigs import on_bench


@pytest.fixture(params=["simulated", "hamamatsu"])
def bench(request):
    with on_bench("tube", request.param) as bench:
        yield bench


def test_on_returns_at_full_output_and_off_is_read_back(bench):
    status = bench.device.on(40, 300)
    assert (status.state, status.voltage_kv, status.current_ua) == (TubeState.EMITTING, 40, 300)
    assert (bench.truth.tube_kv, bench.truth.tube_ua) == (40, 300)
    assert bench.device.off().state == TubeState.READY
    assert not bench.simulation.sources_on()


def test_on_and_off_may_be_repeated(bench):
    bench.device.off()
    bench.device.on(40, 300)
    bench.device.on(40, 300)
    assert bench.device.on(60, 200).voltage_kv == bench.truth.tube_kv == 60


def test_emission_outlasts_a_long_wait(bench):
    bench.device.on(40, 300)
    bench.clock.sleep(120)
    assert bench.truth.tube_emitting
    assert bench.simulation.tube.auto_offs == 0


def test_a_lost_link_is_an_error_and_the_tube_stops_by_itself(bench):
    bench.device.on(40, 300)
    bench.inject(FaultKind.UNPLUGGED, "tube")
    with pytest.raises(LinkError):
        bench.device.off()
    assert bench.simulation.sources_on() == {"tube"}
    bench.clock.sleep(3.1)
    assert not bench.simulation.sources_on()


@pytest.mark.parametrize("output", [(40, 300_000), (39, 100), (131, 100), (40, 0), (float("nan"), 100)])
def test_an_output_beyond_the_limits_is_refused(bench, output):
    with pytest.raises(Refused):
        bench.device.on(*output)
    assert not bench.simulation.sources_on()


def test_a_cold_tube_is_refused_and_never_warmed_up_unasked(bench):
    bench.simulation.tube.power_on_cold()
    emitted = []
    bench.clock.every(0.5, lambda: emitted.extend(bench.simulation.sources_on()))
    with pytest.raises(Refused, match="omt warm-up"):
        bench.device.on(40, 300)
    assert bench.clock.now_s() >= 60
    assert not emitted


def test_a_tube_goes_cold_in_eight_idle_hours(bench):
    bench.clock.sleep(8 * 3600 + 1)
    assert bench.device.status().state == TubeState.NEEDS_WARM_UP


def test_a_warm_up_emits_and_goes_on_where_it_was_interrupted(bench):
    bench.simulation.tube.power_on_cold()
    bench.device.start_warm_up()
    bench.clock.sleep(600)
    assert bench.device.status().is_emitting
    assert bench.truth.tube_kv > 80
    assert bench.device.off().state == TubeState.NEEDS_WARM_UP
    bench.device.start_warm_up()
    bench.clock.sleep(301)
    assert bench.device.status().state == TubeState.READY


def test_the_door_stops_emission_and_closing_it_starts_none(bench):
    door = bench.factory.open("door")
    bench.device.on(40, 300)
    assert door.is_closed()
    bench.simulation.set_door(is_open=True)
    assert not door.is_closed()
    assert bench.device.status().is_interlock_open
    with pytest.raises(DoorOpen):
        bench.device.on(40, 300)
    bench.simulation.set_door(is_open=False)
    bench.clock.sleep(5)
    assert bench.device.status().state == TubeState.READY


def test_a_fault_is_named(bench):
    bench.simulation.tube.fault_code = 209
    with pytest.raises(SourceFault, match=r"209 \(temperature\)"):
        bench.device.on(40, 300)


def test_an_overload_ends_emission_and_is_named(bench):
    bench.device.on(40, 300)
    bench.simulation.tube.is_overloaded = True
    with pytest.raises(DeviceError, match="overload"):
        bench.device.on(40, 300)
    assert not bench.simulation.sources_on()
