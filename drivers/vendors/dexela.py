"""The Dexela 1512 flat panel, through its EPICS areaDetector IOC (ADDexela), which unscrambles the frames."""

import time
from contextlib import suppress
from dataclasses import replace

import numpy as np

from drivers.clock import Clock
from drivers.errors import BadFrame, DeviceError, Refused
from drivers.interfaces import PanelFrame, PanelSettings
from drivers.limits import check_panel
from drivers.settings import PanelConfig
from drivers.timing import panel_frame_s
from drivers.vendors.channel_access import ChannelAccess

WELLS = {"low": "Low noise", "high": "High range"}
# The IOC's gain correction is untested and its defect map is never applied, so frames are corrected on our side.
FIXED = {
    "cam1:DEXUseOffset": 0,
    "cam1:DEXUseGain": 0,
    "cam1:DEXUseDefectMap": 0,
    "cam1:ArrayCallbacks": 1,
    "image1:EnableCallbacks": 1,
}
ENDLESS = 2**30
POLL_S = 0.005


class DexelaPanel:
    """Stays armed between frames and takes each on a software trigger, since arming costs over a second of dose."""

    def __init__(self, config: PanelConfig, clock: Clock) -> None:
        self._config = config
        self._clock = clock
        self._ioc = ChannelAccess("panel", str(config.address), config.prefix, config.reply_timeout_s)
        self._armed: tuple[PanelSettings, PanelSettings] | None = None  # as asked, and as reported
        self._last_pixels = np.empty(0)

    def identify(self) -> str:
        offered = self._ioc.choices("cam1:DEXBinningMode")
        for binning in self._config.binnings:
            if _binning_text(binning) not in offered:
                raise Refused("panel", f"offers only {', '.join(offered)}; correct panel.binnings")
        return f"Dexela IOC {self._config.prefix} at {self._config.address}"

    def expose(self, settings: PanelSettings) -> PanelFrame:
        check_panel(settings, self._config)
        self._clock.check()
        # Until this frame is in, the panel counts as not armed. Arming again discards a frame that comes late.
        armed, self._armed = self._armed, None
        if armed is None or armed[0] != settings or self._config.rearm_each_frame:
            armed = settings, self._arm(settings)
        count, frame_id = self._ioc.number("cam1:ArrayCounter_RBV"), self._ioc.number("image1:UniqueId_RBV")
        started_s = self._clock.now_s()
        self._ioc.write("cam1:DEXSoftwareTrigger", 1)
        self._clock.sleep_until(started_s + panel_frame_s(settings))
        pixels = self._collect(count, frame_id)
        expected_shape = (self._config.rows // settings.binning, self._config.columns // settings.binning)
        if pixels.shape != expected_shape:
            raise Refused(
                "panel", f"sent a frame of {pixels.shape}, not {expected_shape}; correct its rows and columns"
            )
        self._armed = armed
        pixels = pixels[:: -1 if self._config.flip_rows else 1, :: -1 if self._config.flip_columns else 1]
        return PanelFrame(np.ascontiguousarray(pixels), armed[1], started_s)

    def close(self) -> None:
        with suppress(DeviceError):
            if self._last_pixels.size:
                self._ioc.write("cam1:Acquire", 0, wait=False)
        self._ioc.close()

    def _arm(self, settings: PanelSettings) -> PanelSettings:
        # Acquire finishes processing only when the acquisition ends, so it is never waited for.
        self._ioc.write("cam1:Acquire", 0, wait=False)
        self._confirm("cam1:DetectorState_RBV", "Idle")
        for name, value in FIXED.items():
            self._ioc.write(name, value)
        # Single-image mode is broken, and the binning menu is built at start-up, so menus are chosen by text.
        self._ioc.write("cam1:ImageMode", "Multiple")
        self._ioc.write("cam1:TriggerMode", "Int. Software")
        menus = {
            "cam1:DEXBinningMode": _binning_text(settings.binning),
            "cam1:DEXFullWellMode": WELLS[settings.full_well],
        }
        for name, choice in menus.items():
            self._ioc.write(name, choice)
            self._confirm(f"{name}_RBV", choice)
        self._ioc.write("cam1:AcquireTime", settings.exposure_s)
        # The IOC takes the exposures per trigger from NumImages as it starts, and stops when it has counted NumImages.
        self._ioc.write("cam1:NumImages", 1)
        self._ioc.write("cam1:Acquire", 1, wait=False)
        self._confirm("cam1:DetectorState_RBV", "Acquire")
        self._ioc.write("cam1:NumImages", ENDLESS)
        self._clock.sleep(self._config.start_delay_s)
        self._last_pixels = self._read_pixels()
        return replace(settings, exposure_s=self._ioc.number("cam1:AcquireTime"))

    def _confirm(self, name: str, expected: str) -> None:
        deadline_s = time.monotonic() + self._config.reply_timeout_s
        while (found := self._ioc.text(name)) != expected:
            if time.monotonic() > deadline_s:
                raise DeviceError("panel", f"{name} reads {found!a}, not {expected!a}; restart its IOC")
            self._clock.check()
            time.sleep(POLL_S)

    def _collect(self, count: float, frame_id: float) -> np.ndarray:
        """The image plugin lags the detector, and ids may restart on arming, so the old frame must be told apart."""
        deadline_s = self._clock.now_s() + self._config.reply_timeout_s
        while True:
            is_last_try = self._clock.now_s() > deadline_s
            new_frames = self._ioc.number("cam1:ArrayCounter_RBV") - count
            if new_frames > 1:
                raise BadFrame("panel", f"took {new_frames:g} frames on one trigger; set panel.rearm_each_frame")
            if new_frames == 1:
                is_new = self._ioc.number("image1:UniqueId_RBV") != frame_id
                pixels = self._read_pixels()
                if is_new or not np.array_equal(pixels, self._last_pixels):
                    self._last_pixels = pixels
                    return pixels
            if is_last_try:
                raise BadFrame("panel", "sent no frame after its trigger")
            self._clock.sleep(POLL_S)

    def _read_pixels(self) -> np.ndarray:
        rows, columns = (round(self._ioc.number(f"image1:ArraySize{axis}_RBV")) for axis in (1, 0))
        if rows * columns == 0:
            return np.empty((0, 0), np.uint16)
        flat = self._ioc.array("image1:ArrayData", rows * columns)
        if flat.size != rows * columns:
            raise Refused("panel", "sent part of a frame; raise EPICS_CA_MAX_ARRAY_BYTES on its IOC to 6000000 or more")
        return flat.astype(np.uint16).reshape(rows, columns)


def _binning_text(binning: int) -> str:
    return f"{binning}H x {binning}V"
