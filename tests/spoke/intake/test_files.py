"""`spoke send`'s rules: all of the files are queued, or none is."""

import shutil
from datetime import date

import numpy as np
import pytest
import tifffile

from shared.cases.admission import AdmissionError
from shared.errors import InputError
from spoke.intake.files import SendOptions, queue_files
from tests.support.samples import LABELS, cases, film, labels, write_dicom, write_films

SPOILERS = {
    "is damaged or cut short": lambda path: path.write_bytes(path.read_bytes()[:200_000]),
    "is empty": lambda path: path.write_bytes(b""),
    "is blank": lambda path: tifffile.imwrite(path, np.full_like(film(), 300)),
    "is not a DICOM": lambda path: path.write_text("<html>Not found</html>"),
    "is of patient D-2": lambda path: write_dicom(path, "LMLO", PatientID="D-2"),
    "does not say its side and view": lambda path: path.rename(path.with_name("scan4.tif")),
}


def assert_nothing_is_queued(clinic):
    assert clinic.is_idle() and cases(clinic) == []
    assert not [path for path in (clinic.folder / "originals").rglob("*") if path.is_file()]


@pytest.mark.parametrize("reason", SPOILERS)
def test_one_bad_file_is_named_and_nothing_is_queued(clinic, tmp_path, reason):
    SPOILERS[reason](write_films(tmp_path / "exam")[-1])
    with pytest.raises(InputError, match=rf"(LMLO|scan4)\.tif {reason}"):
        queue_files(clinic, [tmp_path / "exam"], SendOptions("P-1"))
    assert_nothing_is_queued(clinic)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"PatientID": "D-2"}),
        ({}, {"PatientBirthDate": "19700101"}),
        ({"PatientID": ""}, {"PatientID": "", "PatientName": "Roe^Mary"}),
    ],
)
def test_two_patients_never_join_one_case(clinic, tmp_path, first, second):
    files = [
        write_dicom(tmp_path / "1.dcm", "LCC", **first),
        write_dicom(tmp_path / "2.dcm", "RCC", **second),
    ]
    with pytest.raises(InputError, match=r"2\.dcm"):
        queue_files(clinic, files, SendOptions("D-1"))
    assert_nothing_is_queued(clinic)


@pytest.mark.parametrize("second", ["b/A_0018_1.{}.tif", "a/A_0019_1.{}.tif"])
def test_two_womens_plain_files_are_not_one_exam(clinic, tmp_path, second):
    write_films(tmp_path / "all" / "a", 0, "A_0018_1.{}.tif")
    write_films(tmp_path / "all" / second[0], 1, second[2:])
    with pytest.raises(InputError, match="look like two exams"):
        queue_files(clinic, [tmp_path / "all"], SendOptions("P-1"))


@pytest.mark.parametrize("repeat", ["doe_{}_2.tif", "doe {} retake.tif", "doe_{} (1).tif"])
def test_a_repeated_view_is_kept(clinic, tmp_path, repeat):
    write_films(tmp_path / "exam", 0, "doe_{}.tif")
    write_films(tmp_path / "exam", 1, repeat, ["LCC"])
    case = queue_files(clinic, [tmp_path / "exam"], SendOptions("P-1"))
    assert labels(case.current_images) == ["RCC", "LCC", "LCC", "RMLO", "LMLO"]


def test_the_same_files_make_no_second_case_and_no_second_patients(clinic, tmp_path):
    files = write_films(tmp_path / "exam")
    case = queue_files(clinic, files, SendOptions("P-1"))
    assert queue_files(clinic, files, SendOptions(" p-1 ")).images == case.images
    with pytest.raises(InputError, match="was sent before, as patient P-1"):
        queue_files(clinic, files, SendOptions("P-2"))
    assert len(cases(clinic)) == 1


@pytest.mark.parametrize("typed", [SendOptions("AB-0123", "Roe, Mary"), SendOptions("ab 123", "Jane Doe")])
def test_a_doubtful_id_is_questioned(clinic, tmp_path, typed):
    queue_files(clinic, write_films(tmp_path / "a"), SendOptions("AB-0123", "Doe, Jane"))
    files = write_films(tmp_path / "b", 1)
    with pytest.raises(AdmissionError, match="AB-0123, Doe, Jane") as asked:
        queue_files(clinic, files, typed)
    queue_files(
        clinic, files, SendOptions(typed.patient_id, typed.patient_name, confirmed={asked.value.doubt})
    )
    assert len(cases(clinic)) == 2


def test_a_disc_gives_an_exam_its_priors_and_no_raw_twins(clinic, tmp_path):
    for view in LABELS:
        write_dicom(tmp_path / "disc" / f"N{view}", view)
    write_dicom(tmp_path / "disc" / "OLD", seed=1, StudyDate="20200304")
    write_dicom(tmp_path / "disc" / "RAW", pixels=film() // 2, PresentationIntentType="FOR PROCESSING")
    case = queue_files(clinic, [tmp_path / "disc"], SendOptions())
    assert labels(case.current_images) == list(LABELS)
    assert [image.prior_date for image in case.live_images if image not in case.current_images] == [
        date(2020, 3, 4)
    ]


def test_too_many_images_are_refused_unread(clinic, tmp_path):
    (first,) = write_films(tmp_path / "many", views=["LCC"])
    for number in range(40):
        shutil.copy(first, first.with_name(f"{number}.tif"))
    with pytest.raises(InputError, match="many comes to more than the 40 images"):
        queue_files(clinic, [first.parent], SendOptions("P-1"))
