import math

import numpy as np
import pytest

from recon import metrics

TRUE_MM = [[0, 0, 0], [10, 0, 0]]


@pytest.mark.parametrize(
    ("found_mm", "power", "expected_mm"),
    [
        ([[10, 0, 1], [0, 3, 0]], [1, 1], 2.0),
        ([[10, 0, 1]], [1], 3.0),
        ([], [], 5.0),
        ([*TRUE_MM, [5, 5, 5]], [1, 1, 0.3], 2.5),
        ([*TRUE_MM, [5, 5, 5]], [1, 1, 0.2], 0.0),
    ],
    ids=["best pairing", "one missed", "both missed", "one invented", "too faint to count"],
)
def test_location_error(found_mm, power, expected_mm):
    assert metrics.location_error_mm(TRUE_MM, found_mm, power) == pytest.approx(expected_mm)


def test_overlap_of_regions():
    true, found = np.array([1, 1, 1, 0, 0], bool), np.array([0, 1, 1, 1, 0], bool)
    assert metrics.dice(true, found) == pytest.approx(2 / 3)
    assert metrics.iou(true, found) == pytest.approx(1 / 2)


def test_both_papers_snr():
    true, found = np.array([1.0, 1, 0, 0]), np.array([7.0, 0, 0, 0])
    assert metrics.snr_ratio(true, found) == pytest.approx(2)
    assert metrics.snr_ratio(true, 0 * found) == pytest.approx(1)
    assert metrics.snr_db(true, found) == pytest.approx(20 * math.log10(2))


@pytest.mark.parametrize(("found", "expected"), [([5.0, 0], (0, 0, 1)), ([0, 5.0], (1, math.log(2), 0))])
def test_fields_alike_and_apart(found, expected):
    figures = [
        score(np.array([2.0, 0]), np.array(found)) for score in (metrics.rmse, metrics.jensen_shannon, metrics.cosine)
    ]
    assert figures == pytest.approx(expected)
