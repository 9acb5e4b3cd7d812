import sys

import imagecodecs
import pytest

from shared.cases.events import Presence
from spoke.intake.routing import SourceRunner, source_problems
from spoke.intake.tray import Tray
from tests.support.rig import wait_for
from tests.support.samples import LABELS, cases, film, labels, write_dicom

SETTLE_S = 0.1


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "scans").mkdir()
    return tmp_path / "scans"


@pytest.fixture
def watch(receiving, inbox):
    def watch(profile=None, **settings):
        clinic, reception = receiving(
            folders=[{"path": inbox, "settle_s": SETTLE_S, **(profile or {})}], **settings
        )
        wait_for(reception.is_idle)
        return clinic

    return watch


def test_a_tagged_exam_is_one_case_and_finishes_once_quiet(watch, inbox):
    for view in LABELS:
        write_dicom(inbox / "study" / f"IM{len(view)}{view[0]}", view)
    (inbox / "Thumbs.db").write_bytes(b"clutter")
    clinic = watch(finish_after_s=0.2)
    wait_for(lambda: cases(clinic)[0].finished)
    (case,) = cases(clinic)
    assert (sorted(labels(case.current_images)), case.presence) == (sorted(LABELS), Presence.WAITING)
    assert (Tray(clinic).contents(), Tray(clinic).notices()) == ([], {})
    assert len(list(inbox.rglob("IM*"))) == 4


def test_an_exam_that_lacks_a_view_waits_for_the_technologist(watch, inbox):
    write_dicom(inbox / "1.dcm")
    for view in LABELS:  # these are taken later, so once their exam has finished the first has been judged
        write_dicom(inbox / f"2{view}.dcm", view, seed=1, PatientID="D-2")
    clinic = watch(finish_after_s=0)
    whole, lacking = cases(clinic)
    wait_for(lambda: clinic.case(whole.id).finished)
    assert not clinic.case(lacking.id).finished


def test_what_is_not_identified_waits_in_the_tray_with_the_folders_profile(watch, inbox):
    (inbox / "a LCC.PNG").write_bytes(imagecodecs.png_encode(film()))
    write_dicom(inbox / "b.dcm", "RCC", ImageLaterality=None)
    clinic = watch({"pixel_size_mm": 0.1})
    plain, tagged = Tray(clinic).contents()
    assert (plain.brief_reason, plain.scan.spacing.row_mm) == ("a LCC.PNG does not say whose it is.", 0.1)
    assert (tagged.reason, tagged.patient.id) == ("It does not say its side and view.", "D-1")
    assert cases(clinic) == []


def test_a_known_id_under_another_name_waits_in_the_tray(watch, inbox):
    write_dicom(inbox / "1.dcm", "LCC")
    write_dicom(inbox / "2.dcm", "RCC", PatientName="Roe^Mary")
    clinic = watch()
    assert labels(cases(clinic)[0].live_images) == ["LCC"]
    assert "This id is on file as D-1, Doe, Jane" in Tray(clinic).contents()[0].reason


def test_an_earlier_study_joins_todays_case_as_a_prior(watch, inbox):
    write_dicom(inbox / "1.dcm")
    write_dicom(inbox / "2.dcm", seed=1, StudyDate="20200304")
    (case,) = cases(watch())
    assert [str(image.prior_date) for image in case.live_images] == ["None", "2020-03-04"]


@pytest.mark.parametrize("raw", ["0.dcm", "2.dcm"], ids=["raw first", "raw last"])
def test_a_raw_image_gives_way_to_its_processed_twin(watch, inbox, raw):
    write_dicom(inbox / "1.dcm")
    write_dicom(inbox / raw, pixels=film() // 2, PresentationIntentType="FOR PROCESSING")
    clinic = watch()
    (image,) = cases(clinic)[0].live_images
    assert (clinic.store.open(image).pixels == film()).all()
    assert Tray(clinic).contents() == []


def test_a_half_written_file_is_taken_only_when_it_is_whole(watch, inbox, tmp_path):
    data = write_dicom(tmp_path / "whole").read_bytes()
    (inbox / "1.dcm").write_bytes(data[:100_000])
    clinic = watch()
    assert cases(clinic) == []
    assert "1.dcm is damaged or cut short" in Tray(clinic).notices()[str(inbox / "1.dcm")]
    (inbox / "1.dcm").write_bytes(data)
    wait_for(lambda: cases(clinic) and not Tray(clinic).notices())


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS cannot tell that a file is open for writing")
def test_a_stalled_writer_that_set_the_size_first_is_waited_for(watch, inbox, tmp_path):
    data, clinic = write_dicom(tmp_path / "whole").read_bytes(), watch()
    with (inbox / "1.dcm").open("wb", buffering=0) as file:
        file.truncate(len(data))
        file.write(data[:300_000])
        (inbox / "2.png").write_bytes(imagecodecs.png_encode(film()))  # it falls due after the first
        wait_for(Tray(clinic).contents)
        assert cases(clinic) == []
        file.write(data[300_000:])
    (case,) = wait_for(lambda: cases(clinic))
    assert (clinic.store.open(case.live_images[0]).pixels == film()).all()


def test_a_file_is_taken_once_even_after_a_restart(receiving, inbox):
    (inbox / "LCC.png").write_bytes(imagecodecs.png_encode(film()))
    clinic, reception = receiving(folders=[{"path": inbox, "settle_s": SETTLE_S}])
    Tray(clinic).release(wait_for(Tray(clinic).contents)[0])
    reception.__exit__()
    with SourceRunner(clinic) as again:
        wait_for(again.is_idle)
    assert Tray(clinic).contents() == []
    assert not [path for path in (clinic.folder / "originals").rglob("*") if path.is_file()]


def test_a_missing_folder_is_reported(receiving, tmp_path):
    clinic, _ = receiving(folders=[tmp_path / "unplugged"])
    assert "unplugged cannot be opened" in wait_for(lambda: source_problems(clinic))[0]
