import pytest

from tests.support.cone_beam import project


@pytest.fixture(scope="session")
def views():
    projected = project()
    projected.flags.writeable = False
    return projected
