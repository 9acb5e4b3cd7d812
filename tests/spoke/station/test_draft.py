"""An exam built by a script, through the objects that the window uses."""

import threading
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import tifffile

from shared.cases.admission import AdmissionError, Doubt
from shared.cases.patients import Lump
from shared.errors import InputError
from shared.files import Profile
from shared.imaging.film_check import FilmCheck, FilmWarning
from shared.imaging.geometry import Orientation
from shared.imaging.views import ViewLabel
from spoke.intake.tray import Tray
from spoke.sources import ChosenFiles
from spoke.station.model.acquisition import Acquisition
from spoke.station.model.draft import MissingViewsError, UnansweredError
from spoke.station.model.form import Form, parse_prior_date
from spoke.station.model.session import StationSession
from spoke.station.model.slots import FilmQuestion, Slot, feeder_order
from tests.support.samples import LABELS, cases, film, labels, write_dicom, write_films

DOE = Form("P-1", "Doe, Jane", "24 March 1962")


@pytest.fixture
def session(clinic):
    return StationSession(clinic)


@pytest.fixture
def draft(session):
    session.draft.fill_in(DOE)
    return session.draft


@pytest.fixture
def add(session):
    def add(paths, *targets, others=None, profile=None):
        source = ChosenFiles(paths, profile or Profile())
        Acquisition(session.tray, session.inbox, session.draft, source, targets, others or Slot()).run(
            threading.Event()
        )
        session.inbox.pump()

    return add


def finish(draft, **options):
    return draft.send(draft.slots(), "Ama", finish=True, **options)


def slot(draft, name):
    return next(each for each in draft.slots(wait=True) if each.name == name)


def write_pixels(path, pixels):
    tifffile.imwrite(path, np.ascontiguousarray(pixels))
    return path


def test_a_source_changes_no_draft_until_its_owner_takes_the_post(session, draft, tmp_path):
    source = ChosenFiles(write_films(tmp_path), Profile())
    Acquisition(session.tray, session.inbox, draft, source, (), Slot()).run(threading.Event())
    assert not draft.held_ids
    session.inbox.pump()
    assert len(draft.held_ids) == 4


def test_a_film_leaves_only_once_it_is_checked(clinic, draft, add, tmp_path):
    add(write_films(tmp_path))
    assert cases(clinic) == []
    case = draft.send([draft.slots()[1]], "Ama", finish=False)
    assert (labels(case.live_images), case.finished, len(Tray(clinic).ids())) == (["LCC"], False, 3)
    case = finish(draft)
    assert (len(case.live_images), case.finished, Tray(clinic).ids()) == (4, True, [])


def test_unchecked_films_outlive_the_window(clinic, add, tmp_path):
    add(write_films(tmp_path))
    assert [str(held.scan.label) for held in StationSession(clinic).refresh().tray] == list(LABELS)


def test_a_film_that_was_not_seen_is_never_sent(clinic, draft, add, tmp_path):
    files = write_films(tmp_path)
    add(files[:3])
    seen = draft.slots()
    add(files[3:])
    with pytest.raises(InputError, match="just changed"):
        draft.send(seen, "Ama", finish=True, missing_reason="Mastectomy")
    assert cases(clinic) == []


def test_pages_fill_the_feeders_order_and_the_rest_need_a_label(draft, add, tmp_path):
    for pixels in [*map(film, LABELS), film("LMLO", seed=1), film(seed=2)]:
        tifffile.imwrite(tmp_path / "batch.tif", pixels, append=True)
    draft.plan(ViewLabel(side="L", view="ML"))
    add([tmp_path / "batch.tif"], *feeder_order(draft.slots()))
    with pytest.raises(UnansweredError, match=r"batch\.tif, page 6"):
        finish(draft)
    draft.name(slot(draft, "Which view?"), ViewLabel(side="L", view="CC", modifiers=["magnification"]))
    assert labels(finish(draft).live_images) == [*LABELS, "LML", "LCC magnification"]


def test_a_missing_view_needs_a_reason_that_the_reader_sees(draft, add, tmp_path):
    add(write_films(tmp_path, views=["LCC", "LMLO"]))
    with pytest.raises(MissingViewsError, match="There is no film for RCC, RMLO"):
        finish(draft)
    case = finish(draft, missing_reason="Mastectomy")
    assert case.omitted == {"RCC": "Mastectomy", "RMLO": "Mastectomy"}
    assert feeder_order(draft.slots(), case) == []


def test_left_films_in_right_slots_are_held_as_scanned_until_the_sides_are_swapped(
    clinic, draft, add, tmp_path
):
    for view, target in zip(["LCC", "RCC", "LMLO", "RMLO"], draft.slots(), strict=True):
        add([write_pixels(tmp_path / f"{len(draft.held_ids)}.tif", film(view))], target)
    assert [(each.question, each.hanging) for each in draft.slots()] == [
        (FilmQuestion.MIRRORED, Orientation())
    ] * 4
    with pytest.raises(UnansweredError):
        finish(draft)
    assert cases(clinic) == []
    draft.swap_sides()
    for image in finish(draft).live_images:
        assert (
            np.array_equal(clinic.store.open(image).pixels, film(str(image.label))) and not image.is_mirrored
        )


def test_face_down_holds_only_for_the_label_that_it_was_said_of(draft, add, tmp_path):
    add([write_pixels(tmp_path / "LCC.tif", film()[:, ::-1])])
    draft.say_face_down(slot(draft, "LCC"))
    assert slot(draft, "LCC").hanging.mirrors
    draft.move(slot(draft, "LCC"), slot(draft, "LMLO"))
    assert slot(draft, "LMLO").question is FilmQuestion.MIRRORED
    draft.move(slot(draft, "LMLO"), slot(draft, "LCC"))
    draft.say_face_down(slot(draft, "LCC"))
    (image,) = finish(draft, missing_reason="One view").live_images
    assert image.face_down and image.is_mirrored


