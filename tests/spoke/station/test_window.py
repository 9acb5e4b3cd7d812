"""The real window, against a real hub: an exam, its answer and its follow-up."""

from datetime import date, timedelta

import pypdfium2
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit

from shared.cases.events import RELEASE_TEXT, Answer, Outcome
from shared.cases.findings import Position
from shared.cases.states import State
from shared.imaging.views import Laterality, ViewLabel
from shared.ui.breast_diagram import Spot
from shared.wire.trust import KnownHub
from spoke.clinic import Clinic
from spoke.intake.files import SendOptions, queue_files
from spoke.settings import SpokeSettings
from spoke.station.model.answer import Tone
from spoke.station.model.steps import ExamStep
from spoke.station.ui.prompts import Prompt
from spoke.store.state import Enrolment
from spoke.store.technologists import Technologists
from tests.support.rig import Rig
from tests.support.samples import LABELS, cases, labels, write_films
from tests.support.station import decide, draw, until

pytestmark = pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")

LML = ViewLabel(side="L", view="ML")


def pdf_text(path):
    return " ".join(
        " ".join(page.get_textpage().get_text_range().split()) for page in pypdfium2.PdfDocument(path)
    )


def test_from_first_run_to_the_answer(rig, hands, tmp_path):
    with Clinic(tmp_path / "new", SpokeSettings(cad=False)) as clinic:
        her = hands(clinic, technologist="")
        page = her.station.sign_in_page
        typed = str(rig.hub.invite_site("Ridge", rig.url)), "Ama", "4821", "4812"
        for field, text in zip((page.code, page.name, page.pin, page.pin_again), typed, strict=True):
            field.setText(text)
        assert "4" not in page.pin.displayText() + page.pin_again.displayText()
        her.click(page.go)
        her.sees("The two PINs differ")
        page.pin_again.setText("4821")
        her.click(page.go)
        until(her.exam.isVisible)
        assert not her.exam.chat.isVisible()
        rig.start_sending(clinic)
        case_id = her.send_exam(rig.exam(), name="<b>Doe</b>, Jane", symptoms="pain")
        rig.wait_until_complete(clinic, case_id)
        at_hub, reader = rig.case(case_id), rig.reader()
        assert (labels(at_hub.current_images), at_hub.finished) == (list(LABELS), True)
        assert str(at_hub.details.patient) == "P-1, <b>Doe</b>, Jane, born 1962-03-24"
        until(lambda: her.exam.heading.steps.done == set(ExamStep) - {ExamStep.ANSWER})

        her.exam.chat.typing.setPlainText("She is anxious.")
        her.click(her.exam.chat.send_button)
        until(
            lambda: ("message", "Ama") in [(event.fact.kind, event.actor) for event in reader.events(case_id)]
        )
        finding = draw(reader, case_id, "LCC", (100, 200), confirmed=Position(clock=2, nipple_mm=50))
        decide(reader, case_id, Answer.INSTEAD, "", finding, views=[LML], retakes=[LABELS["RCC"]])
        her.sees("Please do: LML, retake RCC.")
        her.sees("Left breast, 2 o'clock, 50 mm from the nipple")
        (shown,), slot = her.exam.board.findings, her.card("LML")
        assert shown.pictures[0].shown.findings == (finding,)
        assert shown.diagram.spots == (Spot(Laterality.LEFT, 2, 0.5),)
        until(lambda: shown.y() == slot.y() and shown.geometry().right() < slot.x())
        for title, view in (("LML", "LMLO"), ("RCC", "RCC")):
            files = write_films(tmp_path / title, 7, "scan.tif", [view])
            her.drop(files, on=her.card(title, lambda slot: slot.item))
        her.click(her.exam.send_button)
        until(lambda: len(her.case.live_images) == 6)
        rig.wait_until_complete(clinic, case_id)
        assert sorted(labels(rig.case(case_id).current_images)) == sorted([*LABELS, "LML"])

        her.click(her.exam.next_button)
        until(lambda: her.case is None)
        assert her.exam.details.fields["patient_id"].text() == ""
        decide(reader, case_id, Answer.NO_FURTHER)
        her.click(her.sidebar.news_button)
        her.sees(RELEASE_TEXT)
        until(lambda: rig.case(case_id).verdict.id not in rig.case(case_id).unseen)
        her.station.dispatcher.close()


