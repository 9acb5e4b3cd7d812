"""A clinic with no window lists and corrects its cases by command."""

import json

import pytest
from typer.testing import CliRunner

from shared.errors import InputError
from shared.files import Profile
from spoke.intake.routing import SourceRunner
from spoke.sources import Arrival
from telemammo.cli import app
from tests.support.samples import write_dicom, write_films


@pytest.fixture
def spoke(clinic):
    def run(*words):
        result = CliRunner().invoke(
            app, ["spoke", *map(str, words), "--data", str(clinic.folder)], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in words else result.stdout

    return run


@pytest.fixture
def case_id(spoke, tmp_path):
    who = ["--patient-id", "201", "--patient-name", "Adler, Ann", "--birth-date", "1960-01-01"]
    spoke("send", *write_films(tmp_path / "exam"), *who, "--no-cad", "--queue-only")
    return spoke("cases", "--json")[0]["id"]


def test_a_new_id_is_another_woman_unless_it_is_said_to_be_a_typo(spoke, case_id):
    spoke("correct", case_id, "--patient-id", "210", "--same-patient", "--accession", "A1")
    (case,) = spoke("cases", "--json")
    assert [case[key] for key in ("patient_id", "patient_name", "accession")] == ["210", "Adler, Ann", "A1"]
    spoke("correct", case_id, "--patient-id", "555")
    (case,) = spoke("cases", "--json")
    assert [case[key] for key in ("patient_id", "patient_name", "birth_date", "accession")] == [
        "555",
        "",
        None,
        "",
    ]
    assert any("Adler" in line and "no exam" in line for line in spoke("cases").splitlines())


@pytest.mark.parametrize(
    "name, mended, priors",
    [("Adler^Ann", [], 1), ("", [], 0), ("Adler^Ann", ["--patient-name", "Brown^Bea"], 0)],
)
def test_a_prior_that_only_a_mistyped_id_tied_to_the_case_leaves_it(spoke, tmp_path, name, mended, priors):
    old = {"PatientID": "201", "PatientName": name, "StudyDate": "20240301"}
    paths = [*write_films(tmp_path / "exam"), write_dicom(tmp_path / "old.dcm", "LCC", 5, **old)]
    spoke("send", *paths, "--no-cad", "--queue-only")
    (case,) = spoke("cases", "--json")
    assert len(case["priors"]) == 1
    spoke("correct", case["id"], "--patient-id", "210", "--same-patient", *mended)
    assert len(spoke("cases", "--json")[0]["priors"]) == priors


def test_views_are_relabelled_swapped_and_withdrawn_by_name(spoke, case_id):
    assert "mirrored to fit its label" in spoke("relabel", case_id, "rcc", "LCC")
    with pytest.raises(InputError, match="LCC#1 or LCC#2"):
        spoke("withdraw", case_id, "LCC")
    spoke("withdraw", case_id, "LCC#2")
    spoke("swap-sides", case_id)
    (case,) = spoke("cases", "--json")
    assert (case["views"], case["mirrored"]) == (["RCC", "LMLO", "RMLO"], ["LMLO", "RMLO"])
    assert "no LCC" in spoke("finish", case_id) and "no LCC" not in spoke(
        "finish", case_id, "--missing-reason", "Pain"
    )
    spoke("withdraw", case_id)
    assert spoke("cases", "--json")[0]["state"] == "withdrawn"


def test_a_folder_that_is_sent_again_brings_no_withdrawn_film_back(spoke, case_id, tmp_path):
    spoke("withdraw", case_id, "LCC")
    assert "was withdrawn" in spoke("send", tmp_path / "exam", "--patient-id", "201", "--queue-only")
    assert spoke("cases", "--json")[0]["views"] == ["RCC", "RMLO", "LMLO"]


def test_what_waits_in_the_tray_is_placed_with_a_reason_or_discarded(spoke, clinic, case_id, tmp_path):
    paths = [
        *write_films(tmp_path / "more", 1, views=["LCC"]),
        write_dicom(tmp_path / "1.dcm", seed=2, PatientID="201"),
    ]
    for path in paths:
        SourceRunner(clinic).take(Arrival(path, Profile(), str(path)))
    plain, strangers = spoke("tray", "--json")
    assert "whose it is" in plain["reason"] and "on file as 201, Adler" in strangers["reason"]
    with pytest.raises(InputError, match="one patient's"):
        spoke("tray", "place", strangers["id"], "--case", case_id)
    with pytest.raises(InputError, match=r"Is this a new patient.*--repeat-reason"):
        spoke("tray", "place", plain["id"], "--case", case_id)
    spoke("tray", "place", plain["id"], "--case", case_id, "--repeat-reason", "Skin fold")
    spoke("tray", "discard", strangers["id"])
    case = clinic.case(case_id)
    assert (case.current_images[-1].cautions, case.finished, spoke("tray", "--json")) == (
        ["repeated: Skin fold"],
        True,
        [],
    )
