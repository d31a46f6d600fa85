"""`omt export` and `omt import`."""

from pathlib import Path
from typing import Annotated

import typer

from omt_station.cli.output import JsonOption, note, print_json
from omt_station.cli.station import DataOption, StationOption, data_folder


def register(app: typer.Typer) -> None:
    app.command("export")(export_result)
    app.command("import")(import_scan)


def export_result(
    scan: Annotated[Path, typer.Argument(metavar="SCAN", help="A scan, for its latest result; or a result's folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write in.")],
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format", help="dicom, ome-tiff, nifti, ply, vtk, mcx, svg or png. May be repeated; default all."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a result for other programs: DICOM viewers, Fiji, 3D Slicer, ParaView, MCX."""
    from omt_station.exports.exporting import export
    from omt_station.pipeline.summary import SIMULATED_NOTICE

    exported = export(scan, [name.strip().lower() for given in formats or [] for name in given.split(",")], out)
    if exported.simulated:
        note(SIMULATED_NOTICE)
    if exported.verdict == "unreliable":
        note("This result is UNRELIABLE, and its files say so. Its report gives the reasons.")
    if as_json:
        print_json({"files": exported.paths, "simulated": exported.simulated, "verdict": exported.verdict})
    else:
        print("\n".join(map(str, exported.paths)))


def import_scan(
    file: Annotated[Path, typer.Argument(metavar="YAML", help="Names the files, and says how they were taken.")],
    data: DataOption = None,
    no_recon: Annotated[bool, typer.Option("--no-recon", help="Import only; `omt recon` reconstructs later.")] = False,
    station_file: StationOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a scan from another rig's CT and camera images, then reconstruct it."""
    from omt_station.imports.importing import import_files
    from omt_station.pipeline.options import ReconstructionError
    from omt_station.pipeline.reconstruct import reconstruct_scan
    from omt_station.pipeline.summary import describe

    scan = import_files(file, data_folder(data, station_file), note)
    note(f"{'SIMULATED scan' if scan.description.simulated else 'Scan'}: {scan.folder}")
    try:
        result = None if no_recon else reconstruct_scan(scan.folder, progress=note)
    except ReconstructionError as failure:
        note(f"omt: {failure}")
        raise typer.Exit(1) from failure
    if as_json:
        answer = {"scan": scan.folder, "status": scan.status, "subject": scan.subject}
        print_json(answer | {"result": result and result.to_json()})
    else:
        print(describe(result) if result else scan.folder)
