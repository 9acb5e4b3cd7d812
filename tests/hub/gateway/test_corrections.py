"""A correction reaches a PACS, or the admin is told; and one id never joins two women there."""

import io
import json

import pydicom
import pytest
from pydicom import uid
from typer.testing import CliRunner

from hub.admin import alerts
from hub.admin.export import export_case
from hub.admin.outside import OutsideCopies
from hub.centre import OWNER
from shared.cases.patients import History, Patient
from shared.imaging.pictures import Stage
from shared.imaging.views import label_in
from shared.wire.api import JobState, PriorOrder
from telemammo.cli import app
from tests.support import hospital
from tests.support.dicom_tools import errors_in
from tests.support.hospital import peer, write_study
from tests.support.rig import wait_for
from tests.support.samples import item
from tests.support.servers import free_port

ADLER = {"PatientID": "20431", "PatientName": "Adler^Ann", "PatientBirthDate": "19600101"}
BROWN = Patient(id="555", name="Brown^Bea")


class Archive:
    """A hub with a rule that sends originals to Orthanc."""

    def __init__(self, rig_with, stack, folder):
        pacs, self.folder = peer("ORTHANC", send="complete", priors="get"), folder
        self.orthanc = stack.enter_context(hospital.orthanc(folder / "orthanc", pacs, free_port()))
        self.rig = rig_with(dicom={"pacs": {"Main": pacs}})
        self.outside = OutsideCopies(self.rig.hub.database)

    def send(self, site, seed, **tags):
        clinic = self.rig.clinic(site, originals=True)
        self.rig.hub.sites.set_policy(site, OWNER, originals="idle")
        case_id = self.rig.send(
            clinic, write_study(self.folder / f"exam-{site}", seed, 1, **tags), patient_id=None
        )
        wait_for(lambda: self.rig.case(case_id).transfer is Stage.ORIGINAL)
        return clinic, case_id

    def store(self, seed, **tags):
        for path in write_study(self.folder / f"stored-{seed}", seed, 1, **tags):
            self.orthanc.post("/instances", content=path.read_bytes()).raise_for_status()

    def holding(self, count):
        ids = wait_for(lambda: len(found := self.orthanc.get("/instances").json()) >= count and found)
        return [
            pydicom.dcmread(io.BytesIO(self.orthanc.get(f"/instances/{each}/file").content)) for each in ids
        ]

    def warnings(self):
        return [
            each.kind for each in alerts.current(self.rig.hub) if each.kind in ("wrong_copy", "held_send")
        ]

    def command(self, *words):
        result = CliRunner().invoke(app, ["--data", str(self.rig.hub.folder), "hub", "copies", *words])
        assert result.exit_code == 0, result.exception
        return result.stdout


@pytest.fixture
def archive(rig_with, stack, tmp_path):
    return Archive(rig_with, stack, tmp_path)


def test_another_womans_films_are_sent_anew_with_nothing_of_the_first(archive, tmp_path):
    hers = {
        "AccessionNumber": "ADLER1",
        "OtherPatientIDsSequence": [item(PatientID="ADLER2")],
        "PatientAge": "066Y",
    }
    archive.store(5, StudyDate="20240301", **ADLER)
    clinic, case_id = archive.send("Ridge", 1, **ADLER, **hers)
    reader = archive.rig.reader()
    (study,) = reader.find_priors(case_id, "Main")
    reader.order(case_id, PriorOrder(pacs="Main", study=study))
    wait_for(lambda: len(clinic.case(case_id).images) == 2)
    (wrong,) = (each for each in archive.holding(2) if each.StudyDate != "20240301")

    details = clinic.case(case_id).details.model_copy(update={"history": History(symptoms="lump")})
    clinic.exams.correct(case_id, details)
    clinic.exams.correct(case_id, details.model_copy(update={"patient": BROWN}))
    held = archive.holding(4)
    (right,), (note,) = (
        [each for each in held if each.PatientID == "555"],
        [each for each in held if each.Modality == "KO"],
    )
    old_uids = (wrong.SOPInstanceUID, wrong.SeriesInstanceUID, wrong.StudyInstanceUID)
    assert not any(word in str(right) for word in ("Adler", "ADLER", "20431", "19600101", "066Y", *old_uids))
    assert (note.PatientID, note.StudyInstanceUID) == ("20431", wrong.StudyInstanceUID)
    assert note.ConceptNameCodeSequence[0].CodeValue == "113038"
    assert note.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID == wrong.SOPInstanceUID
    note.save_as(tmp_path / "note.dcm")
    assert errors_in(tmp_path / "note.dcm") == []

    case = archive.rig.case(case_id)
    assert ([image.prior_date for image in case.live_images], case.details.history) == ([None], History())
    assert archive.warnings() == ["wrong_copy"]
    assert json.loads(archive.command("--json"))["outdated"][0]["instance_uids"] == [wrong.SOPInstanceUID]
    archive.command("confirm-gone", case_id)
    assert archive.warnings() == []


