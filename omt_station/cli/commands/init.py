"""`omt init`."""

from pathlib import Path
from typing import Annotated

import typer

from omt_station.cli.output import JsonOption, print_json
from protocols.errors import InputError


def register(app: typer.Typer) -> None:
    app.command()(init)


def init(
    path: Annotated[Path, typer.Argument(help="The file to write, or its folder.")] = Path(),
    as_json: JsonOption = False,
) -> None:
    """Write a commented station.yaml to edit. It starts as the simulated station."""
    from omt_station.config.location import BUILT_IN_FILE, LOCAL_FILE

    file = (path / LOCAL_FILE if path.is_dir() or not path.suffix else path).absolute()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as new:
            new.write(BUILT_IN_FILE.read_bytes())
    except FileExistsError:
        raise InputError(f"{file}: exists already, and is left as it is. Name another file.") from None
    if as_json:
        print_json({"station": file})
    else:
        print(f"Wrote {file}. Edit it to describe your rig, then check it with `omt doctor`.")
