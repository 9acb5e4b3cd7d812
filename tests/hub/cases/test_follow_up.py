"""Follow-up items at both ends, from the asking to the ending."""

import json
import subprocess
import time
from datetime import UTC, date, datetime, timedelta

import pytest

from hub.admin import alerts
from hub.cases.cycle_stats import Selection
from shared.cases import conversation, events
from shared.cases.events import Answer, FollowUpEnded, Outcome, Procedures
from shared.cases.states import State
from shared.errors import RefusedError
from shared.imaging.views import STANDARD_VIEWS, label_in
from shared.wire.api import Search
from tests.support.servers import TELEMAMMO

SPOT, LATERAL = label_in("LCC spot"), label_in("RML")


def ask(link, patient_id="P-1", **procedures):
    case_id = link.exam(patient_id)
    link.decide(
        case_id, Answer.INSTEAD if procedures else Answer.WORK_UP, procedures=Procedures(**procedures)
    )
    link.settle()
    return case_id


def end(link, case_id, outcome, actor="Ana", **fields):
    item = link.clinic.case(case_id).open_items[-1]
    link.clinic.exams.end_follow_up(case_id, FollowUpEnded(item=item.id, outcome=outcome, **fields), actor)
    link.settle()
    return item.id


def correct_to(link, case_id, patient_id):
    details = link.clinic.case(case_id).details.model_dump() | {
        "patient": {"id": patient_id, "name": "Brown"}
    }
    link.tell(case_id, events.Corrected(details=details, same_patient=False))
    link.settle()


def test_an_attempt_and_closing_end_nothing(link):
    case_id = ask(link)
    link.clinic.exams.record_call_back(case_id, "Rang twice, no answer", "Ana")
    link.act(case_id, events.Closed())
    link.settle()
    assert link.clinic.case(case_id).needs_call_back
    command = [*TELEMAMMO, "hub", "follow-ups", "--json", "--data", link.hub.folder]
    (row,) = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    due = str(datetime.now(UTC).date() + timedelta(7))
    expected = {"case": case_id, "site": "Ridge", "patient_id": "P-1", "kind": "work_up", "due": due}
    assert row == row | expected | {"attempts": 1, "overdue": False, "needs_review": False}
    assert [each["id"] for each in json.loads(link.hub.follow_ups.summaries_json())] == [case_id]


def test_a_view_ends_its_own_item_and_ultrasound_outlasts_a_release(link):
    case_id = ask(link, views=[SPOT, LATERAL], ultrasound=True)
    link.add_view(case_id, SPOT)
    link.settle()
    assert link.listed() == ["RML", "ultrasound"]
    link.decide(case_id)
    assert link.listed() == ["ultrasound"]


def test_a_second_order_adds_to_the_first_and_keeps_its_attempts(link):
    case_id = ask(link, views=[SPOT], more_views=True, ultrasound=True)
    link.clinic.exams.record_call_back(case_id, "Coming back at noon", "Ana")
    link.add_view(case_id, STANDARD_VIEWS[0])
    link.settle()
    link.decide(case_id, Answer.INSTEAD, procedures=Procedures(views=[LATERAL], ultrasound=True))
    listed = {each.view or each.kind: each.attempts for each in link.hub.follow_ups.listed()}
    assert listed == {str(SPOT): 1, "ultrasound": 1, "RML": 0}


def test_an_amendment_replaces_what_was_asked(link):
    link.decide(ask(link))
    assert link.listed() == []


def test_a_view_that_is_withdrawn_or_relabelled_gives_its_item_back(link):
    case_id = ask(link, views=[SPOT, LATERAL])
    image = link.add_view(case_id, SPOT)
    link.tell(case_id, events.ImageRelabelled(image=image, label=LATERAL, hanging={}))
    link.settle()
    assert link.listed() == [str(SPOT)]
    link.tell(case_id, events.Withdrawn(picture=image))
    link.settle()
    assert link.listed() == [str(SPOT), "RML"]


@pytest.mark.parametrize("outcome", [Outcome.DECLINED, Outcome.UNREACHABLE])
def test_a_lost_patient_stays_listed_until_a_radiologist_acknowledges(link, outcome):
    case_id = ask(link)
    item = end(link, case_id, outcome)
    assert not link.clinic.case(case_id).needs_call_back
    assert link.hub.follow_ups.counts() == [("Ridge", 0, 0, 1)]
    link.act(case_id, events.FollowUpReopened(item=item))
    link.settle()
    assert link.clinic.case(case_id).needs_call_back
    with pytest.raises(RefusedError, match="does not wait"):
        link.act(case_id, events.FollowUpAcknowledged(item=item))
    end(link, case_id, outcome)
    link.act(case_id, events.FollowUpAcknowledged(item=item))
    assert link.listed() == []


def test_a_patient_who_comes_for_the_view_after_all_is_not_lost(link):
    case_id = ask(link, views=[SPOT])
    end(link, case_id, Outcome.UNREACHABLE)
    link.add_view(case_id, SPOT)
    link.settle()
    assert link.listed() == [] and link.hub.follow_ups.figures(Selection(0, time.time()))[0].lost == 0


