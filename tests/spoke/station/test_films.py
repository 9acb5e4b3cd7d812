"""Films in the real window: where they land, and what is asked about them."""

from datetime import date

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from shared.imaging.film_check import FilmCheck, FilmWarning
from spoke.clinic import Clinic
from spoke.intake.routing import SourceRunner
from spoke.settings import SpokeSettings
from spoke.station.model.slots import FilmQuestion
from spoke.station.ui.viewer import FilmViewer
from tests.support.samples import LABELS, cases, film, labels, write_dicom, write_films
from tests.support.scanners import only_the_test_device, scanner
from tests.support.station import DOE, until

pytestmark = pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")


def leans_left(widget):
    image = widget.grab().toImage()
    image = image.convertToFormat(image.Format.Format_Grayscale8)
    left, right = np.array_split(
        np.array(image.constBits()).reshape(image.height(), -1)[:, : image.width()], 2, axis=1
    )
    return left.mean() > right.mean()


def write_face_down(folder):
    Image.fromarray(np.ascontiguousarray(film()[:, ::-1])).save(folder / "LCC.png")
    return [folder / "LCC.png"]


def test_a_normal_exam_takes_three_clicks_and_no_button_changes_its_meaning(clinic, hands, tmp_path):
    tech = hands(clinic)
    tech.send_exam(write_films(tmp_path))
    assert all(card.picture.width() > 150 for card in tech.cards)
    assert not tech.exam.send_button.isEnabled()
    assert not tech.exam.send_button.geometry().intersects(tech.exam.next_button.geometry())
    tech.click(tech.exam.next_button)
    until(lambda: tech.case is None)
    assert tech.clicks == 3


@pytest.mark.parametrize(("button", "label"), [("keep_button", "LCC"), ("change_button", "RCC")])
def test_a_film_that_fits_only_mirrored_is_held_until_it_was_seen_large_as_scanned(
    clinic, hands, tmp_path, button, label
):
    tech = hands(clinic)
    tech.drop(write_face_down(tmp_path))
    tech.type(**DOE)
    assert not leans_left(tech.card("LCC").picture)
    tech.click(tech.exam.send_button)
    viewer = tech.viewer()
    until(viewer.keep_button.isEnabled)
    assert viewer.isFullScreen() and not leans_left(viewer.picture) and cases(clinic) == []
    tech.click(getattr(viewer, button))
    until(lambda: "only mirrored" not in viewer.question.text() if tech.dialog(FilmViewer) else True)
    if tech.card(label, lambda slot: slot.question is not FilmQuestion.MIRRORED).slot.question:
        tech.click(tech.viewer().keep_button)  # the lead marker says otherwise
    until(lambda: tech.dialog(FilmViewer) is None)
    assert leans_left(tech.card(label).picture) == (label == "LCC")
    tech.click(tech.card(label).check)
    (image,) = until(lambda: tech.case).live_images
    assert (str(image.label), image.face_down, image.is_mirrored) == (label, label == "LCC", label == "LCC")


def test_a_sent_film_is_not_mirrored_in_silence_and_the_sides_can_be_swapped(clinic, hands, tmp_path):
    tech = hands(clinic)
    tech.send_exam(write_films(tmp_path))
    tech.choose(tech.exam.heading.case_button, "Swap left and right")
    assert "fits only mirrored" in tech.prompt().detail.text()
    tech.answer("Face down: swap sides")
    assert labels(tech.case.live_images) == ["LCC", "RCC", "LMLO", "RMLO"]
    assert all(image.face_down for image in tech.case.live_images)
    tech.choose(tech.exam.heading.case_button, "Swap left and right")
    tech.answer("Swap sides")
    assert labels(tech.case.live_images) == list(LABELS)
    assert not any(image.is_mirrored for image in tech.case.live_images)


