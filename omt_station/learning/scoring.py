"""Scoring a model on every shard of a dataset."""

import torch
from rich.console import Console
from rich.progress import track

from recon.networks.files import Model
from recon.training.dataset import Dataset
from recon.training.evaluation import Scores, check_suits, score_shard, summarise


def score_dataset(model: Model, dataset: Dataset, cases: int, seed: int, device: torch.device) -> dict[str, Scores]:
    check_suits(model.design, model.voxel_mm, dataset)
    paths = track(dataset.shards(), description="Scoring bodies", console=Console(stderr=True))
    return summarise([row for path in paths for row in score_shard(model, path, dataset.spec, cases, seed, device)])


def seen_in_training(model: Model, dataset: Dataset) -> bool:
    """The seed fixes each body and its sources."""
    origins = {(used["seed"], used["own_bodies"]) for stage in model.recipe for used in stage["datasets"]}
    return (dataset.spec.seed, dataset.spec.own_bodies) in origins
