"""Fill in a panel's bad pixels from their good neighbours."""

import numpy as np

# (rows, columns, weight). An animal changes least along the rotation axis, so those neighbours count most.
DIRECTIONS = ((1, 0, 4.0), (-1, 0, 4.0), (0, 1, 1.0), (0, -1, 1.0))


class DefectRepair:
    """Weights the nearest good pixel in each direction by 1 / distance², so that clusters and lines mend too."""

    def __init__(self, defects: np.ndarray) -> None:
        self._broken = np.flatnonzero(defects)
        found = [_nearest_good(defects, np.array(step)) for *step, _ in DIRECTIONS]
        self._neighbours, closeness = (np.array(part) for part in zip(*found, strict=True))
        weights = closeness**2 * np.array(DIRECTIONS)[:, 2:]
        self._weights = (weights / np.maximum(weights.sum(axis=0), 1e-12)).astype(np.float32)

    def apply(self, view: np.ndarray) -> None:
        """In place."""
        view.put(self._broken, (view.take(self._neighbours) * self._weights).sum(axis=0))


def _nearest_good(defects: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each defect, a flat index and 1 / distance. The latter is 0 where the panel ends first."""
    starts = np.argwhere(defects)
    index, closeness = np.full(len(starts), defects.argmin()), np.zeros(len(starts))
    searching, distance = np.arange(len(starts)), 0
    while searching.size:
        distance += 1
        place = starts[searching] + distance * step
        on_panel = ((place >= 0) & (place < defects.shape)).all(axis=1)
        searching, flat = searching[on_panel], np.ravel_multi_index(tuple(place[on_panel].T), defects.shape)
        good = ~defects.take(flat)
        index[searching[good]], closeness[searching[good]] = flat[good], 1 / distance
        searching = searching[~good]
    return index, closeness
