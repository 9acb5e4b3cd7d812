"""A safe release, unsent work, second opinions, and what follows an answer, through the real windows."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel, QPushButton

from hub.workstation.rows import row_of
from hub.workstation.tone import Tone
from hub.workstation.ui.monitors import side_by_side
from shared.cases import conversation
from shared.cases.events import Answer, FollowUpEnded, HandedOver, Message, Outcome
from shared.cases.patients import History
from shared.cases.states import State
from shared.errors import RefusedError
from shared.imaging.marks import CadFindings, Mark
from shared.imaging.views import label_in
from shared.wire.api import Action
from spoke.service.runner import Service
from tests.support.rig import SMALL_MM
from tests.support.seat import report_marks

LAPTOP = side_by_side(1366, 768, 1)


def row(seat, case_id):
    worklist = seat.station.desk.worklist
    return row_of(worklist, seat.until(lambda: worklist.cases.get(case_id)))


def places(panel):
    return {each: each.mapToGlobal(QPoint()) for each in panel.findChildren(QPushButton) if each.isVisible()}


def test_stepping_through_a_normal_exam_is_all_that_its_release_needs(rig, sit):
    clinic = rig.clinic()
    case_id = rig.send(clinic, pixel_size_mm=SMALL_MM)
    report_marks(
        clinic, case_id, {"LCC": CadFindings(marks=(Mark(kind="mass", x=100, y=300, score=1, shown=True),))}
    )
    seat = sit(monitors=LAPTOP).open(case_id)
    decision = seat.sidebar.decision
    seat.until(lambda: seat.station.reading.cues)
    before = places(decision)
    assert row(seat, case_id).attention.text == "CAD ready"
    seat.click(decision.answers[Answer.NO_FURTHER])
    assert decision.text == "A release needs a closer look at RCC, LCC, RMLO, LMLO."
    seat.click(decision.send)
    assert "cannot be released" in decision.text and "mark" not in decision.text
    while seat.viewer.step.title != "CAD marks":
        seat.step("Space")
    seat.until(lambda: all(each.is_seen for each in seat.station.strip.entries))
    seat.press("Ctrl+Return")
    seat.until(decision.amend.isEnabled)
    checks = rig.case(case_id).verdict.decision.checks
    assert (len(checks.seen_large), len(checks.marks_shown)) == (4, 1)
    assert places(decision) == before


def test_one_key_goes_to_each_thing_that_a_release_lacks(rig, sit):
    clinic = rig.clinic()
    case_id = rig.send(clinic, rig.exam()[:3], pixel_size_mm=SMALL_MM)
    details = clinic.case(case_id).details.model_copy(
        update={"history": History(symptoms="bloody discharge")}
    )
    clinic.exams.correct(case_id, details, same_patient=True)
    seat = sit(monitors=LAPTOP).open(case_id)
    decision = seat.sidebar.decision
    seat.until(decision.symptoms.isVisible)
    assert (
        row(seat, case_id).flags == ("Symptoms", Tone.URGENT)
        and "bloody" in seat.sidebar.heading.history.text()
    )
    seat.step("Return", "Return")
    assert seat.viewer.step.title == "Both MLO"
    seat.press("Return")
    assert decision.symptoms.hasFocus()
    QTest.keyClick(seat.sidebar.window().windowHandle(), Qt.Key.Key_Space)
    seat.press("Return")
    asking = seat.station.room.dialog
    asking.reason.setCurrentText("Cannot lift the arm")
    seat.click(asking.go)

    seat.press("T")
    QTest.keyClick(
        seat.sidebar.window().windowHandle(), Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier
    )
    assert not seat.station.desk.pending(case_id) and rig.case(case_id).verdict is None
    seat.press("Ctrl+Return")
    checks = seat.until(lambda: rig.case(case_id).verdict).decision.checks
    assert checks.symptoms_acknowledged and checks.missing_views_reason == "Cannot lift the arm"


@pytest.mark.slow
def test_rulers_an_answer_and_a_note_outlast_another_case_and_a_lock_but_not_a_relabelling(rig, sit):
    clinic = rig.clinic()
    first, second = (
        rig.send(clinic, pixel_size_mm=SMALL_MM),
        rig.send(clinic, rig.exam(2.0)[:1], patient_id="Q-22"),
    )
    seat = sit().open(first)
    decision = seat.sidebar.decision
    seat.press("U")
    seat.point("RCC", (200, 200), (200, 250))
    seat.click(decision.answers[Answer.WORK_UP])
    QTest.keyClicks(decision.note, "Half a no")
    seat.sidebar.chat.typing.setPlainText("Half a mess")

    def unsent():
        words = decision.note.text(), seat.sidebar.chat.typing.toPlainText()
        return seat.view("RCC").caption.marks, decision.answers[Answer.WORK_UP].isChecked(), *words

    seat.open(second)
    assert unsent() == ("", False, "", "")
    seat.open(first)
    assert unsent() == ("20.0 mm", True, "Half a no", "Half a mess")
    seat.press("Ctrl+L")
    assert not decision.note.text() and not seat.station.strip.entries
    seat.until(lambda: rig.case(first).reader is None)
    seat.sign_in_again()
    seat.open(first)
    assert unsent() == ("20.0 mm", True, "Half a no", "Half a mess")

    seat.step("Space", "Space")
    image = next(each for each in clinic.case(first).current_images if str(each.label) == "LCC")
    clinic.exams.relabel(first, image.id, label_in("LXCCL"))
    seat.until(lambda: "has just changed" in decision.text)
    assert not decision.send.isEnabled() and decision.note.text() == "Half a no"
    assert [each.sheet.name for each in seat.station.strip.entries if not each.is_seen] == ["LXCCL"]


def test_a_case_is_passed_to_a_colleague_with_a_note(rig, sit):
    clinic = rig.clinic()
    case_id = rig.send(clinic, rig.exam(2.0)[:1])
    first, second = sit().open(case_id), sit("Dr Lind")
    with pytest.raises(RefusedError, match="not one of the hub's other radiologists"):
        first.station.desk.client.act(case_id, Action(fact=HandedOver(to="Dr Nobody")))
    passing = first.ask(first.sidebar.decision.pass_on)
    first.until(passing.colleague.count)
    passing.colleague.setCurrentIndex(0)
    passing.note.setText("Is this real?")
    first.click(passing.go)
    second.until(lambda: conversation.format_holder(clinic.case(case_id)) == "Passed to Dr Lind")
    second.until(lambda: row(second, case_id).attention.text == "your second opinion")
    first.until(first.sidebar.decision.take_over.isEnabled)
    second.open(case_id)
    assert "Dr Okafor asks Dr Lind for a second opinion: Is this real?" in second.sidebar.decision.text
    assert (
        rig.case(case_id).reader == "Dr Lind" and second.sidebar.decision.answers[Answer.WORK_UP].isEnabled()
    )


def test_a_work_up_stays_in_sight_through_an_outage_closing_and_a_lost_patient(rig, sit):
    clinic, seat = rig.clinic(sending=False), sit()
    with Service(clinic, with_originals=False):
        case_id = rig.send(clinic, rig.exam(2.0)[:1])
    decision, worklist = seat.open(case_id).sidebar.decision, seat.sidebar.worklist
    seat.click(decision.answers[Answer.WORK_UP])
    QTest.keyClicks(decision.note, "Mass")
    seat.click(decision.send)
    seat.until(lambda: row(seat, case_id).progress.text.startswith("Clinic offline: not told since"))
    assert row(seat, case_id).status == ("prompt work-up", Tone.URGENT)

    closing = seat.ask(decision.close_case)
    seat.until(closing.go.isEnabled)
    said = " ".join(each.text() for each in closing.findChildren(QLabel))
    assert "No original has reached the hub" in said and "Stays on the follow-up list: Prompt work-up" in said
    assert rig.case(case_id).state is State.ANSWERED
    seat.click(closing.go)
    seat.until(lambda: not worklist.ids)

    rig.start_sending(clinic)
    (item,) = seat.until(lambda: clinic.case(case_id).open_items)
    clinic.exams.mark_seen(case_id, list(clinic.case(case_id).unseen))
    clinic.exams.end_follow_up(case_id, FollowUpEnded(item=item.id, outcome=Outcome.UNREACHABLE), "Tess")
    later = sit("Dr Lind")
    later.until(lambda: later.sidebar.worklist.follow_up.text() == "Follow-up: 1 to review")
    later.click(later.sidebar.worklist.follow_up)
    assert later.sidebar.worklist.ids == [case_id]
    assert row(later, case_id).progress.text == "Prompt work-up: unreachable, to review"

    seat.until(lambda: "to acknowledge" in decision.text)
    items = seat.ask(decision.follow_up)
    seat.click(items.reopen)
    seat.until(items.go.isEnabled)
    items.outcome.setCurrentText("Referred")
    seat.click(items.go)
    assert "Say where" in items.problem.text()
    items.where.setText("St Mary's")
    seat.click(items.go)
    later.until(lambda: not later.sidebar.worklist.ids)

    result = seat.ask(decision.result)
    result.category.setCurrentIndex(result.category.findData("5"))
    seat.click(result.go)
    seat.until(lambda: "BI-RADS 5" in decision.text and "Act on the final result" in decision.text)
    seat.click(seat.ask(decision.close_case).go)
    seat.until(lambda: worklist.ids == [case_id])


def test_the_reader_is_called_signed_in_and_locked_in_words_that_name_nobody(rig, sit, monkeypatch):
    monkeypatch.setattr("hub.workstation.ui.summons._POLL_MS", 50)
    clinic, seat, rung = rig.clinic(), sit(), []
    seat.station.summons.rang.connect(rung.append)
    seat.until(lambda: seat.station.desk.worklist.is_loaded)
    case_id = rig.send(clinic, rig.exam(2.0)[:1], patient_name="Rivera^Ana")
    seat.until(lambda: rung == ["1 patient waiting"])
    seat.press("Ctrl+L")
    seat.until(lambda: seat.station.sign_in.waiting.text().startswith("1 patient waiting, the longest for"))
    clinic.exams.say(case_id, Message(text="Mrs Rivera must go soon"))
    seat.until(lambda: rung[1:] == ["1 patient waiting · 1 unread message"])
