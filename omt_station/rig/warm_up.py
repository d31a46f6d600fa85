"""The tube's warm-up, which emits at up to full voltage. No scan ever starts one."""

from collections.abc import Callable

from drivers.errors import SourceFault
from drivers.interfaces import Devices, TubeState, TubeStatus
from drivers.limits import check_tube_is_usable
from drivers.settings import TubeConfig


def warm_up(devices: Devices, config: TubeConfig, on_status: Callable[[TubeStatus], None]) -> None:
    """Only for a chamber that the operator has confirmed empty. The caller ends with `all_off`, however this ends."""

    def is_warm() -> bool:
        status = devices.tube.status()
        on_status(status)
        check_tube_is_usable(status)
        if status.state == TubeState.NEEDS_WARM_UP:
            raise SourceFault("tube", "stopped before it was warm; the next warm-up goes on from there")
        return status.state == TubeState.READY

    devices.tube.start_warm_up()
    devices.clock.wait_for(is_warm, config.warm_up_timeout_s, device="tube", goal="finish warming up", poll_s=1)