def test_a_relabelled_original_says_its_new_side_and_undoing_that_brings_no_rejected_uid_back(
    archive, tmp_path
):
    clinic, case_id = archive.send("Ridge", 1, SeriesDescription="R CC", **ADLER)
    (first,), (image,) = archive.holding(1), clinic.case(case_id).images
    export_case(archive.rig.hub, case_id, tmp_path / "out", OWNER)
    clinic.exams.relabel(case_id, image, label_in("LCC"))
    (left,) = (each for each in archive.holding(3) if each.get("ImageLaterality") == "L")
    assert "SeriesDescription" not in left and left.StudyInstanceUID == first.StudyInstanceUID
    clinic.exams.relabel(case_id, image, label_in("RCC"))
    assert len({each.SOPInstanceUID for each in archive.holding(5) if each.Modality == "MG"}) == 3
    assert sorted(each.place.medium for each in archive.outside.outdated()) == ["export", "pacs"]


def test_a_withdrawn_case_is_rejected_and_a_new_phone_number_changes_nothing(archive):
    clinic, case_id = archive.send("Ridge", 1, **ADLER)
    archive.holding(1)
    clinic.exams.correct(case_id, clinic.case(case_id).details.model_copy(update={"phone": "555 0100"}))
    wait_for(lambda: archive.rig.case(case_id).details.phone)
    assert archive.warnings() == []
    clinic.exams.withdraw(case_id, None, "")
    (note,) = (each for each in archive.holding(2) if each.Modality == "KO")
    assert note.ConceptNameCodeSequence[0].CodeValue == "113037" and archive.warnings() == ["wrong_copy"]


@pytest.mark.slow
def test_an_id_that_another_site_has_is_held_until_the_site_has_a_prefix(archive):
    archive.send("Ridge", 1, **ADLER)
    archive.holding(1)
    archive.store(5, StudyDate="20240301", PatientID="LAKE-20431", PatientName="Chen^Li", PatientBirthDate="")
    _, case_id = archive.send("Lake", 2, PatientID="20431", PatientName="Chen^Li", PatientBirthDate="")
    assert wait_for(archive.warnings) == ["held_send"]
    assert "Ridge" in archive.outside.held()[0].reason and len(archive.holding(2)) == 2

    (archive.rig.hub.folder / "settings.toml").write_text(
        '[dicom.pacs.Main]\nhost = "x"\nport = 1\nae_title = "X"'
    )
    archive.command("prefix", "Main", "Lake", "LAKE-")
    patients = {(each.PatientID, str(each.PatientName)) for each in archive.holding(3)}
    assert patients == {("20431", "Adler^Ann"), ("LAKE-20431", "Chen^Li")} and archive.warnings() == []
    found = archive.rig.reader().find_priors(case_id, "Main")
    assert [(each.patient.id, each.differs) for each in found] == [("LAKE-20431", False)]


def test_an_id_that_the_pacs_has_under_another_name_is_held_until_an_admin_vouches_for_it(archive):
    archive.store(5, StudyInstanceUID=uid.generate_uid(), **ADLER | {"PatientName": "Maiden^Ann"})
    _, case_id = archive.send("Ridge", 1, **ADLER)
    assert wait_for(archive.warnings) == ["held_send"] and len(archive.holding(1)) == 1
    archive.command("send-anyway", case_id, "Main")
    assert len(archive.holding(2)) == 2
    wait_for(lambda: archive.rig.hub.jobs.of_case(case_id)[0].state is JobState.DONE)
