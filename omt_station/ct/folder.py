"""A projection folder, checked against its geometry.yaml and read a view at a time."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from calibration.ct.panel import PanelCorrection
from calibration.errors import DataError
from omt_station.ct.description import ScanGeometry
from omt_station.ct.listing import first_break, geometry_file, reference_files, view_files
from protocols.documents import read_document
from protocols.errors import InputError

# A damaged file gets one message, ours.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class ProjectionFolder:
    """Use it in a `with` block. `line_integrals` may be called from several threads."""

    def __init__(self, folder: Path) -> None:
        self.geometry_path = geometry_file(folder)
        self.description = read_document(self.geometry_path, ScanGeometry)
        self._files = view_files(folder)
        flats, darks = reference_files(folder)
        try:
            self._panel = PanelCorrection.from_flat(self._mean(flats), self._mean(darks))
        except DataError as problem:
            raise InputError(f"{flats[0]} and {darks[0].name}: {problem}") from problem
        self._stack: tifffile.TiffFile | None = None
        self._pages: list[Any] = []

    def __enter__(self) -> ProjectionFolder:
        if len(self._files) == 1:
            with _reading(self._files[0]):
                self._stack = tifffile.TiffFile(self._files[0])
                self._stack.filehandle.set_lock(True)
                self._pages = list(self._stack.pages)
        found = len(self._pages) if self._stack else len(self._files)
        if found != self.description.views:
            self.__exit__()
            place = self._files[0] if len(self._files) == 1 else self._files[0].parent
            raise InputError(
                f"{self.geometry_path} contradicts the images: views is {self.description.views}, "
                f"but {place} holds {found}.{first_break(self._files)}"
            )
        return self

    def __exit__(self, *_: object) -> None:
        if self._stack:
            self._stack.close()

    def line_integrals(self, view: int) -> np.ndarray:
        if self._pages:
            return self._panel.line_integrals(self._pixels(self._pages[view], self._files[0]))
        path = self._files[view]
        with _reading(path), tifffile.TiffFile(path) as file:
            if len(file.pages) != 1:
                raise InputError(f"{path}: holds {len(file.pages)} images, but a numbered file is one view")
            counts = self._pixels(file.pages.first, path)
        return self._panel.line_integrals(counts)

    def _mean(self, paths: list[Path]) -> np.ndarray:
        total, count = np.zeros(self.description.cone_beam().shape), 0
        for path in paths:
            with _reading(path), tifffile.TiffFile(path) as file:
                for page in [file.pages.first, *file.pages[1:]]:
                    total += self._pixels(page, path)
                    count += 1
        return total / count

    def _pixels(self, page: Any, path: Path) -> np.ndarray:
        rows, columns = self.description.detector_rows, self.description.detector_columns
        if len(page.shape) != 2:
            raise InputError(f"{path}: holds colour images; save the panel's counts as grey levels")
        if page.shape != (rows, columns):
            swapped = " Are the two swapped?" if page.shape == (columns, rows) else ""
            raise InputError(
                f"{self.geometry_path} contradicts the images: detector_rows and detector_columns are {rows} and "
                f"{columns}, but {path.name} has {page.shape[0]} rows and {page.shape[1]} columns.{swapped}"
            )
        with _reading(path):
            return page.asarray(maxworkers=1)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # every codec has an error class of its own
        raise InputError(f"{path}: not a readable TIFF ({error})") from error
