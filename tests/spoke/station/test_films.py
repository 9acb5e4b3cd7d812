"""Films in the real window: where they land, and what is asked about them."""

from datetime import date

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from spoke.clinic import Clinic
from spoke.intake.routing import SourceRunner
from spoke.settings import SpokeSettings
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
    her = hands(clinic)
    her.send_exam(write_films(tmp_path))
    assert all(card.picture.width() > 150 for card in her.cards)
    assert not her.exam.send_button.isEnabled()
    assert not her.exam.send_button.geometry().intersects(her.exam.next_button.geometry())
    her.click(her.exam.next_button)
    until(lambda: her.case is None)
    assert her.clicks == 3


@pytest.mark.parametrize(("button", "label"), [("keep_button", "LCC"), ("change_button", "RCC")])
def test_a_film_that_fits_only_mirrored_is_held_until_it_was_seen_large_as_scanned(
    clinic, hands, tmp_path, button, label
):
    her = hands(clinic)
    her.drop(write_face_down(tmp_path))
    her.type(**DOE)
    assert not leans_left(her.card("LCC").picture)
    her.click(her.exam.send_button)
    viewer = her.viewer()
    until(viewer.keep_button.isEnabled)
    assert viewer.isFullScreen() and not leans_left(viewer.picture) and cases(clinic) == []
    her.click(getattr(viewer, button))
    until(lambda: her.dialog(FilmViewer) is None)
    assert leans_left(her.card(label).picture) == (label == "LCC")
    if her.card(label).slot.question:  # the lead marker says otherwise
        her.click(her.card(label).check)
        her.click(her.viewer().keep_button)
        until(lambda: her.dialog(FilmViewer) is None)
    her.click(her.card(label).check)
    (image,) = until(lambda: her.case).live_images
    assert (str(image.label), image.face_down, image.is_mirrored) == (label, label == "LCC", label == "LCC")


def test_a_sent_film_is_not_mirrored_in_silence_and_the_sides_can_be_swapped(clinic, hands, tmp_path):
    her = hands(clinic)
    her.send_exam(write_films(tmp_path))
    her.choose(her.exam.heading.case_button, "Swap left and right")
    assert "fits only mirrored" in her.prompt().detail.text()
    her.answer("Face down: swap sides")
    assert labels(her.case.live_images) == ["LCC", "RCC", "LMLO", "RMLO"]
    assert all(image.face_down for image in her.case.live_images)
    her.choose(her.exam.heading.case_button, "Swap left and right")
    her.answer("Swap sides")
    assert labels(her.case.live_images) == list(LABELS)
    assert not any(image.is_mirrored for image in her.case.live_images)


def test_the_next_womans_films_on_a_finished_exam_go_to_a_new_one(clinic, hands, tmp_path):
    her = hands(clinic)
    first = her.send_exam(write_films(tmp_path / "a"))
    her.drop(write_films(tmp_path / "b", 1))
    assert her.prompt().question.text() == "She has these views already. Is this a new patient?"
    her.answer("Go back")
    her.click(her.exam.send_button)
    her.answer("Same patient")
    her.sees("Choose or type a reason.")
    her.answer("New patient")
    assert her.case is None and not her.exam.details.fields["name"].text()
    her.type(**DOE | {"patient_id": "P-2", "name": "Brown, Ruth"})
    her.click(her.exam.send_button)
    assert len(until(lambda: her.case).live_images) == len(clinic.case(first).live_images) == 4


def test_a_repeated_view_goes_with_its_reason(clinic, hands, tmp_path):
    her = hands(clinic)
    her.send_exam(write_films(tmp_path / "a"))
    her.drop(write_films(tmp_path / "b", 1, views=["LCC"]))
    her.click(her.prompt().fields[0].buttons["Blurred"])
    her.answer("Same patient")
    her.click(her.exam.send_button)
    until(lambda: her.case.live_images[-1].repeat_reason == "Blurred")


