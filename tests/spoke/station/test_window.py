"""The real window, against a real hub."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from shared.cases.events import RELEASE_TEXT, Answer
from shared.cases.states import State
from shared.imaging.views import ViewLabel
from shared.ui.theme import application
from shared.wire.trust import KnownHub
from spoke.clinic import Clinic
from spoke.intake.files import SendOptions, queue_files
from spoke.intake.routing import SourceRunner
from spoke.settings import SpokeSettings
from spoke.station.launch import open_station
from spoke.station.ui.prompts import Prompt
from spoke.station.ui.window import Station
from spoke.store.state import Enrolment
from spoke.store.technologists import Technologists
from tests.support.rig import Rig
from tests.support.samples import LABELS, cases, film, labels, write_dicom, write_films
from tests.support.scanners import only_the_test_device, scanner
from tests.support.station import DOE, Hands, decide, until

pytestmark = pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")

LML = ViewLabel(side="L", view="ML")


@pytest.fixture
def hands(qapp):
    stations = []

    def hands(clinic, technologist="Ama"):
        application()
        stations.append(open_station(clinic, technologist) if technologist else Station(clinic))
        stations[-1].show()
        return Hands(stations[-1])

    yield hands
    for station in stations:
        station.dispatcher.close()
        station.deleteLater()


def on_screen(station):
    return " ".join(label.text() for label in station.findChildren(QLabel) if label.isVisible())


def greys(widget):
    image = widget.grab().toImage()
    image = image.convertToFormat(image.Format.Format_Grayscale8)
    return np.array(image.constBits()).reshape(image.height(), -1)[:, : image.width()]


def test_from_first_run_to_the_answer(rig, hands, tmp_path):
    with Clinic(tmp_path / "new", SpokeSettings(cad=False)) as clinic:
        her = hands(clinic, technologist="")
        sign_in_page = her.station.sign_in_page
        for field, text in (
            (sign_in_page.code, str(rig.hub.invite_site("Ridge", rig.url))),
            (sign_in_page.name, "Ama"),
            (sign_in_page.pin, "4821"),
        ):
            field.setText(text)
        her.click(sign_in_page.go)
        until(her.exam.isVisible)
        rig.start_sending(clinic)
        case_id = her.send_exam(rig.exam(), name="<b>Doe</b>, Jane", symptoms="pain")
        rig.wait_until_complete(clinic, case_id)
        at_hub, reader = rig.case(case_id), rig.reader()
        assert (labels(at_hub.current_images), at_hub.finished) == (list(LABELS), True)
        assert (str(at_hub.details.patient), at_hub.details.history.symptoms) == (
            "P-1, <b>Doe</b>, Jane, born 1962-03-24",
            "pain",
        )

        her.exam.chat.typing.setPlainText("She is anxious.")
        her.click(her.exam.chat.send_button)
        until(
            lambda: ("message", "Ama") in [(event.fact.kind, event.actor) for event in reader.events(case_id)]
        )
        decide(reader, case_id, Answer.INSTEAD, views=[LML], retakes=[LABELS["RCC"]])
        until(lambda: "Please do: LML, retake RCC." in on_screen(her.station))
        for title, view in (("LML", "LMLO"), ("RCC", "RCC")):
            her.drop(
                write_films(tmp_path / title, 7, "scan.tif", [view]),
                on=her.card(title, lambda slot: slot.requested),
            )
        her.click(her.exam.send_button)
        until(lambda: len(her.case.live_images) == 6)
        rig.wait_until_complete(clinic, case_id)
        assert sorted(labels(rig.case(case_id).current_images)) == sorted([*LABELS, "LML"])

        her.click(her.exam.send_button)  # Next patient
        until(lambda: her.case is None)
        assert her.exam.details.fields["patient_id"].text() == ""
        decide(reader, case_id, Answer.NO_FURTHER)
        her.click(her.station.news_button)
        until(lambda: RELEASE_TEXT in on_screen(her.station))
        until(lambda: rig.case(case_id).verdict.id not in rig.case(case_id).unseen)
        her.station.dispatcher.close()


def test_a_correction_voids_the_answer_and_a_late_request_needs_a_call(rig, hands):
    clinic, reader = rig.clinic(), rig.reader()
    her = hands(clinic)
    case_id = her.send_exam(rig.exam())
    rig.wait_until_complete(clinic, case_id)
    decide(reader, case_id, Answer.NO_FURTHER)
    until(lambda: her.case.verdict)
    her.choose(her.exam.case_button, "Correct")
    her.type(her.prompt().fields[0], patient_id="P-2")
    her.answer("Save")
    until(lambda: "The answer no longer stands." in on_screen(her.station))
    her.click(her.exam.presence_button)
    until(lambda: rig.case(case_id).presence == "gone")
    assert rig.case(case_id).details.patient.id == "P-2"
    decide(reader, case_id, Answer.INSTEAD, ultrasound=True)
    until(lambda: [entry.id for entry in her.station.call_backs.entries] == [case_id])
    her.click(her.exam.outcome_button)
    her.answer("Record", "Comes on Tuesday")
    assert her.station.call_backs.entries == []
    her.choose(her.exam.case_button, "Withdraw the case")
    her.answer("Withdraw", "Wrong films")
    until(lambda: rig.case(case_id).state is State.WITHDRAWN)


def test_the_line_and_the_hubs_phone_are_shown(tmp_path, hands):
    rig = Rig(tmp_path, phone="555 0142", overdue_minutes=0.001)
    try:
        her = hands(rig.clinic())
        until(lambda: "No radiologist is signed in. Ring the hub on 555 0142." in on_screen(her.station))
        her.send_exam(rig.exam())
        until(lambda: "A case is overdue." in on_screen(her.station))
        rig.stop_hub()
        until(lambda: "Offline" in on_screen(her.station))
        her.station.dispatcher.close()
    finally:
        rig.close()


def test_a_film_laid_face_down_is_shown_upright_and_can_be_flipped(clinic, hands, tmp_path):
    Image.fromarray(np.ascontiguousarray(film()[:, ::-1])).save(tmp_path / "LCC.png")
    her = hands(clinic)
    her.drop([tmp_path / "LCC.png"])
    card = her.card("LCC", lambda slot: slot.held)

    def leans_left():
        left, right = np.array_split(greys(card.picture), 2, axis=1)
        return left.mean() > right.mean()

    assert leans_left()
    her.choose(card.more, "Flip left")
    until(lambda: not leans_left())


def test_a_pin_lands_on_the_place_that_she_clicked(clinic, hands, tmp_path):
    Image.fromarray(np.ascontiguousarray(film()[:, ::-1])).save(tmp_path / "LCC.png")
    her = hands(clinic)
    her.drop([tmp_path / "LCC.png"])
    her.type(**DOE)
    her.click(her.card("LCC").check)
    her.click(her.exam.chat.pin_button)
    her.click(her.card("LCC", lambda slot: slot.image).picture)
    picture = her.prompt().fields[0]
    until(lambda: np.percentile(greys(picture), 90) > 50)
    scale = picture.height() / 575
    QTest.mouseClick(
        picture, Qt.MouseButton.LeftButton, pos=picture.rect().center() + QPoint(round(-100 * scale), 0)
    )
    her.click(her.exam.chat.send_button)
    her.settle()
    pin = clinic.history(her.case.id)[-1].fact.pin
    assert (pin.x, pin.y) == pytest.approx((175 + 100, 287.5), abs=3)


def test_a_bad_file_is_named_and_the_others_stay(clinic, hands, tmp_path):
    write_films(tmp_path / "exam")[0].write_bytes(b"")
    her = hands(clinic)
    her.drop([tmp_path / "exam"])
    assert "RCC.tif is empty" in her.exam.problem.text()
    her.type(**DOE)
    her.click(her.exam.send_button)
    assert her.prompt().detail.text() == "There is no film for RCC."
    her.answer("Send anyway")
    assert labels(her.case.live_images) == ["LCC", "RMLO", "LMLO"]


def test_a_film_from_the_tray_is_identified_by_her(tmp_path, hands):
    write_dicom(tmp_path / "scans" / "1", ImageLaterality=None)
    settings = SpokeSettings(cad=False, folders=[{"path": tmp_path / "scans", "settle_s": 0.1}])
    with Clinic(tmp_path / "clinic", settings) as clinic, SourceRunner(clinic):
        her = hands(clinic)
        her.station.tabs.setCurrentWidget(her.station.tray)
        her.choose(her.station.tray.place_button, "As another view")
        menus = her.card("Which view?").menus
        for box, key in ((menus.side, "L"), (menus.view, "C")):
            QTest.keyClicks(box, key)
        her.click(her.card("LCC", lambda slot: slot.held).check)
        assert str(until(lambda: her.case).details.patient) == "D-1, Doe, Jane, born 1962-03-24"
        write_films(tmp_path / "scans", views=["RCC"])
        her.card("RCC", lambda slot: slot.held)  # offered in its slot, and not sent
        assert labels(her.case.live_images) == ["LCC"]
        her.station.dispatcher.close()


def test_films_and_a_report_from_the_scanner(tmp_path, hands, monkeypatch):
    only_the_test_device(tmp_path, monkeypatch)
    settings = SpokeSettings(
        cad=False, digitizer=scanner(source="Flatbed"), page_scanner=scanner(source="Flatbed")
    )
    with Clinic(tmp_path / "clinic", settings) as clinic:
        her = hands(clinic)
        her.click(her.exam.scan_button)
        her.type(**DOE)
        her.click(her.card("RCC", lambda slot: slot.held).check)
        assert until(lambda: her.case).live_images[0].spacing.row_mm == pytest.approx(0.2)
        her.choose(her.exam.add_button, "A report: scan")
        her.answer("Send 1 page", "Report of 2024")
        assert [page.title for page in her.case.pages.values()] == ["Report of 2024"]
        her.station.dispatcher.close()


def test_it_locks_when_idle_and_asks_before_closing_on_a_queue(tmp_path, hands):
    with Clinic(tmp_path / "clinic", SpokeSettings(cad=False, lock_minutes=0.03)) as clinic:
        enrol_offline(clinic)
        her = hands(clinic, technologist="")
        sign_in_page = her.station.sign_in_page
        for pin, expected in (("0000", lambda: sign_in_page.problem.text()), ("4821", her.exam.isVisible)):
            sign_in_page.pin.setText(pin)
            her.click(sign_in_page.go)
            until(expected)
        case_id = queue_files(clinic, write_films(tmp_path / "exam"), SendOptions("P-1", "Doe, Jane")).id
        her.station.show_case(case_id)
        until(lambda: "Doe" in on_screen(her.station))
        her.station.exam.actions_now().for_case()["Correct the details…"]()
        until(sign_in_page.isVisible)
        assert "Doe" not in on_screen(her.station) and not sign_in_page.pin.text()
        assert not any(prompt.isVisible() for prompt in her.station.findChildren(Prompt))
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
