"""What is uncertain besides the sources: tissue optics, the emitter's spectrum, and where unseen organs lie.

Each uncertain quantity has a standard normal prior, and a first-order effect on the logarithm of every reading.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import linalg, ndimage

from recon.light.diffusion import Diffusion
from recon.light.grid import CellGrid
from recon.light.optics import Optics, tissue_medium
from recon.solvers.bands import Band
from recon.solvers.problem import Problem
from recon.tissues import Tissue

# Standard deviations of log μa and of log μs'.
TISSUE_SD = 0.16
WHOLE_BODY_SD = 0.12
WAVELENGTH_SD = 0.05
UNMEASURED_MATERIAL_SD = (1.2, 0.4)
MAX_LOG_CHANGE = 2.5

STATED_SPECTRUM_SD = 0.03
GUESSED_SPECTRUM_SD = 0.7

ATLAS_ORGANS = (Tissue.LIVER, Tissue.KIDNEY, Tissue.HEART, Tissue.STOMACH)
ORGAN_EDGE_SD_MM = 1.5
ORGAN_LATTICE_MM = 5.0


class OpticsPrior:
    """Maps quantities to the log change of μa, then of μs', of each tissue in each band."""

    def __init__(self, tissues: np.ndarray, bands: int, exact: bool) -> None:
        self.tissues = tissues
        count = 2 * len(tissues)
        own = np.where(tissues == Tissue.POLYOXYMETHYLENE, np.array(UNMEASURED_MATERIAL_SD)[:, None], TISSUE_SD)
        shared = np.hstack([np.diag(own.ravel()), WHOLE_BODY_SD * np.repeat(np.eye(2), len(tissues), axis=0)])
        changes = np.hstack([np.tile(shared, (bands, 1)), WAVELENGTH_SD * np.eye(bands * count)])
        self.changes = changes.reshape(bands, count, -1)[..., : 0 if exact else None]
        self.size = self.changes.shape[-1]

    def log_changes(self, band: int, quantities: np.ndarray) -> np.ndarray:
        return np.clip(self.changes[band] @ quantities[: self.size], -MAX_LOG_CHANGE, MAX_LOG_CHANGE)

    def changed(self, optics: Optics, log_changes: np.ndarray) -> Optics:
        factors = np.exp(log_changes).reshape(2, -1).T
        return {
            int(tissue): replace(
                optics[tissue],
                mua_per_mm=optics[tissue].mua_per_mm * mua,
                musp_per_mm=optics[tissue].musp_per_mm * musp,
            )
            for tissue, (mua, musp) in zip(self.tissues, factors.tolist(), strict=True)
        }


def tissue_changes(diffusion: Diffusion) -> tuple[np.ndarray, np.ndarray]:
    """[change, active cell] of μa and of μs', for a unit log change of each tissue's μa, then of its μs'."""
    shares, none = diffusion.grid.shares, np.zeros_like(diffusion.grid.shares)
    more_mua, more_musp = diffusion.tissue_mua_per_mm[:, None] * shares, diffusion.tissue_musp_per_mm[:, None] * shares
    return np.vstack([more_mua, none]), np.vstack([none, more_musp])


def organ_edges(grid: CellGrid) -> list[tuple[int, np.ndarray]]:
    """For each placed organ, [bump, active cell]: by how much its share of each cell may be wrong, bump by bump."""
    soft = grid.shares[~np.isin(grid.tissues, [Tissue.BONE, Tissue.LUNG, Tissue.BRAIN])].sum(axis=0)
    centres_mm, edges = grid.centres_mm, []
    for organ in np.flatnonzero(np.isin(grid.tissues, ATLAS_ORGANS)):
        blur = ORGAN_EDGE_SD_MM / grid.cell_mm
        chance = ndimage.gaussian_filter(grid.to_volume(grid.shares[organ]).array, blur).ravel()[grid.active]
        doubt = np.sqrt(np.clip(chance * (1 - chance), 0, None)) * soft
        nodes_mm = np.unique(np.rint(centres_mm[doubt > 0.3] / ORGAN_LATTICE_MM), axis=0) * ORGAN_LATTICE_MM
        bumps = np.exp(-((centres_mm - nodes_mm[:, None]) ** 2).sum(axis=-1) / (0.7 * ORGAN_LATTICE_MM) ** 2)
        edges.append((int(organ), bumps * doubt / np.sqrt((bumps**2).sum(axis=0) + 0.05)))
    return edges


class Priors:
    """All the uncertain quantities of a problem; those of the optics come first."""

    def __init__(self, problem: Problem, grid: CellGrid, bands: int) -> None:
        self.optics = OpticsPrior(grid.tissues, bands, problem.exact_optics)
        self._edges = organ_edges(grid) if problem.organs_from_atlas else []
        stated_sd = STATED_SPECTRUM_SD if problem.from_camera else 0.0
        self._spectrum_sd = (stated_sd if problem.spectrum_known else GUESSED_SPECTRUM_SD) * (bands > 1)

    def effects(self, bands: Sequence[Band], source: np.ndarray) -> np.ndarray:
        """[reading, quantity]: the change of each reading's logarithm, around this source in each active cell."""
        rows = []
        for index, band in enumerate(bands):
            columns = [np.zeros((band.used.sum(), 0))]
            if self.optics.size:
                columns.append(log_effects(band, source, *tissue_changes(band.diffusion)) @ self.optics.changes[index])
            if self._edges:
                columns.append(log_effects(band, source, *self._organ_changes(band)))
            rows.append(np.hstack(columns))
        # The bands' relative powers may be wrong, but their mean is the power that is reported.
        spectrum = linalg.block_diag(*(np.ones((len(row), 1)) for row in rows)) - 1 / len(rows)
        return np.hstack([np.vstack(rows), self._spectrum_sd * spectrum])

    def _organ_changes(self, band: Band) -> tuple[np.ndarray, np.ndarray]:
        diffusion = band.diffusion
        around = band.optics.get(Tissue.MUSCLE) or tissue_medium(Tissue.MUSCLE, band.wavelength_nm)
        mua = [(diffusion.tissue_mua_per_mm[organ] - around.mua_per_mm) * edge for organ, edge in self._edges]
        # Flux follows 1/μs', which is far from linear over an organ's contrast: use the logarithm's slope.
        contrast = np.log(diffusion.tissue_musp_per_mm / around.musp_per_mm)
        return np.vstack(mua), np.vstack(
            [contrast[organ] * diffusion.musp_per_mm * edge for organ, edge in self._edges]
        )


def log_effects(band: Band, source: np.ndarray, more_mua: np.ndarray, more_musp: np.ndarray) -> np.ndarray:
    """[reading, change]: what changes of the cells' optics do to the light on its way out from this source."""
    field = band.diffusion.solve(source)
    sources = [band.diffusion.equivalent_source(field, *change) for change in zip(more_mua, more_musp, strict=True)]
    light = np.array([source, *sources], np.float32) @ band.response
    return (light[1:] / light[0]).T[np.nonzero(band.used)[1]]
