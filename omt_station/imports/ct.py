"""Another rig's CT, brought into the scanner's frame: z up the rotation axis, and the origin on it."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.errors import InvalidDicomError

from calibration.errors import DataError
from omt_station.ct.reconstruction import CtOptions, reconstruct_folder
from omt_station.files.volumes import MAX_VOXELS, SUFFIXES, read_volume
from omt_station.imports.schema import CtFiles
from protocols.documents import Source
from protocols.errors import InputError
from recon.anatomy.survey import survey
from recon.surface.body import resampled, upright_grid
from recon.volume import Volume

PER_MM_RANGE = (0.01, 0.15)  # of soft tissue, at any tube voltage
UNEVEN_SHARE = 0.05
TIFF_SUFFIXES = (".tif", ".tiff")


def read_ct(path: Path, files: CtFiles, source: Source, needs_axis: bool) -> tuple[Volume, bool]:
    """The volume, and whether its files say that it is simulated."""
    if not path.exists():
        raise InputError(f"{source.where(['ct', 'path'])}: {path} does not exist")
    if path.suffix.lower() in TIFF_SUFFIXES or (path.is_dir() and any(map(_is_projection_file, path.iterdir()))):
        if files.axis_mm or files.up != "+z":
            raise InputError(f"{source.where(['ct'])}: projections fix the rotation axis. Remove `axis_mm` and `up`.")
        return reconstruct_folder(path if path.is_dir() else path.parent, CtOptions())[0], False
    volume, notice = _read_volume(path) if path.name.lower().endswith(SUFFIXES) else _read_dicom(path, files, source)
    middle_mm = volume.to_mm((volume.shape_xyz - 1) / 2)
    if files.axis_mm is None and needs_axis:
        raise InputError(
            f"{source.where(['ct'])}: `axis_mm` is missing: the point of the rotation axis that the camera looks at, "
            "in the CT's coordinates. The middle of this volume is [{:z.2f}, {:z.2f}, {:z.2f}].".format(*middle_mm)
        )
    try:
        volume = _as_attenuation(volume)
    except DataError as error:
        raise InputError(f"{path}: {error}") from error
    return _in_scanner_frame(volume, np.array(files.axis_mm or (0, 0, 0)), files.up), "SIMULATED" in notice


def _is_projection_file(path: Path) -> bool:
    return path.suffix.lower() in TIFF_SUFFIXES or path.stem.lower() == "geometry"


def _read_volume(path: Path) -> tuple[Volume, str]:
    volume, reader = read_volume(path), sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return volume, reader.GetMetaData("ITK_FileNotes") if reader.HasMetaDataKey("ITK_FileNotes") else ""


def _read_dicom(path: Path, files: CtFiles, source: Source) -> tuple[Volume, str]:
    slices = _chosen_series(path, files.series, source)
    first = next(iter(slices.values()))
    if first.Rows * first.Columns * len(slices) * int(first.get("NumberOfFrames") or 1) > MAX_VOXELS:
        raise InputError(f"{path}: over the limit of 1024³ voxels")
    try:
        names = str(next(iter(slices))) if len(slices) == 1 else [str(file) for file in _in_order(slices, path)]
        image = sitk.ReadImage(names, sitk.sitkFloat32)
    except (RuntimeError, AttributeError, TypeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path}: a slice is damaged, differs in size, or lacks its position or pixel size") from error
    if image.GetDepth() < 2:
        raise InputError(f"{path}: this is one slice. Name the folder of the whole series.")
    return Volume.from_sitk(image), f"{first.get('SeriesDescription')} {first.get('PatientName')}"


def _chosen_series(path: Path, wanted: str | None, source: Source) -> dict[Path, pydicom.Dataset]:
    found: dict[str, dict[Path, pydicom.Dataset]] = defaultdict(dict)
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        try:
            header = pydicom.dcmread(file, stop_before_pixels=True)
        except (InvalidDicomError, OSError, EOFError):
            continue
        if "Rows" in header:
            found[str(header.get("SeriesInstanceUID"))][file] = header
    if not found:
        raise InputError(f"{path}: holds no DICOM image, and is no volume ({', '.join(SUFFIXES)}) or TIFF projections")
    firsts = {uid: next(iter(slices.values())) for uid, slices in found.items()}
    if wanted:
        chosen = [uid for uid, first in firsts.items() if wanted in (uid, str(first.get("SeriesNumber")))]
    else:
        chosen = [uid for uid, first in firsts.items() if first.get("Modality") == "CT"] or list(found)
    if len(chosen) != 1:
        listed = "".join(
            f"\n  {first.get('SeriesNumber')}: {first.get('SeriesDescription', '')} ({len(found[uid])} files, {uid})"
            for uid, first in firsts.items()
        )
        raise InputError(
            f"{source.where(['ct'])}: choose one series of {path} with `series: NUMBER`, or its UID:{listed}"
        )
    return found[chosen[0]]


def _in_order(slices: dict[Path, pydicom.Dataset], folder: Path) -> list[Path]:
    """By position, whatever their names. ITK would spread a gap over the whole volume, with only a warning."""
    first = next(iter(slices.values()))
    if not first.get("PixelSpacing"):
        raise AttributeError("PixelSpacing")
    normal = np.cross(*np.reshape(np.array(first.ImageOrientationPatient, float), (2, 3)))
    places_mm = {file: np.array(header.ImagePositionPatient, float) for file, header in slices.items()}
    ordered = sorted(slices, key=lambda file: float(places_mm[file] @ normal))
    steps_mm = np.diff([places_mm[file] for file in ordered], axis=0)
    usual_mm = float(np.median(steps_mm @ normal))
    odd = np.linalg.norm(steps_mm - usual_mm * normal, axis=1) >= UNEVEN_SHARE * usual_mm
    if odd.any():
        at = int(odd.argmax())
        raise InputError(
            f"{folder}: the slices are {usual_mm:.3g} mm apart, but {ordered[at].name} and {ordered[at + 1].name} are "
            f"{math.hypot(*steps_mm[at]):.3g} mm. A slice is missing or repeated, or the gantry was tilted."
        )
    return ordered


def _as_attenuation(volume: Volume) -> Volume:
    """Attenuation per mm is kept. Any other scale becomes 0 in air and 1 in the bulk, which claims no material."""
    volume = volume.with_array(volume.array.astype(np.float32, copy=False))
    found = survey(volume)
    is_per_mm = PER_MM_RANGE[0] < found.bulk < PER_MM_RANGE[1] and abs(found.air) < 0.2 * found.bulk
    return volume if is_per_mm else volume.with_array(found.normalised(volume.array))


def _in_scanner_frame(volume: Volume, axis_mm: np.ndarray, up: str) -> Volume:
    """The new x is the axis after `up`, in the round x, y, z. The frame is turned, and never mirrored."""
    along = "xyz".index(up[1])
    z, x = np.eye(3)[along] * (1 if up[0] == "+" else -1), np.eye(3)[(along + 1) % 3]
    turn = np.array([x, np.cross(z, x), z])
    volume = replace(volume, origin_mm=turn @ (volume.origin_mm - axis_mm), direction=turn @ volume.direction)
    if np.allclose(volume.direction, np.eye(3), atol=1e-6):
        return volume
    grid, is_oblique = upright_grid(volume), np.abs(volume.direction).max(axis=0).min() < 1 - 1e-6
    return grid.with_array(resampled(volume, grid, order=int(is_oblique)))