def test_a_view_from_above_that_was_fed_upside_down_is_turned_and_not_mirrored(clinic, hands, tmp_path):
    Image.fromarray(np.ascontiguousarray(film()[::-1, ::-1])).save(tmp_path / "LCC.png")
    tech = hands(clinic)
    tech.drop([tmp_path / "LCC.png"])
    tech.type(**DOE)
    tech.click(tech.card("LCC").check)
    tech.click(tech.viewer().upside_down_button)
    tech.click(tech.card("LCC", lambda slot: not slot.question).check)
    (image,) = until(lambda: tech.case).live_images
    assert np.array_equal(image.hanging.apply(clinic.store.open(image).pixels), film())
    assert not (image.is_mirrored or image.face_down)


@pytest.mark.parametrize(("answer", "left"), [("Keep them in the tray", 1), ("Discard the films", 0)])
def test_starting_over_asks_what_becomes_of_the_films(clinic, hands, tmp_path, answer, left):
    tech = hands(clinic)
    tech.drop(write_films(tmp_path, views=["LCC"]))
    tech.choose(tech.exam.heading.case_button, "Start over")
    tech.answer(answer)
    assert (len(tech.exam.snapshot.tray), tech.exam.snapshot.held_slots) == (left, [])
    assert tech.station.childAt(tech.cards[0].mapTo(tech.station, QPoint(50, 100))) is tech.cards[0].picture


def test_films_that_are_all_on_the_wrong_side_are_swapped_by_one_answer(clinic, hands, tmp_path):
    tech = hands(clinic)
    for number, (view, other) in enumerate([("RCC", "LCC"), ("LCC", "RCC")]):
        tech.drop(write_films(tmp_path, 0, f"scan{number}.tif", [view]), on=tech.card(other))
    tech.click(tech.card("RCC").check)
    tech.click(tech.viewer().swap_button)
    until(lambda: tech.dialog(FilmViewer) is None)
    assert [leans_left(tech.card(view).picture) for view in ("RCC", "LCC")] == [False, True]
    assert not any(card.slot.question for card in tech.cards)


def test_the_film_check_asks_and_never_moves_a_film_by_itself(clinic, hands, tmp_path, monkeypatch):
    found = FilmCheck(view="MLO", warnings=[FilmWarning.NO_PECTORAL])
    monkeypatch.setattr("cad.check.film.check_film", lambda _: found)
    tech = hands(clinic)
    tech.drop(write_films(tmp_path, 0, "scan.tif", ["LMLO"]), on=tech.card("LCC"))
    tech.click(tech.card("LCC", lambda slot: slot.question).check)
    assert (tech.viewer().keep_button.text(), tech.viewer().change_button.text()) == (
        "Keep it as LCC",
        "It is LMLO",
    )
    tech.click(tech.viewer().change_button)
    until(lambda: "No pectoral muscle is seen" in tech.card("LMLO").caption.text())
    assert tech.card("LCC").slot.held is None


def test_files_that_name_another_patient_go_to_a_new_exam_and_leave_earlier_films(clinic, hands, tmp_path):
    tech = hands(clinic)
    first = tech.send_exam(write_films(tmp_path / "a"))
    tech.drop(write_films(tmp_path, 2, "extra.tif", ["LMLO"]))
    tech.drop([write_dicom(tmp_path / "b", "RCC", 1, PatientID="P-2", PatientName="Brown^Ruth")])
    assert "P-2, Brown, Ruth" in tech.prompt("another patient's").detail.text()
    tech.answer("New patient")
    assert tech.case is None and tech.exam.details.fields["name"].text() == "Brown, Ruth"
    assert [slot.held.file_name for slot in tech.exam.snapshot.held_slots] == ["b"]
    tech.station.show_case(first)
    assert tech.card("Which view?").slot.held.file_name == "extra.tif"


