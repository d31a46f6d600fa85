"""Which way the animal lies: every orientation is tried about the lungs, and the best few are refined."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from recon.anatomy.atlas.guides import Guides, sample
from recon.anatomy.brain import sphere_directions
from recon.anatomy.grids import points_mm
from recon.volume import Volume

POINTS_PER_GUIDE = 400
SEARCH_POINTS_PER_GUIDE = 60
REACH_MM = 26.0
CAP_MM = 3.0
REFINED = 6
SIZE_SPREAD = 0.08


@dataclass(frozen=True)
class Placement:
    """The map from the subject's points to the atlas's: `matrix @ (point - centre) + target`."""

    matrix: np.ndarray
    centre_mm: np.ndarray
    target_mm: np.ndarray
    cost: float

    def to_atlas(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre_mm) @ self.matrix.T + self.target_mm


@dataclass(frozen=True)
class _Marks:
    """Points on one of the subject's guides, from its lungs' centre, and the atlas's map that they should fall on."""

    offsets_mm: np.ndarray
    values_mm: np.ndarray
    atlas_map: Volume


def find_placements(subject: Guides, atlas: Guides, atlas_axis: np.ndarray) -> list[Placement]:
    """Distinct poses, best first. Only the subject is held against the atlas, so any part of it may be missing."""
    marks = [
        _marks(subject.skin, atlas.skin, subject.lung_centre_mm),
        _marks(subject.lung, atlas.lung, subject.lung_centre_mm),
        _marks(subject.bone, atlas.bone, subject.lung_centre_mm),
    ]
    turns = _orientations()
    matrices = turns.as_matrix()
    # The centre of lungs that are only partly in the scan lies before or behind that of the whole.
    targets = atlas.lung_centre_mm + np.outer([0.0, -3.5, 3.5], atlas_axis)
    costs = np.zeros((len(targets), len(turns)))
    for mark in marks:
        few = _spread(len(mark.offsets_mm), SEARCH_POINTS_PER_GUIDE)
        turned = mark.offsets_mm[few] @ matrices.swapaxes(1, 2)
        for cost, target in zip(costs, targets, strict=True):
            misses = np.abs(sample(mark.atlas_map, turned + target, order=0) - mark.values_mm[few])
            cost += np.minimum(misses, CAP_MM).mean(axis=1)
    best, placements = costs.min(axis=0), []
    for _ in range(REFINED):
        index = int(best.argmin())
        placements.append(_refined(marks, turns[index], subject.lung_centre_mm, targets[costs[:, index].argmin()]))
        best[(turns * turns[index].inv()).magnitude() < np.radians(40)] = np.inf
    return sorted(placements, key=lambda placement: placement.cost)


def _marks(subject_map: Volume, atlas_map: Volume, centre_mm: np.ndarray) -> _Marks:
    on_guide = np.abs(subject_map.array) < 0.45
    offsets_mm, values_mm = points_mm(subject_map, on_guide) - centre_mm, subject_map.array[on_guide]
    near = np.flatnonzero(np.linalg.norm(offsets_mm, axis=1) < REACH_MM)
    chosen = near[_spread(len(near), POINTS_PER_GUIDE)]
    return _Marks(offsets_mm[chosen], values_mm[chosen], atlas_map)


def _spread(available: int, wanted: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(available)[:wanted]


def _orientations() -> Rotation:
    """No orientation is more than about 15° from one of these."""
    x, y, z = np.repeat(sphere_directions(130), 20, axis=0).T
    roll = np.tile(np.linspace(0, 2 * np.pi, 20, endpoint=False), 130)
    return Rotation.from_euler("ZYZ", np.stack([np.arctan2(y, x), np.arccos(z), roll], axis=1))


def _refined(marks: list[_Marks], turn: Rotation, centre_mm: np.ndarray, target_mm: np.ndarray) -> Placement:
    def matrix(step: np.ndarray) -> np.ndarray:
        return np.exp(step[6] / 10) * (Rotation.from_rotvec(step[:3] / 10) * turn).as_matrix()

    def misses(step: np.ndarray) -> np.ndarray:
        to_atlas = matrix(step).T
        each = [sample(m.atlas_map, m.offsets_mm @ to_atlas + target_mm + step[3:6]) - m.values_mm for m in marks]
        return np.concatenate([*each, np.full(30, step[6] / 10 / SIZE_SPREAD)])

    def slopes(step: np.ndarray) -> np.ndarray:
        here = misses(step)
        return np.stack([(misses(step + nudge) - here) / 0.05 for nudge in 0.05 * np.eye(7)], axis=1)

    fit = least_squares(misses, np.zeros(7), slopes, loss="cauchy", f_scale=1.5, max_nfev=20, ftol=1e-3)
    return Placement(matrix(fit.x), centre_mm, target_mm + fit.x[3:6], float(fit.cost / len(fit.fun)))
