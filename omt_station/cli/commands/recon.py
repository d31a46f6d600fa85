"""`omt recon`: reconstruct a scan again."""

from pathlib import Path
from typing import Annotated

import typer

from omt_station.cli.output import JsonOption, note, print_json


def register(app: typer.Typer) -> None:
    app.command()(recon)


def recon(
    scan: Annotated[Path, typer.Argument(metavar="SCAN", help="The scan's folder.")],
    method: Annotated[str, typer.Option(metavar="M", help="auto, 3dol, gcrnet, fit or ivtcg.")] = "auto",
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own tissue labels, on any grid.")] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="One calibration, or a station's folder of them, in place of the scan's own."),
    ] = None,
    atlas: Annotated[Path | None, typer.Option(metavar="FILE", help="The atlas that places the organs.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="A network from `omt train`.")] = None,
    material: Annotated[str | None, typer.Option(metavar="NAME", help="The subject is a phantom made of this.")] = None,
    spectrum: Annotated[Path | None, typer.Option(metavar="CSV", help="The emitter's spectrum: nm, emission.")] = None,
    isotope: Annotated[str | None, typer.Option(metavar="NAME", help="The isotope of a Cerenkov scan.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Reconstruct a scan again. Earlier results are kept, and stages whose inputs are unchanged are reused."""
    from omt_station.pipeline.options import ReconOptions, ReconstructionError
    from omt_station.pipeline.reconstruct import reconstruct_scan
    from omt_station.pipeline.summary import SIMULATED_NOTICE, describe

    options = ReconOptions(method.lower(), labels, calibration, atlas, model, material, spectrum, isotope)
    try:
        result = reconstruct_scan(scan, options, note)
    except ReconstructionError as failure:
        note(f"omt: {failure}")
        raise typer.Exit(1) from failure
    if not as_json:
        print(describe(result))
        return
    if result.simulated:
        note(SIMULATED_NOTICE)
    print_json(result.to_json())
