"""The rules on deciding, as the hub enforces them and the clinic learns of them."""

from contextlib import closing
from dataclasses import dataclass

import pytest

from shared.cases import events
from shared.cases.events import Answer, Presence, Procedures
from shared.cases.states import State
from shared.errors import RefusedError
from shared.files import read_source
from shared.imaging.pictures import Stage
from shared.imaging.views import STANDARD_VIEWS
from shared.record import new_id
from shared.wire.api import Action
from tests.support.rig import Rig, wait_for

RMLO = STANDARD_VIEWS[2]


@dataclass
class Room:
    clinic: object
    reader: object
    case_id: str
    films: list

    def act(self, fact, reader=None):
        return (reader or self.reader).act(self.case_id, Action(fact=fact))

    def decide(self, answer=Answer.NO_FURTHER, stage=Stage.COMPLETE, reader=None, **fields):
        case = self.reader.case(self.case_id)
        seen = {"basis": dict.fromkeys(case.images, stage), "revision": case.revision}
        seen["checks"] = events.ReleaseChecks(missing_views_reason="Declined")
        seen["text"] = "Spiculated mass" if answer is Answer.WORK_UP else ""
        return self.act(events.Decision(answer=answer, **seen | fields), reader)

    def settled(self):
        """The case, once both ends agree on it."""
        wait_for(lambda: self.clinic.progress(self.case_id).done)
        logged = {event.id for event in self.reader.events(self.case_id) if event.fact.kind != "accessed"}
        wait_for(lambda: logged <= {event.id for event in self.clinic.history(self.case_id) if event.seq})
        here, there = self.clinic.case(self.case_id), self.reader.case(self.case_id)
        assert (here.state, here.verdicts, here.wanted) == (there.state, there.verdicts, there.wanted)
        return here


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("rig"))) as rig:
        yield rig


@pytest.fixture(scope="module")
def ends(rig):
    return rig.clinic(), rig.reader()


@pytest.fixture
def room(rig, ends):
    (clinic, reader), paths = ends, rig.exam(1.0)
    case_id = rig.send(clinic, paths[:2], patient_id=new_id())
    room = Room(clinic, reader, case_id, [clinic.store.keep(read_source(path), 75) for path in paths[2:]])
    room.act(events.Claimed())
    return room


def test_a_release_needs_every_view_seen_complete_and_the_exam_finished(room):
    with pytest.raises(RefusedError, match="has not been seen large"):
        room.decide(stage=Stage.PREVIEW, confirmed_early=True)
    room.clinic.exams.add(room.case_id, room.films[:1])
    room.settled()
    with pytest.raises(RefusedError, match="not finished"):
        room.decide()
    room.clinic.exams.finish(room.case_id)
    room.settled()
    room.decide()
    assert room.settled().verdict.decision.answer is Answer.NO_FURTHER


def test_an_early_order_is_confirmed_and_its_views_reopen_the_case(room):
    order = {"answer": Answer.INSTEAD, "procedures": Procedures(views=(RMLO,)), "stage": Stage.FIRST_LOOK}
    with pytest.raises(RefusedError, match="blur may be compression"):
        room.decide(**order)
    room.decide(**order, confirmed_early=True)
    assert room.settled().wanted == [RMLO]
    room.clinic.exams.add(room.case_id, room.films[:1], finished=True)
    case = room.settled()
    assert (case.state, case.wanted, case.verdict, case.follow_up) == (State.OPEN, [], None, False)


def test_two_readers_cannot_both_decide(rig, room):
    other = rig.reader("Dr Other")
    for attempt in (lambda: room.act(events.Claimed(), other), lambda: room.decide(reader=other)):
        with pytest.raises(RefusedError, match="Dr Okafor is reading"):
            attempt()
    first = room.decide()
    room.act(events.Claimed(take_over=True), other)
    with pytest.raises(RefusedError, match="Amend"):
        room.decide(Answer.WORK_UP, reader=other)
    room.decide(Answer.WORK_UP, reader=other, amends=first.id)
    assert [verdict.reader for verdict in room.settled().verdicts] == ["Dr Okafor", "Dr Other"]


def test_a_correction_voids_the_decision_and_one_made_without_it_is_refused(room):
    room.decide()
    before = room.settled()
    details = before.details.model_copy(
        update={"patient": before.details.patient.model_copy(update={"id": "P-2"})}
    )
    assert (
        room.clinic.exams.correct(room.case_id, details).verdict is None
    )  # at once, before the hub has heard
    case = room.settled()
    assert (case.state, case.verdicts[0].voided) == (State.OPEN, True)
    with pytest.raises(RefusedError, match="just changed"):
        room.decide(revision=before.revision)


def test_withdrawing_a_film_voids_the_decision_that_rested_on_it(room):
    room.decide()
    room.clinic.exams.withdraw(room.case_id, next(iter(room.settled().images)), "Another woman's film")
    case = room.settled()
    assert (case.state, len(case.current_images)) == (State.OPEN, 1)


def test_a_request_after_the_patient_has_left_needs_a_call_back(room):
    room.clinic.exams.set_presence(room.case_id, Presence.GONE)
    room.decide(Answer.WORK_UP)
    assert room.settled().needs_call_back
    room.clinic.exams.record_call_back(room.case_id, "Rang twice, no answer")
    assert room.settled().needs_call_back
    (item,) = room.settled().open_items
    room.clinic.exams.end_follow_up(room.case_id, events.FollowUpEnded(item=item.id, outcome="done"), "Ana")
    assert not room.settled().needs_call_back


def test_only_a_decided_case_closes_and_a_closed_one_takes_no_decision(room):
    with pytest.raises(RefusedError, match="while the case is open"):
        room.act(events.Closed())
    decision = room.decide()
    room.act(events.Closed())
    room.act(events.Claimed())
    with pytest.raises(RefusedError, match="while the case is closed"):
        room.decide(amends=decision.id)
    assert room.case_id not in [case.id for case in room.reader.worklist().cases]


def test_an_action_sent_twice_counts_once(room):
    action = Action(fact=events.Message(text="Once"))
    assert room.reader.act(room.case_id, action) == room.reader.act(room.case_id, action)
