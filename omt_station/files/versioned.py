"""JSON files that carry a format version."""

import json
from pathlib import Path

from pydantic import ValidationError

from protocols.documents import Model
from protocols.errors import InputError


def read_versioned(path: Path, model: type[Model], newest: int) -> Model:
    """Refuses a damaged file, or a newer format. A `notice`, such as SIMULATED, is for people and is passed over."""
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] <= newest:
            content.pop("notice", None)
            return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path}: damaged") from None
    raise InputError(
        f"{path}: format {content['format_version']} is newer than format {newest}, "
        "which this version reads. Upgrade omt-station."
    )
