"""The real window, against a real hub: an exam, its answer and its follow-up."""

from datetime import date, timedelta

import pypdfium2
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit, QPushButton

from shared.cases.events import RELEASE_TEXT, Answer, Message, Outcome
from shared.cases.findings import Position
from shared.cases.states import State
from shared.files import Profile
from shared.imaging.views import Laterality, Modifier, ViewLabel
from shared.ui.breast_diagram import Spot
from shared.wire.api import Action
from shared.wire.trust import KnownHub
from spoke.clinic import Clinic
from spoke.intake.files import SendOptions, queue_files
from spoke.settings import SpokeSettings
from spoke.station.model.answer import Severity
from spoke.station.model.steps import ExamStep
from spoke.station.ui.prompts import Prompt
from spoke.station.ui.viewer import FilmViewer
from spoke.store.state import Enrolment
from spoke.store.technologists import Technologists
from tests.support.rig import Rig
from tests.support.samples import LABELS, PIXEL_MM, cases, labels, write_films
from tests.support.station import decide, draw, until

pytestmark = pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")

SIZED = Profile(pixel_size_mm=PIXEL_MM)
LML = ViewLabel(side="L", view="ML")


def pdf_text(path):
    return " ".join(
        " ".join(page.get_textpage().get_text_range().split()) for page in pypdfium2.PdfDocument(path)
    )


def test_from_first_run_to_the_answer(rig, hands, tmp_path):
    with Clinic(tmp_path / "new", SpokeSettings(cad=False, files=SIZED)) as clinic:
        tech = hands(clinic, technologist="")
        page = tech.station.sign_in_page
        typed = str(rig.hub.invite_site("Ridge", rig.url)), "Ama", "4821", "4812"
        for field, text in zip((page.code, page.name, page.pin, page.pin_again), typed, strict=True):
            field.setText(text)
        assert "4" not in page.pin.displayText() + page.pin_again.displayText()
        tech.click(page.go)
        tech.sees("The two PINs differ")
        page.pin_again.setText("4821")
        page.proxy.setText("ftp://")
        tech.click(page.go)
        tech.sees("A setting is wrong (proxy")
        page.proxy.clear()
        tech.click(page.go)
        until(tech.exam.isVisible)
        assert not tech.exam.chat.isVisible()
        rig.start_sending(clinic)
        case_id = tech.send_exam(rig.exam(), name="<b>Doe</b>, Jane", symptoms="pain")
        rig.wait_until_complete(clinic, case_id)
        at_hub, reader = rig.case(case_id), rig.reader()
        assert (labels(at_hub.current_images), at_hub.finished) == (list(LABELS), True)
        assert str(at_hub.details.patient) == "P-1, <b>Doe</b>, Jane, born 1962-03-24"
        until(lambda: tech.exam.heading.steps.done == set(ExamStep) - {ExamStep.ANSWER})

        assert not tech.exam.chat.isVisible()
        tech.click(tech.exam.heading.chat_button)
        tech.exam.chat.typing.setPlainText("She is anxious.")
        tech.click(tech.exam.chat.send_button)
        until(
            lambda: ("message", "Ama") in [(event.fact.kind, event.actor) for event in reader.events(case_id)]
        )
        finding = draw(reader, case_id, "LCC", (100, 200), confirmed=Position(clock=2, nipple_mm=50))
        decide(reader, case_id, Answer.INSTEAD, "", finding, views=[LML], retakes=[LABELS["RCC"]])
        tech.sees("Please do: LML, retake RCC.")
        tech.sees("Left breast, 2 o'clock, 50 mm from the nipple")
        (shown,), slot = tech.exam.board.findings, tech.card("LML")
        assert shown.pictures[0].shown.findings == (finding,)
        assert shown.diagram.spots == (Spot(Laterality.LEFT, 2, 0.5),)
        until(lambda: shown.y() == slot.y() and shown.geometry().right() < slot.x())
        assert shown.pictures[0].width() > 170
        for title, view in (("LML", "LMLO"), ("RCC", "RCC")):
            files = write_films(tmp_path / title, 7, "scan.tif", [view])
            tech.drop(files, on=tech.card(title, lambda slot: slot.item))
        tech.click(tech.exam.send_button)
        until(lambda: len(tech.case.live_images) == 6)
        rig.wait_until_complete(clinic, case_id)
        assert sorted(labels(rig.case(case_id).current_images)) == sorted([*LABELS, "LML"])

        tech.click(tech.exam.next_button)
        until(lambda: tech.case is None)
        assert tech.exam.details.fields["patient_id"].text() == ""
        reader.act(case_id, Action(fact=Message(text="Is there a scar?")))
        until(lambda: tech.sidebar.news_button.isVisible() and "A message" in tech.sidebar.news_button.text())
        decide(reader, case_id, Answer.NO_FURTHER)
        until(lambda: "The answer has come" in tech.sidebar.news_button.text())
        tech.click(tech.sidebar.news_button)
        tech.sees(RELEASE_TEXT)
        until(lambda: rig.case(case_id).verdict.id not in rig.case(case_id).unseen)
        tech.station.dispatcher.close()


