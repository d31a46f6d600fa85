"""What is uncertain besides the sources: optics, the skin, the emitter's spectrum, and where unseen organs lie.

Each uncertain quantity has a standard normal prior, and a first-order effect on the logarithm of every reading.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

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

SMOOTH_SKIN_SD = 0.4
SMOOTH_SKIN_RANGE = (0.0, 1.2)
STATED_SPECTRUM_SD = 0.03
GUESSED_SPECTRUM_SD = 0.7

ATLAS_ORGANS = (Tissue.LIVER, Tissue.KIDNEY, Tissue.HEART, Tissue.STOMACH)
ORGAN_EDGE_SD_MM = 1.5
ORGAN_LATTICE_MM = 5.0

Changes = tuple[sparse.csr_array, sparse.csr_array]
"""[change, active cell] of μa, and of μs'."""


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


def tissue_changes(diffusion: Diffusion) -> Changes:
    """For a unit log change of each tissue's μa, then of its μs'."""
    shares = sparse.csr_array(diffusion.grid.shares)
    none = sparse.csr_array(shares.shape)
    more_mua, more_musp = shares * diffusion.tissue_mua_per_mm[:, None], shares * diffusion.tissue_musp_per_mm[:, None]
    return sparse.vstack([more_mua, none], "csr"), sparse.vstack([none, more_musp], "csr")


def organ_edges(grid: CellGrid) -> list[tuple[int, sparse.csr_array]]:
    """For each placed organ, [bump, active cell]: by how much its share of each cell may be wrong, bump by bump."""
    soft = grid.shares[~np.isin(grid.tissues, [Tissue.BONE, Tissue.LUNG, Tissue.BRAIN])].sum(axis=0)
    centres_mm, edges = grid.centres_mm, []
    for organ in np.flatnonzero(np.isin(grid.tissues, ATLAS_ORGANS)):
        blur = ORGAN_EDGE_SD_MM / grid.cell_mm
        chance = ndimage.gaussian_filter(grid.to_volume(grid.shares[organ]).array, blur).ravel()[grid.active]
        doubt = np.sqrt(np.clip(chance * (1 - chance), 0, None)) * soft
        nodes_mm = np.unique(np.rint(centres_mm[doubt > 0.3] / ORGAN_LATTICE_MM), axis=0) * ORGAN_LATTICE_MM
        near = np.flatnonzero(doubt > 0.05)
        pairs = KDTree(nodes_mm).sparse_distance_matrix(
            KDTree(centres_mm[near]), 1.2 * ORGAN_LATTICE_MM, output_type="ndarray"
        )
        heights, cells = np.exp(-((pairs["v"] / (0.7 * ORGAN_LATTICE_MM)) ** 2)), near[pairs["j"]]
        heights *= (doubt / np.sqrt(np.bincount(cells, heights**2, len(doubt)) + 0.05))[cells]
        edges.append((int(organ), sparse.csr_array((heights, (pairs["i"], cells)), shape=(len(nodes_mm), len(doubt)))))
    return edges


class Priors:
    """All the uncertain quantities of a problem. The optics and then the skin come first: those a model can apply."""

    def __init__(self, problem: Problem, grid: CellGrid, bands: int) -> None:
        self.optics = OpticsPrior(grid.tissues, bands, problem.exact_optics)
        self._problem = problem
        self._edges = organ_edges(grid) if problem.organs_from_atlas else []
        # With a stated spectrum the bands' mean power is reported; with a guessed one, the first band's.
        if problem.spectrum_known:
            self._spectrum = STATED_SPECTRUM_SD * problem.from_camera * (np.eye(bands) - 1 / bands)
        else:
            self._spectrum = GUESSED_SPECTRUM_SD * np.eye(bands)[:, 1:]

    def applicable(self, quantities: np.ndarray) -> np.ndarray:
        """The values of the optics and the skin, as far as a light model can follow them."""
        values = quantities[: self.optics.size + 1].copy()
        values[-1] = np.clip(values[-1], *(np.array(SMOOTH_SKIN_RANGE) - self._problem.smooth_skin) / SMOOTH_SKIN_SD)
        return values

    def smooth_skin(self, applicable: np.ndarray) -> float:
        return float(self._problem.smooth_skin + SMOOTH_SKIN_SD * applicable[-1])

    def effects(self, bands: Sequence[Band], source: np.ndarray) -> np.ndarray:
        """[reading, quantity]: the change of each reading's logarithm, around this source in each active cell."""
        rows = []
        for index, band in enumerate(bands):
            field = band.diffusion.solve(source)
            light = source.astype(np.float32) @ band.response
            columns = []
            if self.optics.size:
                columns.append(_effects(band, field, tissue_changes(band.diffusion)) @ self.optics.changes[index])
            columns.append(SMOOTH_SKIN_SD * self._skin_effect(band, field)[:, None])
            if self._edges:
                columns.append(_effects(band, field, self._organ_changes(band)))
            columns.append(np.outer(light, self._spectrum[index]))
            rows.append((np.hstack(columns) / light[:, None])[np.nonzero(band.used)[1]])
        return np.vstack(rows)

    def _skin_effect(self, band: Band, field: np.ndarray) -> np.ndarray:
        """A smoother skin holds light back, some of which then leaves elsewhere."""
        held = band.diffusion.exitance(field) * self._problem.boundary.log_roughness
        returned = np.bincount(band.diffusion.grid.skin_rows, held, len(field)).astype(np.float32)
        return returned @ band.response - band.patches.total(held)

    def _organ_changes(self, band: Band) -> Changes:
        diffusion = band.diffusion
        around = band.optics.get(Tissue.MUSCLE) or tissue_medium(Tissue.MUSCLE, band.wavelength_nm)
        mua = [edge * (diffusion.tissue_mua_per_mm[organ] - around.mua_per_mm) for organ, edge in self._edges]
        # Flux follows 1/μs', which is far from linear over an organ's contrast: use the logarithm's slope.
        contrast = np.log(diffusion.tissue_musp_per_mm / around.musp_per_mm)
        musp = [edge * (contrast[organ] * diffusion.musp_per_mm) for organ, edge in self._edges]
        return sparse.vstack(mua, "csr"), sparse.vstack(musp, "csr")


def _effects(band: Band, field: np.ndarray, changes: Changes) -> np.ndarray:
    """[patch, change]: what changes of the cells' optics do to the light of this field."""
    return (band.diffusion.equivalent_sources(field, *changes) @ band.response).T
