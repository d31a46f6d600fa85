"""Chooses the driver or the simulator for each device."""

from typing import Any

from drivers.clock import Clock
from drivers.interfaces import Axis, Camera, Door, FilterWheel, Laser, Panel, Stage, WhiteLight, XrayTube
from drivers.settings import DevicesConfig
from drivers.simulated.detectors import SimulatedCamera, SimulatedPanel
from drivers.simulated.motors import SimulatedMotor, SimulatedWheel
from drivers.simulated.simulation import Simulation
from drivers.simulated.sources import SimulatedDoor, SimulatedLaser, SimulatedTube, SimulatedWhiteLight
from drivers.stage import StepperStage


class DeviceFactory:
    def __init__(self, config: DevicesConfig, clock: Clock, simulation: Simulation) -> None:
        self._config = config
        self._clock = clock
        self._simulation = simulation

    @property
    def names(self) -> list[str]:
        """Sources first, so that they are reached first."""
        return ["tube", "laser", "white_light", *self._config.stages, "door", "filter_wheel", "panel", "camera"]

    def open(self, name: str) -> Any:
        for axis in self._config.stages:
            if axis == name:
                return self._stage(axis)
        return getattr(self, f"_{name}")()

    def _tube(self) -> XrayTube:
        return SimulatedTube(self._simulation)

    def _laser(self) -> Laser:
        return SimulatedLaser(self._simulation)

    def _white_light(self) -> WhiteLight:
        return SimulatedWhiteLight(self._simulation)

    def _door(self) -> Door:
        return SimulatedDoor(self._simulation)

    def _filter_wheel(self) -> FilterWheel:
        return SimulatedWheel(self._simulation)

    def _panel(self) -> Panel:
        return SimulatedPanel(self._simulation)

    def _camera(self) -> Camera:
        return SimulatedCamera(self._simulation)

    def _stage(self, axis: Axis) -> Stage:
        return StepperStage(axis, SimulatedMotor(axis, self._simulation), self._config.stages[axis], self._clock)
