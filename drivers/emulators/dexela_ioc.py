"""A small ADDexela IOC on caproto's server. It listens on loopback by TCP alone: no searches and no beacons."""

import asyncio
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import caproto as ca
import numpy as np
from caproto.asyncio.server import Context

from drivers.interfaces import PanelSettings
from drivers.simulated.faults import FaultKind
from drivers.simulated.panel_sensor import PanelExposure
from drivers.simulated.simulation import Simulation
from drivers.timing import PANEL_READOUT_S, panel_frame_s

START_DELAY_S = 1.2
PLUGIN_LAG_S = 0.004
SWITCH = ["Disable", "Enable"]
# Each setting with its menu, if it has one, and the value that the last user left.
SETTINGS: dict[str, tuple[list[str] | None, Any]] = {
    "cam1:Acquire": (["Done", "Acquire"], "Done"),
    "cam1:AcquireTime": (None, 1.0),
    "cam1:NumImages": (None, 10),
    "cam1:ImageMode": (["Single", "Multiple", "Continuous"], "Single"),
    "cam1:TriggerMode": (["Int. Free Run", "Int. Fixed Rate", "Int. Software"], "Int. Free Run"),
    "cam1:DEXBinningMode": (["1H x 1V", "2H x 2V", "4H x 4V"], "1H x 1V"),
    "cam1:DEXFullWellMode": (["Low noise", "High range"], "Low noise"),
    "cam1:DEXSoftwareTrigger": (None, 0),
    "cam1:DEXUseOffset": (SWITCH, "Enable"),
    "cam1:DEXUseGain": (SWITCH, "Enable"),
    "cam1:DEXUseDefectMap": (SWITCH, "Enable"),
    "cam1:ArrayCallbacks": (SWITCH, "Disable"),
    "image1:EnableCallbacks": (SWITCH, "Disable"),
}


class DexelaDetector:
    """What the IOC's driver does with its settings."""

    def __init__(self, simulation: Simulation) -> None:
        self.values = {name: value for name, (_, value) in SETTINGS.items()}
        self.values |= {"cam1:ArrayCounter_RBV": 0, "image1:UniqueId_RBV": 0}
        self.image = np.zeros((0, 0), np.uint16)
        self._simulation = simulation
        self._live_from_s = self._ready_s = 0.0
        self._exposures_per_trigger = self._frames_taken = 0
        self._exposing: Future[np.ndarray] | None = None
        self._for_plugin: Future[np.ndarray] | None = None

    def put(self, name: str, value: Any) -> None:
        self.values[name] = value
        if name == "cam1:Acquire":
            self._exposing = None
            self._live_from_s = self._simulation.clock.now_s() + START_DELAY_S
            self._exposures_per_trigger, self._frames_taken = self.values["cam1:NumImages"], 0
        elif name == "cam1:DEXSoftwareTrigger":
            self._trigger()

    def finish_drawing(self) -> None:
        if drawing := self._exposing:
            drawing.exception()

    def catch_up(self) -> None:
        now_s, values = self._simulation.clock.now_s(), self.values
        if self._exposing and now_s >= self._ready_s:
            self._frames_taken += self._exposures_per_trigger
            values["cam1:ArrayCounter_RBV"] += self._exposures_per_trigger
            if values["cam1:ArrayCallbacks"] == values["image1:EnableCallbacks"] == "Enable":
                self._for_plugin = self._exposing
            if self._frames_taken >= values["cam1:NumImages"]:
                values["cam1:Acquire"] = "Done"
            self._exposing = None
        if self._for_plugin and self._for_plugin.done() and now_s >= self._ready_s + PLUGIN_LAG_S:
            self.image, self._for_plugin = self._for_plugin.result(), None
            if values["cam1:DEXUseOffset"] == "Enable":
                self.image = self.image - self.image.min()
            values["image1:UniqueId_RBV"] = self._frames_taken

    def _trigger(self) -> None:
        values, now_s = self.values, self._simulation.clock.now_s()
        mode = (values["cam1:Acquire"], values["cam1:ImageMode"], values["cam1:TriggerMode"])
        if mode != ("Acquire", "Multiple", "Int. Software") or now_s < self._live_from_s:
            return
        exposure_s, binning = float(values["cam1:AcquireTime"]), int(values["cam1:DEXBinningMode"][0])
        exposure = PanelExposure(
            exposure_s, binning, "low" if values["cam1:DEXFullWellMode"] == "Low noise" else "high"
        )
        frame = self._simulation.start_panel_exposure(exposure)
        if not self._simulation.faults.strikes(FaultKind.DROPPED_FRAME, "panel"):
            self._exposing = frame
            self._ready_s = now_s + panel_frame_s(PanelSettings(exposure_s, binning))


