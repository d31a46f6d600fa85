"""Filling a dataset's folder with shards."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from calibration.errors import DataError
from protocols.errors import InputError
from recon.light.optics import tissue_optics
from recon.networks.scene import check_size
from recon.training.dataset import Dataset, DatasetSpec
from recon.training.shards import make_shard
from recon.training.targets import place_targets
from recon.volume import Volume


def read_bodies(paths: Sequence[Path], spec: DatasetSpec) -> list[Volume]:
    """Each is tried once, so that a body which cannot be used is refused before anything is written."""
    bodies = []
    for path in paths:
        from omt_station.files.volumes import read_labels  # procedural bodies need no SimpleITK

        body = read_labels(path)
        try:
            check_size(body, spec.voxel_mm)
            tissue_optics(spec.wavelength_nm[0], np.unique(body.array))
            place_targets(body, 1, spec.radius_mm, spec.shapes, spec.tissues, np.random.default_rng(0))
        except DataError as error:
            raise InputError(f"{path}: {error}") from error
        bodies.append(body)
    return bodies


def fill_dataset(dataset: Dataset, workers: int) -> None:
    missing, make = dataset.missing(), partial(make_shard, dataset.folder)
    shown = partial(track, description="Simulating bodies", total=len(missing), console=Console(stderr=True))
    if workers == 1:
        list(shown(map(make, missing)))
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        list(shown(pool.map(make, missing)))
