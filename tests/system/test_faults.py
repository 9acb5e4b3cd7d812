import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process's files")
@pytest.mark.slow
def test_nothing_is_lost_doubled_or_mixed_up(tmp_path):
    from tests.system.fault_run import run

    done = run(tmp_path, faults=40, seed=1)
    assert done["restore_hub"] >= 1
    assert done["messages"] >= 5
