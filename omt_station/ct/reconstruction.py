"""From a projection folder to a volume of attenuation."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from calibration.ct.geometry import ConeBeamGeometry
from calibration.errors import DataError
from omt_station.ct.folder import ProjectionFolder
from protocols.errors import InputError
from recon.ct.axis import check_geometry, find_axis
from recon.ct.fdk import ViewReader, reconstruct
from recon.ct.grid import Grid, choose_grid, seen_heights_mm
from recon.ct.rings import RingCorrection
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
        try:
            survey = survey_views(scan.line_integrals, angles_deg, lifts_mm, geometry)
            if np.median(survey.mean) < BRIGHTER_THAN_FLAT:
                raise DataError("the views are over twice as bright as the flat. Take it at their exposure")
            if options.auto_centre:
                geometry = find_axis(survey, geometry)
            if not options.trust_geometry:
                _check(survey, geometry, scan.geometry_path)
            read_view = scan.line_integrals if options.keep_rings else _without_rings(scan, survey, geometry)
            return reconstruct(read_view, angles_deg, geometry, _grid(geometry, lifts_mm, options), lifts_mm), geometry
        except DataError as problem:
            raise InputError(f"{folder}: {problem}") from problem


def _check(survey: Survey, geometry: ConeBeamGeometry, path: Path) -> None:
    try:
        check_geometry(survey, geometry)
    except DataError as problem:
        raise InputError(f"{path} contradicts the images: {problem}. (--trust-geometry skips this check.)") from problem


def _without_rings(scan: ProjectionFolder, survey: Survey, geometry: ConeBeamGeometry) -> ViewReader:
    rings = RingCorrection(survey, geometry)
    return lambda index: rings.apply(scan.line_integrals(index))


def _grid(geometry: ConeBeamGeometry, lifts_mm: np.ndarray, options: CtOptions) -> Grid:
    if options.shape_xyz is None:
        return choose_grid(geometry, lifts_mm, options.voxel_mm)
    voxel_mm = geometry.pixel_mm / geometry.magnification if options.voxel_mm is None else options.voxel_mm
    grid = Grid(options.shape_xyz, voxel_mm)
    low_mm, high_mm = seen_heights_mm(geometry, np.zeros(()), np.unique(lifts_mm))
    if not ((low_mm < grid.axis_mm(2)[-1]) & (high_mm > grid.axis_mm(2)[0])).any():
        raise InputError(
            f"--shape centres the grid on z = 0, but the scan sees z = {low_mm.min():.3g} to {high_mm.max():.3g} mm. "
            "Make it taller, or leave --shape out"
        )
    return grid
