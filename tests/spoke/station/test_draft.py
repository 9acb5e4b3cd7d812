"""An exam built by a script, through the objects that the window uses."""

import threading
from dataclasses import replace
from datetime import date

import pytest
import tifffile

from shared.errors import InputError
from shared.files import Profile
from shared.imaging.geometry import MIRROR
from shared.imaging.views import ViewLabel
from shared.runtime.inbox import Inbox
from spoke.intake.tray import Tray
from spoke.sources import ChosenFiles
from spoke.station.model.acquisition import Acquisition
from spoke.station.model.draft import DoubtError, Draft, Slot, feeder_order
from spoke.station.model.form import Form
from spoke.station.model.session import StationSession
from tests.support.samples import LABELS, cases, film, labels, write_dicom, write_films

DOE = Form("P-1", "Doe, Jane", "24 March 1962")


@pytest.fixture
def draft(clinic):
    draft = Draft(clinic)
    draft.fill_in(DOE)
    return draft


def add(draft, paths, *targets, others=None):
    inbox = Inbox()
    source = ChosenFiles(paths, Profile())
    Acquisition(draft._tray, inbox, draft, source, targets, others or Slot()).run(threading.Event())
    inbox.pump()


def finish(draft, **options):
    return draft.send(draft.slots(), "Ama", finish=True, **options)


def test_six_slots_as_on_the_feeder(draft):
    assert [slot.label and str(slot.label) for slot in draft.slots()] == [*LABELS, None, None]


def test_a_film_leaves_only_once_it_is_checked(clinic, draft, tmp_path):
    add(draft, write_films(tmp_path))
    assert cases(clinic) == []
    case = draft.send([draft.slots()[1]], "Ama", finish=False)
    assert (labels(case.live_images), case.finished, len(Tray(clinic).ids())) == (["LCC"], False, 3)
    case = finish(draft)
    assert (len(case.live_images), case.finished, Tray(clinic).ids()) == (4, True, [])


def test_unchecked_films_outlive_the_window(clinic, draft, tmp_path):
    add(draft, write_films(tmp_path))
    assert [str(held.scan.label) for held in StationSession(clinic).refresh().tray] == list(LABELS)


def test_a_film_that_she_has_not_seen_is_never_sent(clinic, draft, tmp_path):
    files = write_films(tmp_path)
    add(draft, files[:3])
    seen = draft.slots()
    add(draft, files[3:])
    with pytest.raises(InputError, match="just changed"):
        draft.send(seen, "Ama", finish=True, despite_doubts=True)
    assert cases(clinic) == []


def test_pages_fill_the_feeders_order_and_the_rest_need_a_label(draft, tmp_path):
    for pixels in [*map(film, LABELS), film(seed=1), film(seed=2)]:
        tifffile.imwrite(tmp_path / "batch.tif", pixels, append=True)
    draft.relabel(draft.slots()[4], ViewLabel(side="L", view="ML"), "Ama")
    add(draft, [tmp_path / "batch.tif"], *feeder_order(draft.slots()))
    with pytest.raises(InputError, match=r"Choose the side and view of .*page 6"):
        finish(draft)
    draft.relabel(draft.slots()[5], ViewLabel(side="L", view="CC", modifiers=["magnification"]), "Ama")
    assert labels(finish(draft).live_images) == [*LABELS, "LML", "LCC magnification"]


def test_a_missing_view_and_a_misplaced_film_are_questioned(draft, tmp_path):
    add(draft, write_films(tmp_path, views=["LCC"]), draft.slots()[0])
    with pytest.raises(
        DoubtError, match=r"RCC may be misplaced\. Its file says LCC\. There is no film for LCC, RMLO, LMLO"
    ):
        finish(draft)
    assert labels(finish(draft, despite_doubts=True).live_images) == ["RCC"]


def test_one_film_in_two_slots_is_questioned(draft, tmp_path):
    add(draft, [*write_films(tmp_path, views=["LCC"]), *write_films(tmp_path, 0, "RCC.tif", ["LCC"])])
    with pytest.raises(DoubtError, match="RCC and LCC are the same film"):
        finish(draft)


def test_relabelling_and_flipping_reach_the_case(draft, tmp_path):
    add(draft, write_films(tmp_path, views=["LCC"]))
    draft.turn(draft.slots()[1], MIRROR, "Ama")
    (image,) = finish(draft, despite_doubts=True).live_images
    assert image.hanging == MIRROR
    draft.relabel(draft.slots()[0], LABELS["RCC"], "Ama")
    (image,) = draft.case().live_images
    assert (str(image.label), image.hanging.flip_x) == ("RCC", False)


def test_a_retake_marks_what_it_replaces(draft, tmp_path):
    add(draft, write_films(tmp_path / "a"))
    first = finish(draft).live_images[1]
    add(draft, write_films(tmp_path / "b", 1, views=["LCC"]), draft.slots()[1])
    case = finish(draft)
    assert case.live_images[-1].replaces == first.id and first not in case.current_images


def test_a_prior_never_fills_a_current_slot(draft, tmp_path):
    add(draft, [write_dicom(tmp_path / "1", "RCC", PatientID="P-1", StudyDate="20200304")], draft.slots()[0])
    add(draft, write_films(tmp_path / "old", 1, views=["LCC"]), others=Slot(prior_date=date(2022, 1, 5)))
    assert [slot.prior_date.year for slot in draft.slots() if slot.held] == [2022, 2020]
    assert not any(slot.held for slot in draft.slots()[:4])
    with pytest.raises(InputError, match="Add a film of this exam first"):
        finish(draft, despite_doubts=True)
    draft.fill_in(replace(DOE, exam_date="2020-03-04"))
    assert draft.slots()[0].held


def test_a_film_tagged_as_another_patients_is_refused(clinic, draft, tmp_path):
    add(draft, [write_dicom(tmp_path / "1")])
    assert draft.suggested_form() == Form("D-1", "Doe, Jane", "1962-03-24")
    with pytest.raises(InputError, match="is of patient D-1"):
        finish(draft, despite_doubts=True)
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


def test_a_form_survives_its_own_details():
    details = replace(DOE, birth_date="Unknown", symptoms="pain", implants=True).details()
    assert details.patient.birth_date is None and Form.of(details).details() == details
