import gc
import multiprocessing
import os
import sys
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings
from pwdlib import PasswordHash
from pwdlib.hashers.argon2 import Argon2Hasher

from shared.runtime import workers
from shared.runtime.libraries import silence_libraries

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
for name in ("HTTPS_PROXY", "https_proxy", "no_proxy"):  # every hub here is on loopback
    os.environ.pop(name, None)
silence_libraries()  # before OpenCV is loaded, as in `main`

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Hundreds of hubs start in this process. The commands that tests run in other processes do without these two savings.
PasswordHash.recommended = lambda: PasswordHash([Argon2Hasher(time_cost=1, memory_cost=8, parallelism=1)])
if sys.platform == "linux":
    workers.START_METHOD = "forkserver"
    multiprocessing.set_forkserver_preload(["tests.support.preloaded"])


def pytest_collection_finish():
    gc.freeze()  # or each collection walks all that the test modules import


@pytest.fixture
def rig(tmp_path):
    from tests.support.rig import Rig

    rig = Rig(tmp_path)
    yield rig
    rig.close()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def rig_with(tmp_path, stack):
    """Makes a rig whose hub has the given settings."""
    from tests.support.rig import Rig

    def make(folder="rig", **settings):
        return stack.enter_context(closing(Rig(tmp_path / folder, **settings)))

    return make