@pytest.mark.parametrize(
    ("outcome", "fields", "reason"),
    [
        ("referred", {"where": "St Mary's"}, "where the patient was referred"),
        ("declined", {"actor": ""}, "named person"),
        ("cancelled", {"note": "Not needed"}, "cannot end as cancelled"),
        ("arrived", {}, "cannot end as arrived"),
        ("done", {}, "cannot end as done"),
    ],
)
def test_an_ending_is_a_chosen_outcome_with_a_name(link, outcome, fields, reason):
    with pytest.raises(RefusedError, match=reason):
        end(link, ask(link, views=[SPOT]), outcome, **fields)


def test_a_referral_is_told_in_the_conversation(link):
    case_id = ask(link)
    end(link, case_id, "referred", where="St Mary's", when=date(2026, 2, 1))
    last = conversation.entries(link.hub.cases.get(case_id), link.hub.cases.events(case_id))[-1]
    assert (last.author, last.text) == ("Ana", "Prompt work-up. Referred to St Mary's for 2026-02-01")
    assert link.listed() == []


def test_a_voided_work_up_stays_in_sight_until_it_is_decided_again(link):
    case_id = ask(link)
    correct_to(link, case_id, "P-2")
    (row,) = link.hub.follow_ups.listed()
    assert (row.patient_id, row.voided, link.clinic.case(case_id).needs_call_back) == ("P-2", True, True)
    link.decide(case_id, Answer.WORK_UP)
    assert [each.voided for each in link.hub.follow_ups.listed()] == [False]


def test_the_wrong_womans_referral_does_not_settle_the_right_ones(link):
    case_id = ask(link)
    end(link, case_id, "referred", where="St Mary's", when=date(2026, 2, 1))
    correct_to(link, case_id, "P-2")
    assert link.listed() == ["work_up"]


def test_a_withdrawn_cases_item_waits_for_a_person(link):
    case_id = ask(link)
    link.tell(case_id, events.Withdrawn())
    link.settle()
    (item,) = link.clinic.case(case_id).open_items
    assert link.listed() == ["work_up"]
    link.act(case_id, FollowUpEnded(item=item.id, outcome="cancelled", note="Sent again as a new case"))
    assert link.listed() == []


def test_items_and_their_endings_come_back_after_a_restore(link):
    link.back_up()
    waits, lost, known = (ask(link, name) for name in "ABC")
    end(link, lost, "unreachable")
    link.act(known, events.FollowUpAcknowledged(item=end(link, known, "declined")))
    link.settle()
    before = link.hub.follow_ups.listed()
    link.restore()
    link.settle()
    assert link.hub.follow_ups.listed() == before
    assert {each.case for each in before} == {waits, lost}


@pytest.mark.parametrize(
    ("procedures", "state"), [({}, State.ANSWERED), ({"ultrasound": True}, State.ORDERED)]
)
def test_closing_is_undone_by_a_reader_or_by_the_clinics_message(link, procedures, state):
    case_id = ask(link, **procedures)
    with pytest.raises(RefusedError, match="not closed"):
        link.act(case_id, events.Reopened())
    link.act(case_id, events.Closed())
    link.act(case_id, events.Reopened())
    link.act(case_id, events.Closed())
    assert link.hub.cases.search(Search())[1] == []
    link.tell(case_id, events.Message(text="Still cannot reach her"))
    link.settle()
    assert [(each.state, each.unread) for each in link.hub.cases.search(Search())[1]] == [(state, 1)]
    assert link.clinic.case(case_id).state is state


def test_open_and_overdue_items_raise_warnings_that_name_no_patient(link, monkeypatch):
    case_id = ask(link)
    assert [(each.kind, each.case) for each in alerts.current(link.hub)] == [("call_back", case_id)]
    monkeypatch.setattr(link.hub.follow_ups, "today", lambda: date.today() + timedelta(9))
    _, late = alerts.current(link.hub)
    assert (late.kind, late.text) == ("follow_up", "Follow-up at Ridge: 1 open, 1 overdue, 0 for review.")


def test_a_patient_whom_nobody_marked_as_gone_is_called_back_the_next_day(link, monkeypatch):
    link.decide(link.exam(presence="waiting"), Answer.WORK_UP)
    assert alerts.current(link.hub) == []
    monkeypatch.setattr(link.hub.follow_ups, "today", lambda: date.today() + timedelta(1))
    assert [each.kind for each in alerts.current(link.hub)] == ["call_back"]


def test_the_programmes_figures(link):
    link.decide(link.exam("normal"))
    link.decide(ask(link, "amended"))
    ask(link, "open")
    link.add_view(ask(link, "spared", views=[SPOT]), SPOT)
    end(link, ask(link, "lost"), "unreachable")
    for days in (4, 10):
        end(
            link,
            ask(link, f"after {days}"),
            "referred",
            where="Hospital",
            when=date.today() + timedelta(days),
        )
    assert link.hub.follow_ups.figures(Selection(0, time.time())) == [("Ridge", 5, 1, 2, 7, 1, 1)]
    assert link.hub.follow_ups.figures(Selection(0, time.time(), waiting_only=True)) == []