@pytest.mark.slow
def test_a_work_up_is_urgent_and_stays_listed_until_it_has_an_outcome(rig, hands, tmp_path):
    clinic, reader = rig.clinic(files=SIZED), rig.reader()
    tech = hands(clinic)
    case_id = tech.send_exam(rig.exam(), name="<i>Doe</i>, Jane", phone="555 0199")
    rig.wait_until_complete(clinic, case_id)
    decide(reader, case_id, Answer.NO_FURTHER)
    until(lambda: tech.exam.answer.severity is Severity.CLEAR)
    tech.click(tech.exam.heading.presence_button)
    tech.click(tech.exam.next_button)
    finding = draw(reader, case_id, "LCC", (100, 200), kind="mass")
    decide(reader, case_id, Answer.WORK_UP, "Refer this week.", finding)
    until(lambda: tech.sidebar.news_button.property("role") == "urgent")
    tech.click(tech.sidebar.news_button)
    tech.sees("Urgent. Needs prompt work-up.")
    tech.sees("Phone: 555 0199")

    tech.click(tech.exam.next_button)
    until(lambda: tech.case is None)
    tech.type(patient_id="p-1")
    tech.sees("Still to do for this id: Prompt work-up")
    tech.click(tech.exam.heading.earlier_button)
    tech.click(tech.exam.follow_ups.attempt_button)
    tech.answer("Log it", "Rang twice, no answer")
    assert (
        "Call back: Prompt work-up" in tech.row(tech.sidebar.follow_ups) and "1 attempt" in tech.on_screen()
    )
    tech.click(tech.exam.follow_ups.buttons["Prompt work-up"])
    outcome, referral, _ = tech.prompt().fields
    tech.click(outcome.buttons["Referred"])
    tech.answer("Record")
    tech.sees("Say where the patient was referred")
    for field, text in zip(
        referral.findChildren(QLineEdit), ("St Mary's", str(date.today() + timedelta(3))), strict=True
    ):
        field.setText(text)
    tech.answer("Record")
    assert tech.sidebar.follow_ups.entries == []
    until(
        lambda: (ending := rig.case(case_id).follow_ups.root[0].ending) and ending.outcome is Outcome.REFERRED
    )

    tech.choose(tech.exam.heading.case_button, "Referral slip")
    tech.save_as(tmp_path / "slip.pdf")
    for words in (
        "<i>Doe</i>, Jane",
        "Finding 1: mass",
        "Left breast",
        "Prompt work-up",
        "St Mary's",
        "Dr Okafor",
    ):
        assert words in pdf_text(tmp_path / "slip.pdf")
    tech.click(tech.station.log_button)
    tech.answer("Make the PDF")
    tech.save_as(tmp_path / "log.pdf")
    assert "Needs prompt work-up" in pdf_text(tmp_path / "log.pdf")

    tech.click(tech.exam.follow_ups.buttons["Prompt work-up"])
    tech.answer("Open it again")
    assert [entry.id for entry in tech.sidebar.follow_ups.entries] == [case_id]
    tech.choose(tech.exam.heading.case_button, "Withdraw the case")
    tech.answer("Withdraw", "Wrong films")
    until(lambda: rig.case(case_id).state is State.WITHDRAWN)
    assert "Withdrawn, still to do" in tech.row(tech.sidebar.follow_ups)