def test_unlabelled_films_and_priors_land_in_sight_and_drag_or_are_named_large(clinic, hands, tmp_path):
    her = hands(clinic)
    scans = [write_films(tmp_path, 0, f"scan{number}.tif", [view])[0] for number, view in enumerate(LABELS)]
    priors = [write_dicom(tmp_path / view, view, 1, PatientID="P-1", StudyDate="20200304") for view in LABELS]
    her.drop([*scans, *priors])
    until(
        lambda: (
            all(card.visibleRegion().boundingRect() == card.rect() for card in her.cards)
            and len(her.cards) == 12
        )
    )
    her.drag(her.card("Which view?").slot.held, her.card("RCC"))
    her.click(her.card("Which view?").picture)
    viewer = her.viewer()
    for number, view in enumerate(["LCC", "RMLO", "LMLO"], 1):
        until(lambda number=number: f"scan{number}.tif" in viewer.caption.text())
        her.click(viewer.label_buttons[LABELS[view]])
    until(lambda: her.dialog(FilmViewer) is None)
    her.drag(her.card("RCC", lambda slot: slot.prior_date).slot.held, her.card("RCC"))
    her.answer("An earlier RCC")
    her.click(her.exam.send_button)
    images = until(lambda: her.case).live_images
    assert [(str(each.label), each.prior_date) for each in images[:4]] == [(view, None) for view in LABELS]
    assert {each.prior_date for each in images[4:]} == {date(2020, 3, 4)} and len(images) == 8


def test_an_old_dicom_image_dragged_to_a_slot_can_make_its_day_the_exams(clinic, hands, tmp_path):
    her = hands(clinic)
    her.drop([write_dicom(tmp_path / "1", StudyDate="20200304")])
    her.drag(her.card("LCC", lambda slot: slot.prior_date).slot.held, her.card("LCC"))
    her.answer("The exam to send is of 2020-03-04")
    assert her.exam.details.fields["exam_date"].text() == "2020-03-04"
    her.click(her.card("LCC").check)
    assert until(lambda: her.case).details.exam_date == date(2020, 3, 4)


def test_a_pin_lands_on_the_place_that_was_clicked(clinic, hands, tmp_path):
    her = hands(clinic)
    her.drop(write_face_down(tmp_path))
    her.type(**DOE)
    her.click(her.card("LCC").check)
    her.click(her.viewer().keep_button)
    until(lambda: her.dialog(FilmViewer) is None)
    her.click(her.card("LCC").check)
    her.click(her.exam.heading.chat_button)
    her.click(her.exam.chat.pin_button)
    her.click(her.card("LCC", lambda slot: slot.image).picture)
    picture = her.viewer().picture
    scale = min(picture.height() / 575, picture.width() / 350)
    QTest.mouseClick(
        picture, Qt.MouseButton.LeftButton, pos=picture.rect().center() + QPoint(round(-100 * scale), 0)
    )
    her.click(her.exam.chat.send_button)
    her.settle()
    pin = clinic.history(her.case.id)[-1].fact.pin
    assert (pin.x, pin.y) == pytest.approx((175 + 100, 287.5), abs=3)


def test_a_bad_file_is_named_without_its_path_and_the_others_stay(clinic, hands, tmp_path):
    write_films(tmp_path / "exam")[0].write_bytes(b"")
    her = hands(clinic)
    her.drop([tmp_path / "exam"])
    assert her.exam.problem.text().startswith("RCC.tif is empty")
    her.type(**DOE)
    her.click(her.exam.send_button)
    assert her.prompt().detail.text() == "There is no film for RCC."
    her.answer("Send without", "The film is lost")
    assert (labels(her.case.live_images), her.case.omitted) == (
        ["LCC", "RMLO", "LMLO"],
        {"RCC": "The film is lost"},
    )


def test_a_film_from_the_tray_is_dragged_to_its_slot(tmp_path, hands):
    write_dicom(tmp_path / "scans" / "1", ImageLaterality=None)
    settings = SpokeSettings(cad=False, folders=[{"path": tmp_path / "scans", "settle_s": 0.1}])
    with Clinic(tmp_path / "clinic", settings) as clinic, SourceRunner(clinic):
        her = hands(clinic)
        until(her.sidebar.tray.picture.isVisible)
        assert str(tmp_path) not in her.on_screen()
        her.drag(her.sidebar.tray.held, her.card("LCC"))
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
        card = her.card("RCC", lambda slot: slot.held)
        while her.case is None:  # a test pattern has no chest wall, so anything may be asked
            her.click(viewer.keep_button if (viewer := her.dialog(FilmViewer)) else card.check)
            her.settle()
        assert her.case.live_images[0].spacing.row_mm == pytest.approx(0.2)
        her.choose(her.exam.add_button, "A report: scan")
        her.answer("Add 1 page", "Report of 2024")
        assert [page.title for page in her.case.pages.values()] == ["Report of 2024"]
        her.station.dispatcher.close()
