"""Each kind of file meets the same fate at every door."""

import io
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from shared.errors import InputError
from shared.imaging.pictures import by_slot
from spoke.clinic import Clinic
from spoke.intake.files import SendOptions, queue_files
from spoke.intake.routing import SourceRunner
from spoke.intake.tray import Tray
from spoke.settings import SpokeSettings
from tests.support import hospital
from tests.support.rig import Rig, wait_for
from tests.support.samples import LABELS, cases, write_dicom, write_films
from tests.support.servers import free_port

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
STUDY = {"StudyInstanceUID": "1.2.3", "SeriesInstanceUID": "1.2.3.4", "PatientName": "x" * 12}
NAME = "Зайцева^Юлия"
PAPER = np.full((400, 300), 240, np.uint8)
PAPER[40:360:20, 30:270] = 10
SCAN = {
    **CAPTURE,
    **dict.fromkeys(["ImageLaterality", "ViewPosition"]),
    **{"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7},
    "SeriesDescription": "Scanned request",
    "pixels": PAPER,
}


@pytest.fixture
def exam(tmp_path):
    """A unit's whole export, in a character set that it does not declare."""
    objects = [
        ("LCC", {**CAPTURE, "SeriesDescription": "L CC Tomosynthesis Reconstruction"}),
        ("LCC", {"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]}),
        ("LCC", {}),
        ("RCC", {"QualityControlImage": "YES", "PatientID": "QC"}),
        ("RCC", {"ImageType": ["DERIVED", "PRIMARY", "", "SUBTRACTION"]}),
        ("LMLO", {"SeriesDescription": "L MLO ID"}),
        ("LCC", SCAN),
        ("RMLO", {"PresentationIntentType": "FOR PROCESSING"}),
    ]
    for number, (view, tags) in enumerate(objects, 1):
        path = write_dicom(tmp_path / "exam" / f"IM{number}", view, number, **STUDY | tags)
        path.write_bytes(path.read_bytes().replace(b"x" * 12, NAME.encode("cp1251")))
    return tmp_path / "exam"


def store(port, folder):
    """As a unit that stops at the first object that is refused."""
    call = [hospital.program("storescu"), "-aet", "UNIT", "-aec", "TELEMAMMO", "-d", "127.0.0.1", str(port)]
    return subprocess.run([*call, *sorted(folder.iterdir())], capture_output=True, errors="replace").stderr


def at_clinic(folder, exam, door):
    port, profile = free_port(), {"character_set": "cp1251"}
    settings = {
        "send": {"files": profile},
        "folder": {"folders": [{"path": exam, "settle_s": 0.01, **profile}]},
        "receiver": {
            "receiver": {"host": "127.0.0.1", "port": port, "callers": [{"ae_title": "UNIT", **profile}]}
        },
    }
    with Clinic(folder, SpokeSettings(cad=False, **settings[door])) as clinic, SourceRunner(clinic) as runner:
        notes = []
        wait_for(runner.is_idle)
        if door == "send":
            queue_files(clinic, [exam], SendOptions(), notes.append)
        elif door == "receiver":
            notes.append(store(port, exam))
        wait_for(runner.is_idle)
        tray = Tray(clinic)
        notes += [*tray.notices().values(), *(each.reason for each in tray.contents())]
        return SimpleNamespace(cases=cases(clinic), said=" ".join(notes))


def at_hub(folder, exam):
    port = free_port()
    device = {"ae_title": "UNIT", "address": "127.0.0.1", "site": "Main", "character_set": "cp1251"}
    rig = Rig(folder, dicom={"host": "127.0.0.1", "port": port, "devices": [device]})
    try:
        rig.hub.invite_site("Main", rig.url)
        wait_for(lambda: hospital.listens(port))
        said = store(port, exam)
        return SimpleNamespace(cases=[rig.case(each.id) for each in rig.reader().worklist().cases], said=said)
    finally:
        rig.close()


@pytest.mark.parametrize("door", ["send", "folder", "receiver", "hub"])
def test_views_go_with_their_kind_and_the_rest_is_named(tmp_path, exam, door):
    result = at_hub(tmp_path, exam) if door == "hub" else at_clinic(tmp_path / "clinic", exam, door)
    (case,) = result.cases
    assert case.details.patient.name == NAME
    names = ["LCC", "LCC synthetic 2D", "LMLO implant displaced", "RCC contrast subtraction"]
    assert sorted(image.name for image in case.current_images) == names
    assert by_slot(case.current_images)[LABELS["LCC"]].name == "LCC"
    assert sorted(map(str, case.missing_views)) == ["LMLO", "RCC", "RMLO"]
    assert [page.title for page in case.pages.values()] == ([] if door == "hub" else ["Scanned request"])
    assert all(words in result.said for words in ("tomosynthesis", "quality-control"))
    assert ("FOR PROCESSING" if door == "hub" else "raw image") in result.said


@pytest.fixture
def clinic(tmp_path):
    with Clinic(tmp_path / "clinic", SpokeSettings(cad=False)) as clinic:
        yield clinic


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw image"),
        ({"QualityControlImage": "YES"}, "quality"),
    ],
)
def test_a_raw_or_test_image_alone_opens_no_case(clinic, tmp_path, tags, words):
    with pytest.raises(InputError, match=f"IM1 .*{words}"):
        queue_files(clinic, [write_dicom(tmp_path / "IM1", **tags)], SendOptions())
    assert cases(clinic) == []


def test_paperwork_becomes_pages_once_and_never_another_patients(clinic, tmp_path):
    folder, pdf, notes = tmp_path / "exam", io.BytesIO(), []
    write_films(folder)
    Image.fromarray(PAPER[:300]).save(pdf, "PDF")
    Image.fromarray(PAPER[:200]).save(folder / "referral.pdf")
    wrapped = {"SOPClassUID": uid.EncapsulatedPDFStorage, "EncapsulatedDocument": pdf.getvalue()}
    write_dicom(folder / "IM1", **wrapped, DocumentTitle="History")
    bits = {"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "PixelData": np.packbits(PAPER > 99).tobytes()}
    write_dicom(folder / "IM2", **SCAN | bits)
    write_dicom(folder / "IM3", **SCAN, PatientName="Roe^Ann")
    for _ in range(2):
        case = queue_files(clinic, [folder], SendOptions("D-1", "Doe, Jane"), notes.append)
    assert [page.title for page in case.pages.values()] == ["History", "Scanned request", "Document"]
    assert len(case.current_images) == 4 and "IM3 is of patient D-1, Roe, Ann" in notes[-1]
