from contextlib import closing
from types import SimpleNamespace

import pytest

from shared.imaging.marks import CadFindings, Mark
from telemammo.phantom import make_exam
from tests.support.rig import SMALL_MM, Rig, wait_for
from tests.support.seat import report_marks
from tests.support.visitors import Visitor


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    """A module's tests share a hub. Each has readers and studies of its own."""
    with closing(Rig(tmp_path_factory.mktemp("rig"))) as rig:
        yield rig


@pytest.fixture(scope="module")
def admin(rig):
    with Visitor(rig).as_admin() as visitor:
        yield visitor


@pytest.fixture(scope="module")
def archive(rig):
    """Two women's CC views. Each has a mass on the left, which CAD marked, and a cluster on the right."""
    clinic, right, left = rig.clinic(), *make_exam(SMALL_MM)[:2]
    cue = Mark(kind="mass", x=left.place[0], y=left.place[1], score=0.9, shown=True)
    cases = []
    for number in range(2):
        cases.append(
            rig.send(
                clinic,
                rig.exam()[:2],
                patient_id=f"SECRET-{number}",
                patient_name="Secret^Ann",
                pixel_size_mm=SMALL_MM,
            )
        )
        report_marks(clinic, cases[-1], {"RCC": CadFindings(), "LCC": CadFindings(marks=[cue])})
    wait_for(lambda: all(rig.case(each).cad.images for each in cases))
    return SimpleNamespace(cases=cases, places={"RCC": right.place, "LCC": left.place})
