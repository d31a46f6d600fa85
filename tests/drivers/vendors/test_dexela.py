import pytest

from drivers.errors import BadFrame, Refused
from drivers.interfaces import PanelSettings
from drivers.vendors.dexela import DexelaPanel
from tests.support.rigs import brightest_corner, on_bench


def test_frames_whose_id_restarts_are_still_told_apart():
    with on_bench("panel", "epics", panel={"rearm_each_frame": True}) as bench:
        assert bench.device.expose(PanelSettings(0.1)).pixels.mean() < 400
        bench.factory.open("tube").on(40, 300)
        assert bench.device.expose(PanelSettings(0.1)).pixels.mean() > 5000


def test_too_short_a_start_delay_is_an_error_and_not_a_hang():
    with on_bench("panel", "epics", panel={"start_delay_s": 0.5}) as bench, pytest.raises(BadFrame, match="no frame"):
        bench.device.expose(PanelSettings(0.1))


def test_a_panel_mounted_another_way_is_a_setting():
    with on_bench("panel", "epics", panel={"flip_rows": True, "flip_columns": True}) as bench:
        bench.factory.open("tube").on(40, 300)
        assert brightest_corner(-bench.device.expose(PanelSettings(0.1)).pixels.astype(int)) == "bottom right"


@pytest.mark.parametrize(
    ("wrong", "advice"),
    [({"prefix": "OTHER:"}, "prefix"), ({"binnings": (1, 3)}, "binnings"), ({"rows": 128}, "rows and columns")],
)
def test_a_station_file_that_contradicts_the_ioc_is_named(wrong, advice):
    with on_bench("panel", "epics") as bench:
        address = bench.factory.emulators["panel"].address
        panel = DexelaPanel(bench.simulation.config.panel.model_copy(update={"address": address, **wrong}), bench.clock)
        with pytest.raises(Refused, match=advice):
            panel.identify()
            panel.expose(PanelSettings(0.1, binning=1))
        panel.close()
