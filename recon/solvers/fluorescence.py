"""Fluorescence as the normalised Born ratio: emission over excitation, patch by patch.

The ratio cancels the laser's power, the camera's view of the skin and much of any error in the optics (Ntziachristos
and Weissleder, Opt. Lett. 26, 893, 2001). It is multiplied back by the modelled excitation, so that a fluorophore is
an ordinary source whose power, in each shot, is its yield times the laser's fluence where it lies.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recon.light.diffusion import Diffusion
from recon.light.grid import CellGrid
from recon.light.optics import Optics
from recon.light.patches import Patches, make_patches
from recon.light.sources import Beam, entry_points
from recon.solvers.bands import Band
from recon.solvers.priors import MAX_APPLIED_SIGMAS, OpticsPrior, tissue_changes
from recon.solvers.problem import Excitation, Measurement, Problem
from recon.solvers.shapes import Background

PATCHES = 200
LEAST_SEEN_SHARE = 0.4
LEAST_EXCITATION_SIGMAS = 6.0
EXCITATION_DYNAMIC_RANGE = 1e-3
LEAST_RATIO_ERROR = 0.02
OPTICS_STEPS = 2
# Neighbouring patches err together, so each counts as if its error were this large.
EXCITATION_ERROR = 0.5


@dataclass(frozen=True, eq=False)
class Shot:
    """One laser position, summed over the part of each patch that was seen in both of its frames."""

    excitation: Excitation
    laser_light: np.ndarray
    ratio: np.ndarray
    ratio_sigma: np.ndarray
    used: np.ndarray
    seen_share: np.ndarray


def _shot(problem: Problem, measurement: Measurement, variance: np.ndarray, patches: Patches) -> Shot:
    excitation, seen = measurement.excitation, measurement.seen
    assert excitation is not None
    emitted, laser_light, laser_variance, seen_mm2 = (
        patches.total(np.where(seen, values, 0.0))
        for values in (measurement.power, excitation.power, excitation.sigma**2, problem.boundary.area_mm2)
    )
    seen_share = seen_mm2 / patches.area_mm2
    floor = np.maximum(LEAST_EXCITATION_SIGMAS * np.sqrt(laser_variance), EXCITATION_DYNAMIC_RANGE * laser_light.max())
    used = (seen_share > LEAST_SEEN_SHARE) & (laser_light > floor)
    laser_light = np.where(used, laser_light, 1.0)
    ratio = emitted / laser_light
    ratio_variance = (patches.total(variance) + ratio**2 * laser_variance) / laser_light**2
    floor_variance = (LEAST_RATIO_ERROR * np.abs(ratio[used]).mean()) ** 2 if used.any() else 0.0
    return Shot(excitation, laser_light, ratio, np.sqrt(ratio_variance + floor_variance + 1e-60), used, seen_share)


def laser_source(problem: Problem, diffusion: Diffusion, beam: Beam) -> np.ndarray:
    """A beam as an isotropic source one transport length below where it enters."""
    grid, entries_mm = diffusion.grid, entry_points(beam, problem.labels)
    depth_mm = 1 / (grid.source_at(entries_mm) @ (diffusion.mua_per_mm + diffusion.musp_per_mm))
    below_mm = entries_mm + depth_mm * beam.direction / np.linalg.norm(beam.direction)
    return grid.source_at(np.where(problem.labels.values_at(below_mm)[:, None] > 0, below_mm, entries_mm))


def _laser_fields(problem: Problem, diffusion: Diffusion, shots: Sequence[Shot]) -> np.ndarray:
    sources = np.array([laser_source(problem, diffusion, shot.excitation.beam) for shot in shots])
    return np.maximum(diffusion.solve(sources), 1e-14)


def _optics_quantities(
    problem: Problem, grid: CellGrid, patches: Patches, shots: Sequence[Shot], guess: Optics
) -> np.ndarray:
    """The optics that best explain the pattern, not the level, of the laser's own light."""
    prior = OpticsPrior(grid.tissues, 1, problem.exact_optics)
    quantities = np.zeros(prior.size)
    for _ in range(OPTICS_STEPS if prior.size else 0):
        optics = prior.changed(guess, 0, quantities)
        diffusion = Diffusion(grid, problem.boundary, optics, smooth_skin=problem.smooth_skin)
        response, changes = diffusion.response(patches.patch_of), tissue_changes(diffusion)
        precision, pull = np.eye(prior.size), -quantities
        for shot, field in zip(shots, _laser_fields(problem, diffusion, shots), strict=True):
            if whole := np.flatnonzero(shot.used & (shot.seen_share > 0.8)).tolist():
                light = patches.total(diffusion.exitance(field))[whole]
                sources = diffusion.equivalent_sources(field, *changes)
                effects = ((sources @ response)[:, whole] / light).T @ prior.changes[0] / EXCITATION_ERROR
                errors = np.log(shot.laser_light[whole] / shot.seen_share[whole] / light) / EXCITATION_ERROR
                effects -= effects.mean(axis=0)
                precision, pull = precision + effects.T @ effects, pull + effects.T @ errors
        quantities = np.clip(quantities + np.linalg.solve(precision, pull), -MAX_APPLIED_SIGMAS, MAX_APPLIED_SIGMAS)
    return quantities


