"""`omt segment`: tissue labels from a CT."""

from pathlib import Path
from typing import Annotated

import typer

from omt_station.cli.output import JsonOption, print_json


def register(app: typer.Typer) -> None:
    app.command()(segment)


def segment(
    ct: Annotated[Path, typer.Argument(help="A CT volume of any grey scale, with its spacing in mm.")],
    out: Annotated[Path, typer.Option(help="The labels to write, such as labels.nii.gz. A picture goes beside them.")],
    atlas: Annotated[
        Path | None, typer.Option(help="A label volume to take organs from, instead of the built-in mouse.")
    ] = None,
    material: Annotated[
        str | None, typer.Option(help="The object is a uniform phantom of this, such as polyoxymethylene.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Label the tissues of a CT, on its own grid."""
    from omt_station.anatomy.segmenting import describe, segment_file

    answer = segment_file(ct, out, atlas, material)
    if as_json:
        print_json(answer)
    else:
        print(describe(answer))
