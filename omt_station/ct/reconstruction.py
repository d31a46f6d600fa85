"""From a projection folder to a volume of attenuation."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration.ct.geometry import ConeBeamGeometry
from calibration.errors import DataError
from omt_station.ct.folder import ProjectionFolder
from protocols.errors import InputError
from recon.ct.axis import check_geometry, find_axis
from recon.ct.fdk import reconstruct
from recon.ct.grid import Grid, choose_grid
from recon.ct.rings import fixed_pattern
from recon.ct.survey import Survey, survey_views
from recon.volume import Volume

# Noise and drift make open air a little brighter than the flat. Twice as bright is another exposure.
BRIGHTER_THAN_FLAT = -0.7


@dataclass(frozen=True)
class CtOptions:
    voxel_mm: float | None = None
    shape_xyz: tuple[int, int, int] | None = None
    auto_centre: bool = False
    keep_rings: bool = False
    trust_geometry: bool = False


def reconstruct_folder(folder: Path, options: CtOptions) -> tuple[Volume, ConeBeamGeometry]:
    """Attenuation per mm, and the geometry that was used."""
    with ProjectionFolder(folder) as scan:
        geometry = scan.description.cone_beam()
        angles_deg, lifts_mm = scan.description.angle_of_views_deg(), scan.description.lift_of_views_mm()
        _grid(geometry, lifts_mm, options)  # refuses a wrong option before any view is read
        survey = survey_views(scan.line_integrals, angles_deg, lifts_mm, geometry)
        if np.median(survey.mean) < BRIGHTER_THAN_FLAT:
            raise InputError(f"{folder}: the views are over twice as bright as the flat. Take it at their exposure")
        geometry = _settle(geometry, survey, options, scan.geometry_path)
        pattern = np.float32(0) if options.keep_rings else fixed_pattern(survey, geometry)

        def read_view(index: int) -> np.ndarray:
            view = scan.line_integrals(index)
            view -= pattern
            return view

        try:
            return reconstruct(read_view, angles_deg, geometry, _grid(geometry, lifts_mm, options), lifts_mm), geometry
        except DataError as problem:
            raise InputError(f"{folder}: {problem}") from problem


def _settle(geometry: ConeBeamGeometry, survey: Survey, options: CtOptions, path: Path) -> ConeBeamGeometry:
    try:
        if options.auto_centre:
            geometry = find_axis(survey, geometry)
    except DataError as problem:
        raise InputError(f"{path.parent}: {problem}") from problem
    try:
        if not options.trust_geometry:
            check_geometry(survey, geometry)
    except DataError as problem:
        raise InputError(f"{path} contradicts the images: {problem}. (--trust-geometry skips this check.)") from problem
    return geometry


def _grid(geometry: ConeBeamGeometry, lifts_mm: np.ndarray, options: CtOptions) -> Grid:
    if options.shape_xyz is None:
        return choose_grid(geometry, lifts_mm, options.voxel_mm)
    voxel_mm = geometry.pixel_mm / geometry.magnification if options.voxel_mm is None else options.voxel_mm
    return Grid(options.shape_xyz, voxel_mm)
