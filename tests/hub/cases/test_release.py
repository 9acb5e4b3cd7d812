"""What the hub asks of a release, and what brings a released case back."""

from datetime import timedelta

import pytest

from shared.cases import events, release
from shared.cases.events import Answer, CadResult, CadState, Pin, ReleaseChecks
from shared.cases.release import GapKind
from shared.cases.states import State
from shared.errors import RefusedError
from shared.imaging.marks import CadFindings, Mark
from shared.imaging.pictures import Stage
from shared.imaging.views import STANDARD_VIEWS, label_in

RCC, LCC, RMLO, LMLO = STANDARD_VIEWS


def cad(link, case_id, marks):
    image = next(iter(link.clinic.case(case_id).images))
    found = [Mark(kind="mass", x=10.5 + n, y=20, score=0.9, shown=True) for n in range(marks)]
    link.tell(case_id, CadResult(state=CadState.DONE, images=[image], findings=[CadFindings(marks=found)]))
    link.settle()
    return [Pin(image=image, x=mark.x, y=mark.y) for mark in found]


def test_the_gaps_are_listed_together_and_the_hub_names_them(link):
    case_id = link.exam(history={"symptoms": "lump, bloody discharge"})
    lcc = link.clinic.case(case_id).current_images[1]
    relabelled = events.ImageRelabelled(image=lcc.id, label=RCC, hanging=lcc.hanging)
    link.tell(case_id, relabelled, CadResult(state=CadState.RUNNING))
    link.settle()
    with pytest.raises(RefusedError, match=r"LCC is missing.*CAD is still running.*symptoms"):
        link.decide(case_id)
    case = link.hub.cases.get(case_id)
    assert [gap.kind for gap in release.gaps(case, dict.fromkeys(case.images, Stage.COMPLETE))] == [
        GapKind.VIEW_MISSING,
        GapKind.CAD_RUNNING,
        GapKind.SYMPTOMS,
    ]


@pytest.mark.parametrize("history", [{"symptoms": "Pain"}, {"lump_site": "Left"}, {"lumps": [{"side": "L"}]}])
def test_symptoms_are_acknowledged(link, history):
    case_id = link.exam(history=history)
    with pytest.raises(RefusedError, match="symptoms"):
        link.decide(case_id)
    link.decide(case_id, checks=ReleaseChecks(symptoms_acknowledged=True))


def test_a_reason_covers_the_views_that_it_names_and_no_others(link):
    case_id = link.exam(views=[RCC, RMLO, label_in("LCC spot")])
    link.clinic.exams.omit_views(case_id, [LMLO], "Left mastectomy")
    link.settle()
    with pytest.raises(RefusedError, match=r"yet\. LCC is missing, and nobody has said why\.$"):
        link.decide(case_id, checks=ReleaseChecks(missing_views_reason="  "))
    link.decide(case_id, checks=ReleaseChecks(missing_views_reason="Left mastectomy"))
    link.clinic.exams.omit_views(case_id, [LCC], "Left mastectomy")
    link.settle()
    link.decide(case_id)


def test_no_reason_releases_an_exam_with_no_views(link):
    with pytest.raises(RefusedError, match="no views"):
        link.decide(link.exam(views=[]), checks=ReleaseChecks(missing_views_reason="Declined"))


def test_a_view_seen_only_small_or_a_mark_not_shown_holds_a_release(link):
    case_id = link.exam()
    marks, images = cad(link, case_id, 2), tuple(link.clinic.case(case_id).images)
    with pytest.raises(RefusedError, match=r"LMLO has not been seen large.*mark on RCC"):
        link.decide(case_id, checks=ReleaseChecks(seen_large=images[:3], marks_shown=marks[:1]))
    link.decide(case_id, checks=ReleaseChecks(seen_large=images, marks_shown=marks))
    link.decide(case_id)  # as a script does
    assert link.hub.cases.get(case_id).state is State.ANSWERED


def test_cad_is_waited_for_one_minute(link):
    case_id = link.exam()
    link.tell(case_id, CadResult(state=CadState.RUNNING))
    link.settle()
    case = link.hub.cases.get(case_id)
    assert [release.cad_wait_s(case, case.cad_started_at + timedelta(seconds=s)) for s in (0, 59, 60)] == [
        60,
        1,
        0,
    ]


@pytest.mark.parametrize("checks", [None, ReleaseChecks(marks_shown=())])
@pytest.mark.parametrize(("marks", "state"), [(0, State.CLOSED), (1, State.OPEN)])
def test_marks_that_come_after_a_release_bring_the_case_back(link, monkeypatch, checks, marks, state):
    monkeypatch.setattr(release, "CAD_WAIT_S", 0)
    case_id = link.exam()
    link.tell(case_id, CadResult(state=CadState.RUNNING))
    link.settle()
    link.decide(case_id, checks=checks)
    link.act(case_id, events.Closed())
    shown = cad(link, case_id, marks)
    for case in (link.hub.cases.get(case_id), link.clinic.case(case_id)):
        assert (case.state, case.late_marks) == (state, bool(marks))
    if marks:
        link.decide(case_id, checks=ReleaseChecks(marks_shown=shown))
        assert not link.hub.cases.get(case_id).late_marks


def test_work_up_needs_a_finding_or_a_note(link):
    case_id = link.exam()
    with pytest.raises(RefusedError, match="a finding or a note"):
        link.decide(case_id, Answer.WORK_UP, text=" ")
    finding = {"id": "0" * 16, "number": 1, "figure": "arrow", "start": (0, 0), "end": (9, 9)}
    image = next(iter(link.clinic.case(case_id).images))
    link.act(case_id, events.FindingDrawn(finding=finding | {"image": image}))
    link.decide(case_id, Answer.WORK_UP, text="")