def test_the_next_womans_films_on_a_finished_exam_go_to_a_new_one(clinic, hands, tmp_path):
    tech = hands(clinic)
    first = tech.send_exam(write_films(tmp_path / "a"))
    tech.drop(write_films(tmp_path / "b", 1))
    assert tech.prompt().question.text() == "She has these views already. Is this a new patient?"
    tech.answer("Go back")
    tech.click(tech.exam.send_button)
    tech.answer("Same patient")
    tech.sees("Choose or type a reason.")
    tech.answer("New patient")
    assert tech.case is None and not tech.exam.details.fields["name"].text()
    tech.type(**DOE | {"patient_id": "P-2", "name": "Brown, Ruth"})
    tech.click(tech.exam.send_button)
    assert len(until(lambda: tech.case).live_images) == len(clinic.case(first).live_images) == 4


def test_a_repeated_view_goes_with_its_reason(clinic, hands, tmp_path):
    tech = hands(clinic)
    tech.send_exam(write_films(tmp_path / "a"))
    tech.drop(write_films(tmp_path / "b", 1, views=["LCC"]))
    tech.click(tech.prompt().fields[0].buttons["Blurred"])
    tech.answer("Same patient")
    tech.click(tech.exam.send_button)
    until(lambda: tech.case.live_images[-1].repeat_reason == "Blurred")


def test_unlabelled_films_and_priors_land_in_sight_and_drag_or_are_named_large(clinic, hands, tmp_path):
    tech = hands(clinic)
    scans = [write_films(tmp_path, 0, f"scan{number}.tif", [view])[0] for number, view in enumerate(LABELS)]
    priors = [write_dicom(tmp_path / view, view, 1, PatientID="P-1", StudyDate="20200304") for view in LABELS]
    tech.drop([*scans, *priors])
    until(
        lambda: (
            all(card.visibleRegion().boundingRect() == card.rect() for card in tech.cards)
            and len(tech.cards) == 12
        )
    )
    tech.drag(tech.card("Which view?").slot.held, tech.card("RCC"))
    tech.click(tech.card("Which view?").picture)
    viewer = tech.viewer()
    for number, view in enumerate(["LCC", "RMLO", "LMLO"], 1):
        until(lambda number=number: f"scan{number}.tif" in viewer.caption.text())
        tech.click(viewer.label_buttons[LABELS[view]])
    until(lambda: tech.dialog(FilmViewer) is None)
    tech.drag(tech.card("RCC", lambda slot: slot.prior_date).slot.held, tech.card("RCC"))
    tech.answer("An earlier RCC")
    tech.click(tech.exam.send_button)
    images = until(lambda: tech.case).live_images
    assert [(str(each.label), each.prior_date) for each in images[:4]] == [(view, None) for view in LABELS]
    assert {each.prior_date for each in images[4:]} == {date(2020, 3, 4)} and len(images) == 8


def test_an_old_dicom_image_dragged_to_a_slot_can_make_its_day_the_exams(clinic, hands, tmp_path):
    tech = hands(clinic)
    tech.drop([write_dicom(tmp_path / "1", StudyDate="20200304")])
    tech.drag(tech.card("LCC", lambda slot: slot.prior_date).slot.held, tech.card("LCC"))
    tech.answer("The exam to send is of 2020-03-04")
    assert tech.exam.details.fields["exam_date"].text() == "2020-03-04"
    tech.click(tech.card("LCC").check)
    assert until(lambda: tech.case).details.exam_date == date(2020, 3, 4)


def test_an_exam_of_an_earlier_day_fills_its_slots_by_one_click_and_keeps_its_priors(clinic, hands, tmp_path):
    for view in LABELS:
        write_dicom(tmp_path / "disc" / view, view, StudyDate="20200304", AccessionNumber="A-9")
    write_dicom(tmp_path / "disc" / "old", "LCC", 1, StudyDate="20180101")
    tech = hands(clinic)
    tech.drop([tmp_path / "disc"])
    tech.sees("are of 2020-03-04")
    tech.click(tech.exam.date_button)
    tech.settle()
    tech.click(tech.exam.send_button)
    case = until(lambda: tech.case)
    assert (case.details.exam_date, case.details.accession) == (date(2020, 3, 4), "A-9")
    assert (labels(case.current_images), len(case.live_images)) == (list(LABELS), 5)


