"""Starts an emulator for each real device of a station."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drivers.emulators.hamamatsu import TubeEmulator
from drivers.emulators.light_path import Itc4000Emulator, RelayEmulator, WheelEmulator
from drivers.emulators.terminal import SerialEmulator
from drivers.emulators.zolix import Mc600Emulator, Sc300Emulator
from drivers.settings import DevicesConfig, LaserConfig, SerialSection, WhiteLightConfig
from drivers.simulated.simulation import Simulation

UNPROMPTED_POLL_S = 0.05


@dataclass(frozen=True)
class Bench:
    config: DevicesConfig  # the station's, with the emulators' ports and addresses
    emulators: dict[str, Any]  # by their place in the file


@contextmanager
def emulate(simulation: Simulation) -> Iterator[Bench]:
    config = simulation.config
    settings = config.model_dump()
    emulators: dict[str, Any] = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="omt-emulators-")))
        by_port: dict[str | None, SerialEmulator] = {}
        for name, section in config.serial_sections().items():
            if section.port not in by_port:
                by_port[section.port] = _start_serial(name, section, simulation, folder / name, stack)
            emulators[name] = by_port[section.port]
            path = emulators[name].path
            kind, _, controller = name.partition(".")
            place = settings[kind][controller] if controller else settings[kind]
            place["port"] = f"ASRL{path}::INSTR" if section.driver == "itc4000" else str(path)
        settings["laser"]["visa_library"] = "@py"
        if config.camera.driver == "andor":
            from drivers.emulators.andor_sdk import fake_sdk

            emulators["camera"] = stack.enter_context(fake_sdk(simulation))
        if config.panel.driver == "epics":
            from drivers.emulators.dexela_ioc import DexelaIoc

            emulators["panel"] = ioc = DexelaIoc(simulation)
            ioc.start()
            stack.callback(ioc.unplug)
            settings["panel"]["address"] = ioc.address
        yield Bench(DevicesConfig.model_validate(settings), emulators)


def _start_serial(
    name: str, section: SerialSection, simulation: Simulation, path: Path, stack: ExitStack
) -> SerialEmulator:
    config, controller = simulation.config, name.partition(".")[2]
    emulator: SerialEmulator
    match section.driver:
        case "hamamatsu":
            emulator = TubeEmulator(simulation, path)
        case "fw102c":
            emulator = WheelEmulator(simulation, path)
        case "itc4000":
            emulator = Itc4000Emulator(simulation, path)
        case "mc600":
            emulator = Mc600Emulator(controller, simulation, path)
        case "sc300":
            emulator = Sc300Emulator(controller, simulation, path)
            # It acknowledges no move, so its driver's clock does not wait for it.
            stack.callback(simulation.clock.every(UNPROMPTED_POLL_S, emulator.pump))
        case _:
            sources: dict[str, WhiteLightConfig | LaserConfig] = {
                "white_light": config.white_light,
                "laser": config.laser,
            }
            wiring = {relay.channel: source for source, relay in sources.items() if relay.port == section.port}
            emulator = RelayEmulator(simulation, path, wiring)
    emulator.start()
    stack.callback(emulator.unplug)
    return emulator