def test_a_work_up_is_urgent_and_stays_listed_until_it_has_an_outcome(rig, hands, tmp_path):
    clinic, reader = rig.clinic(), rig.reader()
    her = hands(clinic)
    case_id = her.send_exam(rig.exam(), name="<i>Doe</i>, Jane", phone="555 0199")
    rig.wait_until_complete(clinic, case_id)
    decide(reader, case_id, Answer.NO_FURTHER)
    until(lambda: her.exam.answer.tone is Tone.CLEAR)
    her.click(her.exam.heading.presence_button)
    her.click(her.exam.next_button)
    finding = draw(reader, case_id, "LCC", (100, 200), kind="mass")
    decide(reader, case_id, Answer.WORK_UP, "Refer this week.", finding)
    until(lambda: her.sidebar.news_button.property("role") == "urgent")
    her.click(her.sidebar.news_button)
    her.sees("Urgent. Needs prompt work-up.")
    her.sees("Phone: 555 0199")

    her.click(her.exam.follow_ups.attempt_button)
    her.answer("Log it", "Rang twice, no answer")
    assert "Call back: Prompt work-up" in her.row(her.sidebar.follow_ups) and "1 attempt" in her.on_screen()
    her.click(her.exam.follow_ups.buttons["Prompt work-up"])
    outcome, referral, _ = her.prompt().fields
    her.click(outcome.buttons["Referred"])
    her.answer("Record")
    her.sees("Say where the patient was referred")
    for field, text in zip(
        referral.findChildren(QLineEdit), ("St Mary's", str(date.today() + timedelta(3))), strict=True
    ):
        field.setText(text)
    her.answer("Record")
    assert her.sidebar.follow_ups.entries == []
    until(
        lambda: (ending := rig.case(case_id).follow_ups.root[0].ending) and ending.outcome is Outcome.REFERRED
    )

    her.choose(her.exam.heading.case_button, "Referral slip")
    her.save_as(tmp_path / "slip.pdf")
    for words in (
        "<i>Doe</i>, Jane",
        "Finding 1: mass",
        "Left breast",
        "Prompt work-up",
        "St Mary's",
        "Dr Okafor",
    ):
        assert words in pdf_text(tmp_path / "slip.pdf")
    her.click(her.station.log_button)
    her.answer("Make the PDF")
    her.save_as(tmp_path / "log.pdf")
    assert "Needs prompt work-up" in pdf_text(tmp_path / "log.pdf")

    her.click(her.exam.follow_ups.buttons["Prompt work-up"])
    her.answer("Open it again")
    assert [entry.id for entry in her.sidebar.follow_ups.entries] == [case_id]
    her.choose(her.exam.heading.case_button, "Withdraw the case")
    her.answer("Withdraw", "Wrong films")
    until(lambda: rig.case(case_id).state is State.WITHDRAWN)
    assert "Withdrawn, still to do" in her.row(her.sidebar.follow_ups)


def test_the_banner_stays_while_ultrasound_is_owed(rig, hands, tmp_path):
    clinic, reader = rig.clinic(), rig.reader()
    her = hands(clinic)
    case_id = her.send_exam(rig.exam())
    rig.wait_until_complete(clinic, case_id)
    decide(reader, case_id, Answer.INSTEAD, views=[LML], ultrasound=True)
    her.drop(write_films(tmp_path, 7, "scan.tif", ["LMLO"]), on=her.card("LML"))
    her.click(her.exam.send_button)
    her.sees("Still to do: Ultrasound.")


def test_offline_each_row_says_what_has_not_got_through(tmp_path, hands):
    rig = Rig(tmp_path, phone="555 0142", overdue_minutes=0.001)
    try:
        her = hands(clinic := rig.clinic())
        her.sees("Ring the hub on 555 0142.")
        case_id = her.send_exam(rig.exam())
        rig.wait_until_complete(clinic, case_id)
        draw(rig.reader(), case_id, "LCC", (100, 200))
        her.sees("A case is overdue.")
        until(lambda: "Dr Okafor is reading" in her.row() and "All sent" in her.on_screen())
        rig.stop_hub()
        her.sees("Offline")
        her.choose(her.exam.heading.case_button, "Correct")
        her.type(her.prompt().fields[0], accession="A-2")
        her.answer("Save")
        until(lambda: "Not sent since" in her.row())
        assert her.row().endswith(": correction") and ExamStep.SENT not in her.exam.heading.steps.done
        assert not any(words in her.row() + her.on_screen() for words in ("All sent", "is reading"))
        rig.start_hub()
        her.sees("All sent")
        assert rig.case(case_id).details.accession == "A-2"
        her.station.dispatcher.close()
    finally:
        rig.close()