def test_a_pin_lands_on_the_place_that_was_clicked(clinic, hands, tmp_path):
    tech = hands(clinic)
    tech.drop(write_face_down(tmp_path))
    tech.type(**DOE)
    tech.click(tech.card("LCC").check)
    tech.click(tech.viewer().keep_button)
    until(lambda: tech.dialog(FilmViewer) is None)
    tech.click(tech.card("LCC").check)
    tech.click(tech.exam.heading.chat_button)
    tech.click(tech.exam.chat.pin_button)
    tech.click(tech.card("LCC", lambda slot: slot.image).picture)
    picture = tech.viewer().picture
    scale = min(picture.height() / 575, picture.width() / 350)
    QTest.mouseClick(
        picture, Qt.MouseButton.LeftButton, pos=picture.rect().center() + QPoint(round(-100 * scale), 0)
    )
    tech.click(tech.exam.chat.send_button)
    tech.settle()
    pin = clinic.history(tech.case.id)[-1].fact.pin
    assert (pin.x, pin.y) == pytest.approx((175 + 100, 287.5), abs=3)


def test_a_bad_file_is_named_without_its_path_and_the_others_stay(clinic, hands, tmp_path):
    write_films(tmp_path / "exam")[0].write_bytes(b"")
    tech = hands(clinic)
    tech.drop([tmp_path / "exam"])
    assert tech.exam.problem.text().startswith("RCC.tif is empty")
    tech.type(**DOE)
    tech.click(tech.exam.send_button)
    assert tech.prompt().detail.text() == "There is no film for RCC."
    tech.answer("Send without", "The film is lost")
    assert (labels(tech.case.live_images), tech.case.omitted) == (
        ["LCC", "RMLO", "LMLO"],
        {"RCC": "The film is lost"},
    )


def test_a_film_from_the_tray_is_dragged_to_its_slot(tmp_path, hands):
    write_dicom(tmp_path / "scans" / "1", ImageLaterality=None)
    settings = SpokeSettings(cad=False, folders=[{"path": tmp_path / "scans", "settle_s": 0.1}])
    with Clinic(tmp_path / "clinic", settings) as clinic, SourceRunner(clinic):
        tech = hands(clinic)
        until(tech.sidebar.tray.picture.isVisible)
        assert str(tmp_path) not in tech.on_screen()
        tech.drag(tech.sidebar.tray.held, tech.card("LCC"))
        tech.click(tech.card("LCC", lambda slot: slot.held).check)
        assert str(until(lambda: tech.case).details.patient) == "D-1, Doe, Jane, born 1962-03-24"
        write_films(tmp_path / "scans", views=["RCC"])
        tech.card("RCC", lambda slot: slot.held)  # offered in its slot, and not sent
        assert labels(tech.case.live_images) == ["LCC"]
        tech.station.dispatcher.close()


def test_films_and_a_report_from_the_scanner(tmp_path, hands, monkeypatch):
    only_the_test_device(tmp_path, monkeypatch)
    settings = SpokeSettings(
        cad=False, digitizer=scanner(source="Flatbed"), page_scanner=scanner(source="Flatbed")
    )
    with Clinic(tmp_path / "clinic", settings) as clinic:
        tech = hands(clinic)
        tech.click(tech.exam.scan_button)
        tech.type(**DOE)
        card = tech.card("RCC", lambda slot: slot.held)
        while tech.case is None:  # a test pattern has no chest wall, so anything may be asked
            tech.click(viewer.keep_button if (viewer := tech.dialog(FilmViewer)) else card.check)
            tech.settle()
        assert tech.case.live_images[0].spacing.row_mm == pytest.approx(0.2)
        tech.choose(tech.exam.add_button, "A report: scan")
        tech.answer("Add 1 page", "Report of 2024")
        assert [page.title for page in tech.case.pages.values()] == ["Report of 2024"]
        tech.station.dispatcher.close()
