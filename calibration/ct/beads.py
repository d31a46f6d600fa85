"""Find the shadows of metal beads in a view."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

# A bead's middle must stand this far above its surroundings, as a line integral.
LEAST_CONTRAST = 0.4
# How much nearer to the source than the axis a bead may come, as a growth of its shadow.
GROWTH = 1.15


def find_beads(view: np.ndarray, diameter_px: float) -> np.ndarray:
    """The (column, row) of each lone, round shadow in line integrals. `diameter_px` is that of a bead on the axis."""
    # The rod is uniform along the columns, so an opening in that direction removes the beads and nothing else.
    raised = view - ndimage.grey_opening(view, size=(2 * math.ceil(diameter_px) + 1, 1))
    labels, _ = ndimage.label(raised > LEAST_CONTRAST)
    boxes = [box for box in ndimage.find_objects(labels) if all(_is_bead_sized(side, diameter_px) for side in box)]
    rough = np.array([[(side.start + side.stop - 1) / 2 for side in box[::-1]] for box in boxes]).reshape(-1, 2)
    radius_px = GROWTH * diameter_px / 2 + 1.5
    reach = math.ceil(radius_px + 2)
    lone = KDTree(rough).query(rough, k=2)[0][:, 1] > reach + radius_px - 1
    clear = ((rough >= reach + 1) & (rough < np.array(view.shape[::-1]) - reach - 2)).all(axis=1)
    return np.array([_centroid(view, centre, radius_px, reach) for centre in rough[lone & clear]]).reshape(-1, 2)


def _is_bead_sized(side: slice, diameter_px: float) -> bool:
    return 0.5 * diameter_px <= side.stop - side.start <= GROWTH * diameter_px + 2


def _centroid(view: np.ndarray, rough: np.ndarray, radius_px: float, reach: int) -> np.ndarray:
    """Of the share of the beam that the bead stops, which adds up over a pixel's area as a line integral does not."""
    column, row = np.rint(rough).astype(int)
    patch = view[row - reach : row + reach + 1, column - reach : column + reach + 1]
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    distance = np.hypot(across + column - rough[0], down + row - rough[1])
    terms = np.stack([np.ones_like(across), across, down, across**2, across**3], axis=-1)
    around = distance > radius_px
    background = terms @ np.linalg.lstsq(terms[around], patch[around])[0]
    stopped = (1 - np.exp(background - patch)) * ~around
    return np.array([column, row]) + np.array([(stopped * across).sum(), (stopped * down).sum()]) / stopped.sum()
