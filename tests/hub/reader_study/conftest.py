from types import SimpleNamespace

import pytest

from shared.imaging.marks import CadFindings, Mark
from telemammo.phantom import make_exam
from tests.support.rig import SMALL_MM, wait_for
from tests.support.seat import report_marks
from tests.support.visitors import Visitor


@pytest.fixture
def admin(rig):
    with Visitor(rig).as_admin() as visitor:
        yield visitor


@pytest.fixture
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
    return SimpleNamespace(clinic=clinic, cases=cases, places={"RCC": right.place, "LCC": left.place})
