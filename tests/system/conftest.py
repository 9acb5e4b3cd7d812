import pytest

from tests.support.storage import seaweed


@pytest.fixture(scope="module")
def new_bucket(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as make:
        yield make
