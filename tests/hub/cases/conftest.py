from contextlib import closing

import pytest

from tests.support.stepped import SteppedLink


@pytest.fixture
def link(tmp_path):
    with closing(SteppedLink(tmp_path)) as link:
        yield link
