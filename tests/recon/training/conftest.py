import pytest

from recon.bodies import cube_phantom
from recon.tissues import Tissue
from recon.training.dataset import Dataset, DatasetSpec
from recon.training.shards import make_shard


@pytest.fixture(scope="session")
def small_cube():
    return cube_phantom(1.0, Tissue.BRAIN, side_mm=12)


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, small_cube):
    spec = DatasetSpec(bodies=2, sources=8, packets=3000, voxel_mm=2.0, radius_mm=[0.8, 1.2], ideal=True)
    made = Dataset.create(tmp_path_factory.mktemp("dataset"), spec, [small_cube])
    for number in made.missing():
        make_shard(made.folder, number)
    return made