def test_a_spot_view_takes_three_clicks_and_the_banner_stays_while_ultrasound_is_owed(rig, hands, tmp_path):
    clinic, reader = rig.clinic(files=SIZED), rig.reader()
    case_id, tech = rig.send(clinic, rig.exam(0.8)), hands(clinic)
    spot = ViewLabel(side="L", view="CC", modifiers=[Modifier.SPOT_COMPRESSION])
    decide(reader, case_id, Answer.INSTEAD, views=[spot, LML], ultrasound=True)
    tech.click(tech.sidebar.news_button)
    tech.drop(write_films(tmp_path, 7, "spot.tif", ["LCC"]), on=tech.card(str(spot)))
    tech.click(tech.card(str(spot)).check)
    tech.sees("Still to do: LML, Ultrasound.")
    assert tech.clicks == 3

    tech.drop(write_films(tmp_path, 7, "scan.tif", ["LMLO"]))
    tech.sees("1 film to check and send")
    assert "All sent" not in tech.on_screen()
    tech.click(tech.card("Which view?").picture)
    tech.click(tech.viewer().awaited_buttons[0])
    until(lambda: tech.dialog(FilmViewer) is None)
    tech.click(tech.exam.send_button)
    tech.sees("Still to do: Ultrasound.")


def test_offline_each_row_says_what_has_not_got_through(tmp_path, hands):
    rig = Rig(tmp_path, phone="555 0142", overdue_minutes=0.001)
    try:
        tech = hands(clinic := rig.clinic(files=SIZED))
        tech.sees("Ring the hub on 555 0142.")
        case_id = rig.send(clinic, rig.exam(0.8)[1:2], patient_name="Doe, Jane")
        tech.station.show_case(case_id)
        draw(rig.reader(), case_id, "LCC", (100, 200))
        tech.sees("A case is overdue.")
        until(lambda: "Dr Okafor is reading" in tech.row() and "All sent" in tech.on_screen())
        rig.stop_hub()
        tech.sees("Offline")
        tech.click(tech.exam.heading.details_button)
        tech.type(tech.prompt().fields[0], accession="A-2")
        tech.answer("Save")
        until(lambda: "Not sent since" in tech.row())
        assert tech.row().endswith(": correction") and ExamStep.SENT not in tech.exam.heading.steps.done
        assert not any(words in tech.row() + tech.on_screen() for words in ("All sent", "is reading"))
        rig.start_hub()
        tech.sees("All sent")
        assert rig.case(case_id).details.accession == "A-2"
        tech.station.dispatcher.close()
    finally:
        rig.close()


@pytest.mark.parametrize(("answer", "is_typo"), [("A typo: same woman", True), ("Another woman", False)])
def test_a_new_id_is_a_typo_or_another_woman(clinic, hands, tmp_path, answer, is_typo):
    tech = hands(clinic)
    tech.send_exam(write_films(tmp_path), symptoms="pain")
    tech.click(tech.exam.heading.details_button)
    tech.type(tech.prompt().fields[0], patient_id="P-2", name="Brown, Ruth")
    tech.answer("Save")
    assert tech.case.details.patient.id == "P-1"
    tech.answer(answer)
    assert (tech.case.details.patient.id, tech.case.details.history.has_symptoms) == ("P-2", is_typo)
    assert [entry.title for entry in tech.sidebar.today.entries] == ["Brown, Ruth", "Doe, Jane"][
        : 1 if is_typo else 2
    ]
    assert tech.dialog(Prompt) is None