def fluorescence_band(
    problem: Problem, measurements: Sequence[Measurement], variances: Sequence[np.ndarray], grid: CellGrid
) -> tuple[Band, np.ndarray]:
    """The band of shots that share both wavelengths, and the modelled laser light in each of its readings."""
    boundary, wavelength_nm = problem.boundary, measurements[0].wavelength_nm
    patches = make_patches(grid, boundary, np.any([measurement.seen for measurement in measurements], axis=0), PATCHES)
    shots = [_shot(problem, *each, patches) for each in zip(measurements, variances, strict=True)]
    laser_guess = problem.optics[shots[0].excitation.wavelength_nm]
    quantities = _optics_quantities(problem, grid, patches, shots, laser_guess)
    prior = OpticsPrior(grid.tissues, 1, problem.exact_optics)
    laser_optics, optics = (
        prior.changed(guess, 0, quantities) for guess in (laser_guess, problem.optics[wavelength_nm])
    )
    laser, diffusion = (Diffusion(grid, boundary, o, smooth_skin=problem.smooth_skin) for o in (laser_optics, optics))

    fields = _laser_fields(problem, laser, shots)
    used = np.array([shot.used for shot in shots])
    laser_light = np.array([patches.total(laser.exitance(field)) for field in fields])[used]
    band = Band(
        wavelength_nm=wavelength_nm,
        optics=optics,
        diffusion=diffusion,
        patches=patches,
        response=diffusion.response(patches.patch_of),
        gains=fields * np.array([[measurement.emission] for measurement in measurements], np.float32),
        used=used,
        values=np.array([shot.ratio for shot in shots])[used] * laser_light,
        sigmas=np.array([shot.ratio_sigma for shot in shots])[used] * laser_light,
    )
    return band, laser_light


def backgrounds(bands: Sequence[Band], laser_lights: Sequence[np.ndarray]) -> list[Background]:
    """For each band, an even autofluorescence of all tissue, and laser light that leaks through the filter."""
    parts = []
    for band, laser_light in zip(bands, laser_lights, strict=True):
        grid = band.diffusion.grid
        glow = band.light(np.arange(len(grid.active)), grid.volumes_mm3)
        for name, pattern in (("autofluorescence_per_mm", glow), ("leakage", laser_light)):
            readings = np.concatenate([pattern if other is band else np.zeros(len(other.values)) for other in bands])
            level = np.quantile(np.maximum(band.values, band.sigmas) / pattern, 0.1) / 2
            parts.append(Background(np.log([level]), f"{name}_{band.wavelength_nm:g}", readings))
    return parts
