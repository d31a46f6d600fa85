"""The cable of a simulated device, which fails as a real driver reports it once its own retries are spent."""

from collections.abc import Iterator
from contextlib import contextmanager

from drivers.errors import DeviceTimeout, LinkError
from drivers.simulated.faults import FaultKind
from drivers.simulated.simulation import Simulation


class SimulatedDevice:
    def __init__(self, name: str, simulation: Simulation) -> None:
        self._name = name
        self._simulation = simulation
        self._clock = simulation.clock

    def identify(self) -> str:
        return f"SIMULATED {self._name}"

    def close(self) -> None:
        """There is no port to release."""

    @contextmanager
    def _command(self) -> Iterator[None]:
        """A command whose reply is lost has still been carried out."""
        faults = self._simulation.faults
        faults.count_call(self._name)
        if faults.lasts(FaultKind.UNPLUGGED, self._name):
            self._on_unplugged()
            raise LinkError(self._name, "its port has gone; check the cable")
        yield
        if faults.strikes(FaultKind.LATE_REPLY, self._name):
            raise DeviceTimeout(self._name, "did not reply in time; check the cable")
        if faults.strikes(FaultKind.GARBAGE, self._name):
            raise LinkError(self._name, "sent a reply that makes no sense; check the cable")

    def _on_unplugged(self) -> None:
        """Most devices carry on as they were."""