def test_the_history_and_a_lump_go_with_the_exam_and_a_search_finds_it(clinic, hands, tmp_path):
    tech = hands(clinic)
    tech.click(tech.exam.details.history_button)
    (history,) = tech.prompt().fields
    tech.click(history.answers["hormones"].buttons["Yes"])
    at = history.diagram.position_of(Spot(Laterality.RIGHT, 10, 0.6)).toPoint()
    QTest.mouseClick(history.diagram, Qt.MouseButton.LeftButton, pos=at)
    tech.answer("Done")
    case_id = tech.send_exam(write_films(tmp_path))
    stated = tech.case.details.history
    assert (stated.hormones, stated.family_history) == (True, None)
    assert list(map(str, stated.lumps)) == ["right breast at 10 o'clock"]
    for typed, found in (("jane d", [case_id]), ("x", [])):
        tech.sidebar.search.setText(typed)
        tech.settle()
        assert [entry.id for entry in tech.sidebar.found.entries] == found


def test_every_control_has_a_name(clinic, hands, tmp_path):
    tech = hands(clinic)
    tech.send_exam(write_films(tmp_path))
    tech.exam.enlarge(tech.cards[0].slot)
    tech.station.settings_button.click()
    for kind in (QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit):
        for each in tech.station.findChildren(kind):
            is_part = isinstance(each.parent(), QComboBox | QLineEdit) or each.objectName().startswith(
                "Scroll"
            )
            has_words = isinstance(each, QAbstractButton) and each.text()
            assert each.accessibleName() or has_words or is_part or each.isHidden() or not each.isEnabled(), (
                each
            )


def test_the_tab_key_reaches_every_button_and_film(clinic, hands, tmp_path):
    tech = hands(clinic)
    tech.drop(write_films(tmp_path))
    tech.station.activateWindow()
    until(tech.station.isActiveWindow)
    tech.exam.details.fields["patient_id"].setFocus()
    reached = []
    while (focused := tech.station.focusWidget()) not in reached:
        reached.append(focused)
        QTest.keyClick(focused, Qt.Key.Key_Tab)
    fields = list(tech.exam.details.fields.values())
    assert reached[: len(fields)] == fields
    buttons = [
        each for each in tech.station.findChildren(QPushButton) if each.isVisible() and each.isEnabled()
    ]
    assert {*buttons, *(card.picture for card in tech.cards), tech.station.settings_button} <= set(reached)


def test_it_locks_when_idle_and_asks_before_closing_on_a_queue(tmp_path, hands):
    with Clinic(tmp_path / "clinic", SpokeSettings(cad=False, lock_minutes=0.03)) as clinic:
        enrol_offline(clinic)
        case_id = queue_files(clinic, write_films(tmp_path / "exam"), SendOptions("P-1", "Doe, Jane")).id
        tech = hands(clinic, technologist="")
        page = tech.station.sign_in_page
        for pin, expected in (("0000", lambda: page.problem.text()), ("4821", tech.exam.isVisible)):
            page.pin.setText(pin)
            tech.click(page.go)
            until(expected)
        tech.station.show_case(case_id)
        tech.sees("Doe")
        tech.exam.heading.details_button.click()
        tech.exam.enlarge(tech.cards[0].slot)
        until(page.isVisible)
        assert "Doe" not in tech.on_screen() and not page.pin.text()
        assert tech.dialog(Prompt) is None
        assert not tech.station.close()
        assert "It goes on in the background" in tech.prompt().detail.text()
        tech.click(tech.prompt().buttons["Close"])
        until(tech.station.isHidden)
        assert [case.id for case in cases(clinic)] == [case_id]


def enrol_offline(clinic):
    Technologists(clinic.database).add("Ama", "4821")
    with clinic.database.write() as connection:
        hub = KnownHub(url="https://127.0.0.1:1")  # never dialled: no sender runs
        Enrolment(hub=hub, site="0" * 16, name="Ridge", credential="none").write(connection)