def test_a_source_that_is_always_face_down_asks_only_about_a_film_that_is_not(draft, add, tmp_path):
    files = [
        write_pixels(tmp_path / "LCC.tif", film()[:, ::-1]),
        write_pixels(tmp_path / "RCC.tif", film("RCC")),
    ]
    add(files, profile=Profile(face_down=True))
    assert [each.question for each in draft.slots()[:2]] == [FilmQuestion.MIRRORED, None]


def test_a_dicom_image_whose_chest_wall_contradicts_its_tags_can_be_called_the_other_side(
    draft, add, tmp_path
):
    add(
        [
            write_dicom(
                tmp_path / "1", "RCC", pixels=film("LCC"), PatientID="P-1", PatientOrientation=["P", "L"]
            )
        ]
    )
    assert slot(draft, "RCC").question is FilmQuestion.MIRRORED
    draft.name(slot(draft, "RCC"), LABELS["LCC"])
    (image,) = finish(draft, missing_reason="One view").live_images
    assert (str(image.label), image.is_mirrored, image.hanging.flip_x) == ("LCC", False, False)


def test_the_film_check_asks_and_what_is_overruled_goes_to_the_reader(draft, add, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "cad.check.film.check_film", lambda _: FilmCheck(view="MLO", warnings=[FilmWarning.CUT_OFF])
    )
    add(write_films(tmp_path, views=["LCC"]))
    with pytest.raises(UnansweredError):
        finish(draft, missing_reason="One view")
    asked = slot(draft, "LCC")
    assert (asked.likely_label, asked.advice) == (LABELS["LMLO"], (FilmWarning.CUT_OFF,))
    draft.name(asked, asked.label)
    (image,) = finish(draft, missing_reason="One view").live_images
    assert (str(image.label), image.overruled) == ("LCC", (FilmWarning.OTHER_VIEW, FilmWarning.CUT_OFF))


def test_a_film_whose_file_names_another_view_is_questioned(draft, add, tmp_path):
    add(write_films(tmp_path, views=["LCC"]), slot(draft, "LMLO"))
    assert "its file says LCC" in slot(draft, "LMLO").doubts


def test_one_film_in_two_slots_is_questioned(draft, add, tmp_path):
    add([*write_films(tmp_path, views=["LCC"]), *write_films(tmp_path, 0, "LMLO.tif", ["LCC"])])
    draft.name(slot(draft, "LMLO"), LABELS["LMLO"])
    with pytest.raises(AdmissionError, match="LCC and LMLO are the same film"):
        finish(draft, missing_reason="One side")


def test_a_retake_that_nobody_ordered_needs_a_reason_and_marks_what_it_replaces(draft, add, tmp_path):
    add(write_films(tmp_path / "a"))
    first = finish(draft).live_images[1]
    add(write_films(tmp_path / "b", 1, views=["LCC"]), draft.slots()[1])
    with pytest.raises(AdmissionError) as asked:
        finish(draft)
    assert asked.value.doubt is Doubt.REPEATED_VIEW
    draft.give_reason([each for each in draft.slots() if each.is_repeat], "Blurred")
    case = finish(draft)
    assert (case.live_images[-1].replaces, case.live_images[-1].repeat_reason) == (first.id, "Blurred")


def test_a_prior_never_fills_a_current_slot(draft, add, tmp_path):
    add([write_dicom(tmp_path / "1", "RCC", PatientID="P-1", StudyDate="20200304")], draft.slots()[0])
    add(write_films(tmp_path / "old", 1, views=["LCC"]), others=Slot(prior_date=date(2022, 1, 5)))
    assert [each.prior_date.year for each in draft.slots() if each.held] == [2022, 2020]
    assert not any(each.held for each in draft.slots()[:4])
    with pytest.raises(InputError, match="Add a film of this exam first"):
        finish(draft)
    draft.fill_in(replace(DOE, exam_date="2020-03-04"))
    assert draft.slots()[0].held


def test_a_film_tagged_as_another_patients_is_refused(clinic, draft, add, tmp_path):
    add([write_dicom(tmp_path / "1")])
    assert draft.suggested_form() == Form("D-1", "Doe, Jane", "1962-03-24")
    with pytest.raises(InputError, match="is of patient D-1"):
        finish(draft, missing_reason="One view")
    assert (cases(clinic), len(Tray(clinic).ids())) == ([], 1)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ({"patient_id": " ", "name": ""}, "Type the patient's id and name"),
        ({"birth_date": "3/4/1962"}, "more than one way"),
        ({"birth_date": str(date.today())}, "too recent"),
        ({"accession": "1" * 17}, "Check the accession"),
    ],
)
def test_slips_in_the_form(typed, advice):
    with pytest.raises(InputError, match=advice):
        replace(DOE, **typed).details()


def test_a_prior_is_older_than_its_exam():
    with pytest.raises(InputError, match="before this exam"):
        parse_prior_date("2024-03-24", date(2024, 3, 24))


def test_a_phone_number_that_is_added_leaves_a_files_name_as_it_was():
    before = replace(DOE, name="Doe^Jane").details("1.2.3")
    form = Form.of(before)
    assert form.name == "Doe, Jane"
    assert replace(form, phone="555").correction_of(before) == before.model_copy(update={"phone": "555"})


def test_a_form_survives_its_own_details():
    history = {
        "symptoms": "pain",
        "implants": True,
        "hormones": False,
        "lumps": (Lump(side="L", clock=2, reach=0.5),),
    }
    details = replace(DOE, birth_date="Unknown", phone="555 0199", **history).details()
    assert details.patient.birth_date is None and Form.of(details).details() == details
