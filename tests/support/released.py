"""The data that release 0.1.0 wrote, unpacked for a test. tests/fixtures/README.md says what it holds."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from spoke.clinic import Clinic
from spoke.settings import SpokeSettings

FOLDER = Path(__file__).parents[1] / "fixtures" / "0.1.0"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
CASES = EXPECTED["cases"]


def unpack(folder):
    """Give `folder` its `hub`, `spoke`, `backup` and `bundles`. `Rig(folder)` then serves that hub."""
    shutil.unpack_archive(FOLDER / "data.tar.xz", folder, filter="data")
    return folder


@contextmanager
def clinic_of(rig):
    """The unpacked clinic, pointed at the port that the rig's hub has now."""
    with Clinic(rig.folder / "spoke", SpokeSettings(cad=False)) as clinic:
        enrolment = clinic.require_enrolment()
        hub = enrolment.hub.model_copy(update={"url": rig.url})
        with clinic.database.write() as connection:
            enrolment.model_copy(update={"hub": hub}).write(connection)
        yield clinic
