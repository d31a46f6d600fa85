"""How close a reconstruction is to the truth.

The figures are those of GCR-Net (doi:10.1142/S179354582245002X, eqs. 5 to 7) and of 3DOL
(section 3.6). The 3DOL text that we have lacks its equations, so its figures follow their usual definitions.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.special import rel_entr

MISS_MM = 5.0
NOTICEABLE_SHARE = 0.1


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[int, int]]  # index of a true source, and of the found one that answers for it
    distances_mm: list[float]  # of each pair
    missed: int
    invented: int  # found sources with no true one, and over a tenth of the power

    @property
    def location_error_mm(self) -> float:
        """The mean over true sources; a missed or an invented source adds 5 mm to the sum."""
        total_mm = sum(self.distances_mm) + MISS_MM * (self.missed + self.invented)
        return total_mm / max(len(self.pairs) + self.missed, 1)


def pair_sources(true_mm: ArrayLike, found_mm: ArrayLike, found_power: ArrayLike) -> Pairing:
    """The pairing of true with found centres, both shaped (sources, 3), that has the least total distance."""
    true, found = np.reshape(true_mm, (-1, 3)), np.reshape(found_mm, (-1, 3))
    power = np.asarray(found_power, dtype=float)
    distance_mm = np.linalg.norm(true[:, None] - found[None], axis=-1)
    rows, columns = linear_sum_assignment(distance_mm)
    return Pairing(
        pairs=list(zip(rows.tolist(), columns.tolist(), strict=True)),
        distances_mm=distance_mm[rows, columns].tolist(),
        missed=len(true) - len(rows),
        invented=int((np.delete(power, columns) > NOTICEABLE_SHARE * power.sum()).sum()),
    )


def location_error_mm(true_mm: ArrayLike, found_mm: ArrayLike, found_power: ArrayLike) -> float:
    return pair_sources(true_mm, found_mm, found_power).location_error_mm


def dice(true_region: np.ndarray, found_region: np.ndarray) -> float:
    sizes = int(true_region.sum() + found_region.sum())
    return 2 * int(np.sum(true_region & found_region)) / max(sizes, 1)


def iou(true_region: np.ndarray, found_region: np.ndarray) -> float:
    return int(np.sum(true_region & found_region)) / max(int(np.sum(true_region | found_region)), 1)


def snr_ratio(true_map: np.ndarray, found_map: np.ndarray) -> float:
    """GCR-Net's SNR: the energy of the true map over that of the error. An empty answer scores 1, a perfect one 100."""
    true, found = _peak_one(true_map), _peak_one(found_map)
    return float(np.sum(true**2) / max(np.sum((true - found) ** 2), 1e-2 * np.sum(true**2), 1e-30))


def snr_db(true_map: np.ndarray, found_map: np.ndarray) -> float:
    """3DOL's SNR, read as the peak over the RMS error on the whole grid, since only that gives its 34 to 38 dB."""
    return float(-20 * np.log10(max(rmse(true_map, found_map), 1e-5)))


def rmse(true_field: np.ndarray, found_field: np.ndarray) -> float:
    """Of the two fields, each scaled to a peak of 1."""
    return float(np.sqrt(np.mean((_peak_one(true_field) - _peak_one(found_field)) ** 2)))


def jensen_shannon(true_field: np.ndarray, found_field: np.ndarray) -> float:
    """Of the two fields as distributions, in nats: 0 if they are proportional, ln 2 if they do not overlap."""
    true, found = (values / max(values.sum(), 1e-30) for values in (_peak_one(true_field), _peak_one(found_field)))
    mean = (true + found) / 2
    return float((rel_entr(true, mean).sum() + rel_entr(found, mean).sum()) / 2)


def cosine(true_field: np.ndarray, found_field: np.ndarray) -> float:
    true, found = _peak_one(true_field), _peak_one(found_field)
    return float(np.sum(true * found) / max(np.sqrt(np.sum(true**2) * np.sum(found**2)), 1e-30))


def _peak_one(values: np.ndarray) -> np.ndarray:
    positive = np.maximum(values, 0, dtype=float)
    return positive / max(positive.max(), 1e-300)