class DexelaIoc:
    def __init__(self, simulation: Simulation) -> None:
        self.detector = DexelaDetector(simulation)
        self._simulation = simulation
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = "{}:{}".format(*self._listener.getsockname())
        self._is_unplugged = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), name="emulated panel", daemon=True)

    def start(self) -> None:
        # Keeps time with no waiting from running past the driver's deadline while the scene is being drawn.
        self._stop_pacing = self._simulation.clock.every(PANEL_READOUT_S, self.detector.finish_drawing)
        self._thread.start()

    def unplug(self) -> None:
        self._stop_pacing()
        self._is_unplugged.set()
        self._thread.join()
        self._listener.close()

    async def _serve(self) -> None:
        prefix = self._simulation.config.panel.prefix
        context = Context({prefix + name: record for name, record in self._records().items()}, ["127.0.0.1"])
        await context.server_accept_loop(self._listener)
        while not self._is_unplugged.is_set():
            await asyncio.sleep(0.01)
        asyncio.get_running_loop().remove_reader(self._listener)
        for circuit in list(context.circuits):
            circuit.client.close()
        await asyncio.sleep(0.01)

    def _records(self) -> dict[str, Any]:
        detector, panel = self.detector, self._simulation.config.panel
        records = {name: self._record(name, lambda n=name: detector.values[n]) for name in detector.values}  # type: ignore[misc]
        for name in ("cam1:DEXBinningMode", "cam1:DEXFullWellMode"):
            records[f"{name}_RBV"] = records[name]
        records["cam1:DetectorState_RBV"] = self._record(
            "", lambda: detector.values["cam1:Acquire"].replace("Done", "Idle"), enum_strings=["Idle", "Acquire"]
        )
        records["image1:ArraySize0_RBV"] = self._record("", lambda: detector.image.shape[1])
        records["image1:ArraySize1_RBV"] = self._record("", lambda: detector.image.shape[0])
        records["image1:ArrayData"] = self._record(
            "", lambda: detector.image.view(np.int16).ravel(), max_length=panel.rows * panel.columns
        )
        return records

    def _record(self, name: str, get: Callable[[], Any], **options: Any) -> Any:
        """A record that reads from, and writes to, the detector."""
        kinds = {str: ca.ChannelEnum, int: ca.ChannelInteger, float: ca.ChannelDouble, np.ndarray: ca.ChannelShort}
        if name in SETTINGS and SETTINGS[name][0]:
            options["enum_strings"] = SETTINGS[name][0]
        ioc = self

        class Record(kinds[type(get())]):  # type: ignore[misc]
            async def read(self, data_type: Any) -> Any:
                await ioc._on_request()
                await self.write(get(), verify_value=False)
                return await super().read(data_type)

            async def verify_value(self, data: Any) -> Any:
                await ioc._on_request()
                value = await super().verify_value(data)
                ioc.detector.put(name, value)
                return value

        return Record(value=get(), **options)

    async def _on_request(self) -> None:
        faults = self._simulation.faults
        faults.count_call("panel")
        if faults.lasts(FaultKind.UNPLUGGED, "panel"):
            self._is_unplugged.set()
            await asyncio.Event().wait()
        self.detector.catch_up()
