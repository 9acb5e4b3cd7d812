import pytest

from spoke.clinic import Clinic
from spoke.settings import SpokeSettings


@pytest.fixture
def clinic(tmp_path):
    """With no hub: all that a technologist does is queued."""
    with Clinic(tmp_path / "clinic", SpokeSettings(cad=False)) as clinic:
        yield clinic
