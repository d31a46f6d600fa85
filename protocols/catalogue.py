"""The protocols that can be run by name. Listing them needs no schema, and so takes no time."""

from pathlib import Path

from protocols.errors import InputError
from protocols.yaml_tree import read_tree

BUILT_IN_FOLDER = Path(__file__).with_name("builtin")
SUFFIXES = (".yaml", ".yml")


def protocol_files(lab_folder: Path | None = None) -> dict[str, Path]:
    """By name. A lab's protocol cannot take a built-in one's name, so a name means the same in every lab."""
    files = _files_in(BUILT_IN_FOLDER)
    for name, file in _files_in(lab_folder).items() if lab_folder else ():
        if files.setdefault(name, file) != file:
            raise InputError(f"{file}: `{name}` is the name of a built-in protocol. Rename the file.")
    return files


def description_of(file: Path) -> str:
    content = read_tree(file).content
    text = content["description"].content if isinstance(content, dict) and "description" in content else ""
    return text if isinstance(text, str) else ""


def _files_in(folder: Path) -> dict[str, Path]:
    files = [file for file in folder.glob("[!.]*") if file.suffix.lower() in SUFFIXES]
    return {file.stem.lower(): file for file in sorted(files, key=lambda file: file.stem)}
