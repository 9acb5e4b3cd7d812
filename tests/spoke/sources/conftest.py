from contextlib import ExitStack

import pytest

from spoke.clinic import Clinic
from spoke.intake.routing import SourceRunner
from spoke.settings import SpokeSettings


@pytest.fixture
def receiving(tmp_path):
    """A clinic with these settings whose sources are running, and its Reception."""
    with ExitStack() as stack:

        def start(**settings):
            clinic = stack.enter_context(Clinic(tmp_path / "clinic", SpokeSettings(cad=False, **settings)))
            return clinic, stack.enter_context(SourceRunner(clinic))

        yield start
