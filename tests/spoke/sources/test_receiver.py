"""Against DCMTK, on loopback."""

import shutil
import socket
import subprocess

import numpy as np
import pytest

from spoke.intake.routing import source_problems
from spoke.intake.tray import Tray
from tests.support.rig import wait_for
from tests.support.samples import LABELS, cases, film, labels, write_dicom
from tests.support.servers import system_program

pytestmark = pytest.mark.skipif(not system_program("storescu"), reason="DCMTK is not installed")


def run(tool, *arguments):
    return subprocess.run(
        [system_program(tool), *map(str, arguments)], capture_output=True, text=True, check=False
    )


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def clinic(receiving, port):
    callers = ["MAMMO1", {"ae_title": "ELSEWHERE", "address": "127.0.0.2"}]
    clinic, reception = receiving(receiver={"host": "127.0.0.1", "port": port, "callers": callers})
    wait_for(reception.is_idle)
    return clinic


@pytest.fixture
def call(clinic, port):
    def call(tool, *arguments, caller="MAMMO1", called="TELEMAMMO"):
        return run(tool, "-v", "-aet", caller, "-aec", called, "127.0.0.1", port, *arguments)

    return call


def test_an_exam_is_in_its_case_when_the_caller_hears_success(clinic, call, tmp_path):
    assert call("echoscu").returncode == 0
    files = [write_dicom(tmp_path / view, view) for view in LABELS]
    for _ in range(2):
        assert call("storescu", *files).returncode == 0
        (case,) = cases(clinic)
        assert labels(case.live_images) == list(LABELS)
    assert not list((clinic.folder / "incoming").iterdir())


@pytest.mark.parametrize(
    ("convert", "propose", "tolerance"),
    [
        (["dcmconv", "+ti"], "-xi", 0),
        (["dcmconv", "+tb"], "-xb", 0),
        (["dcmconv", "+td"], "-xd", 0),
        (["dcmcjpeg", "+e1"], "-xs", 0),
        (["dcmcjpls"], "-xt", 0),
        (["dcmcrle"], "-xr", 0),
        (["dcmcjpeg", "+ee", "+q", "98"], "-xx", 3),
    ],
)
def test_the_usual_syntaxes(clinic, call, tmp_path, convert, propose, tolerance):
    assert run(*convert, write_dicom(tmp_path / "plain"), tmp_path / "sent").returncode == 0
    assert call("storescu", propose, tmp_path / "sent").returncode == 0
    (image,) = cases(clinic)[0].live_images
    error = clinic.store.open(image).pixels - film().astype(int)
    assert error.std() <= tolerance  # DCMTK's lossy coder also shifts the grey levels


@pytest.mark.parametrize("who", [{"caller": "STRANGER"}, {"caller": "ELSEWHERE"}, {"called": "OTHER"}])
def test_only_listed_callers_are_accepted(clinic, call, tmp_path, who):
    assert "Association Rejected" in call("storescu", write_dicom(tmp_path / "1"), **who).stderr
    assert (cases(clinic), Tray(clinic).contents()) == ([], [])


def test_an_unusable_image_is_not_answered_with_success(clinic, call, tmp_path):
    answer = call("storescu", write_dicom(tmp_path / "1", pixels=np.zeros_like(film())))
    assert "Error: CannotUnderstand" in answer.stderr
    assert list(Tray(clinic).notices().values()) == [
        "An image from MAMMO1 is blank. Check the film and scan it again."
    ]


def test_an_image_that_cannot_be_stored_is_not_answered_with_success(clinic, call, tmp_path):
    shutil.rmtree(clinic.folder / "originals")
    (clinic.folder / "originals").touch()
    assert "Refused: OutOfResources" in call("storescu", write_dicom(tmp_path / "1")).stderr
    assert cases(clinic) == []


def test_an_image_with_no_patient_is_kept_in_the_tray(clinic, call, tmp_path):
    assert call("storescu", write_dicom(tmp_path / "1", PatientID="")).returncode == 0
    assert [held.patient.name for held in Tray(clinic).contents()] == ["Doe^Jane"]


def test_a_port_in_use_is_reported(receiving):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        clinic, _ = receiving(
            receiver={"host": "127.0.0.1", "port": taken.getsockname()[1], "callers": ["A"]}
        )
        assert "cannot listen" in wait_for(lambda: source_problems(clinic))[0]
