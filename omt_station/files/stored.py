"""Small JSON files that are absent until something is entered, and that carry a format version."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from omt_station.files.durable import write_json
from protocols.documents import Document
from protocols.errors import InputError

FORMAT_VERSION = 1


class Stored(Document):
    format_version: int = FORMAT_VERSION


Content = TypeVar("Content", bound=Stored)


def read_stored(path: Path, model: type[Content]) -> Content:
    """The model's defaults, if there is no file."""
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] <= FORMAT_VERSION:
            return model.model_validate(content)
    except FileNotFoundError:
        return model()
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path}: damaged") from None
    raise InputError(
        f"{path}: format {content['format_version']} is newer than format {FORMAT_VERSION}, "
        "which this version reads. Upgrade omt-station."
    )


def write_stored(path: Path, content: Stored) -> None:
    write_json(path, content.model_dump(mode="json"))
