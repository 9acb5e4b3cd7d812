import os

import pytest
from hypothesis import HealthCheck, settings

from shared.runtime.libraries import silence_libraries

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
silence_libraries()  # before OpenCV is loaded, as in `main`

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def rig(tmp_path):
    from tests.support.rig import Rig

    rig = Rig(tmp_path)
    yield rig
    rig.close()
