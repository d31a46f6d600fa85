"""The check that a CT flat saw an empty chamber, whatever the operator confirmed."""

import numpy as np

from protocols.errors import ScanStopped

PATCHES = 8
# A mouse passes about a third of the beam. The heel effect and the panel's own gain vary far less than this.
LEAST_EVENNESS = 0.6


def check_flat_is_unshadowed(pixels: np.ndarray) -> None:
    """Only the middle of the panel counts, since a collimator may shade its edges."""
    rows, columns = pixels.shape
    middle = pixels[rows // 5 : -rows // 5, columns // 5 : -columns // 5]
    levels = [
        np.median(patch)
        for band in np.array_split(middle, PATCHES)
        for patch in np.array_split(band, PATCHES, 1)
        if patch.size
    ]
    if min(levels) < LEAST_EVENNESS * max(levels):
        raise ScanStopped("something is in the X-ray beam, and flats need an empty chamber; take it out")
