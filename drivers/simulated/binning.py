"""On-chip binning."""

import numpy as np


def binned_shape(shape: tuple[int, int], binning: int) -> tuple[int, int]:
    return shape[0] // binning, shape[1] // binning


def bin_mean(image: np.ndarray, binning: int) -> np.ndarray:
    rows, columns = binned_shape((image.shape[0], image.shape[1]), binning)
    return image[: rows * binning, : columns * binning].reshape(rows, binning, columns, binning).mean(axis=(1, 3))