@pytest.mark.parametrize(("answer", "is_typo"), [("A typo: same woman", True), ("Another woman", False)])
def test_a_new_id_is_a_typo_or_another_woman(clinic, hands, tmp_path, answer, is_typo):
    her = hands(clinic)
    her.send_exam(write_films(tmp_path), symptoms="pain")
    her.choose(her.exam.heading.case_button, "Correct")
    her.type(her.prompt().fields[0], patient_id="P-2", name="Brown, Ruth")
    her.answer("Save")
    assert her.case.details.patient.id == "P-1"
    her.answer(answer)
    assert (her.case.details.patient.id, her.case.details.history.has_symptoms) == ("P-2", is_typo)
    assert [entry.title for entry in her.sidebar.today.entries] == ["Brown, Ruth", "Doe, Jane"][
        : 1 if is_typo else 2
    ]
    assert her.dialog(Prompt) is None


def test_the_history_and_a_lump_go_with_the_exam_and_a_search_finds_it(clinic, hands, tmp_path):
    her = hands(clinic)
    her.click(her.exam.details.history_button)
    (history,) = her.prompt().fields
    her.click(history.answers["hormones"].buttons["Yes"])
    at = history.diagram.position_of(Spot(Laterality.RIGHT, 10, 0.6)).toPoint()
    QTest.mouseClick(history.diagram, Qt.MouseButton.LeftButton, pos=at)
    her.answer("Done")
    case_id = her.send_exam(write_films(tmp_path))
    stated = her.case.details.history
    assert (stated.hormones, stated.family_history) == (True, None)
    assert list(map(str, stated.lumps)) == ["right breast at 10 o'clock"]
    for typed, found in (("jane d", [case_id]), ("x", [])):
        her.sidebar.search.setText(typed)
        her.settle()
        assert [entry.id for entry in her.sidebar.found.entries] == found


def test_every_control_has_a_name(clinic, hands, tmp_path):
    her = hands(clinic)
    her.send_exam(write_films(tmp_path))
    her.exam.enlarge(her.cards[0].slot)
    her.station.settings_button.click()
    for kind in (QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit):
        for each in her.station.findChildren(kind):
            is_part = isinstance(each.parent(), QComboBox | QLineEdit) or each.objectName().startswith(
                "Scroll"
            )
            has_words = isinstance(each, QAbstractButton) and each.text()
            assert each.accessibleName() or has_words or is_part or each.isHidden() or not each.isEnabled(), (
                each
            )


def test_it_locks_when_idle_and_asks_before_closing_on_a_queue(tmp_path, hands):
    with Clinic(tmp_path / "clinic", SpokeSettings(cad=False, lock_minutes=0.03)) as clinic:
        enrol_offline(clinic)
        case_id = queue_files(clinic, write_films(tmp_path / "exam"), SendOptions("P-1", "Doe, Jane")).id
        her = hands(clinic, technologist="")
        page = her.station.sign_in_page
        for pin, expected in (("0000", lambda: page.problem.text()), ("4821", her.exam.isVisible)):
            page.pin.setText(pin)
            her.click(page.go)
            until(expected)
        her.station.show_case(case_id)
        her.sees("Doe")
        her.exam.case_actions().menu(print)["Correct the details…"]()
        her.exam.enlarge(her.cards[0].slot)
        until(page.isVisible)
        assert "Doe" not in her.on_screen() and not page.pin.text()
        assert her.dialog(Prompt) is None
        assert not her.station.close()
        assert "It goes on in the background" in her.prompt().detail.text()
        her.click(her.prompt().buttons["Close"])
        until(her.station.isHidden)
        assert [case.id for case in cases(clinic)] == [case_id]


def enrol_offline(clinic):
    Technologists(clinic.database).add("Ama", "4821")
    with clinic.database.write() as connection:
        hub = KnownHub(url="https://127.0.0.1:1")  # never dialled: no sender runs
        Enrolment(hub=hub, site="0" * 16, name="Ridge", credential="none").write(connection)
