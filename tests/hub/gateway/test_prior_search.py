"""Which exams a search lists, from an archive that matches with case (dcmqrscp) and from one that does not."""

from contextlib import ExitStack
from datetime import date

import pytest
from pydicom import uid

from hub.centre import Hub
from hub.gateway.service import prior_searcher
from hub.settings import HubSettings
from shared.cases.case import Case
from shared.cases.events import Details, Presence
from shared.cases.patients import Patient
from shared.record import new_id
from tests.support import hospital
from tests.support.servers import free_port

CR = {"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR"}
HELD = {
    "capitals": {"PatientName": "DOE^JANE"},
    "cassette": {"PatientName": "Doe^Jane", "BodyPartExamined": "BREAST"} | CR,
    "chest": {"PatientName": "Doe^Jane", "BodyPartExamined": "CHEST"} | CR,
    "scan": {"PatientName": "Doe^Jane", "SOPClassUID": uid.CTImageStorage, "Modality": "CT"},
    "namesake": {"PatientName": "Doe^Jane", "PatientBirthDate": "19800101"},
    "twin of a stranger": {"PatientName": "Day^Jane"},
    "mixed case": {"PatientName": "McDonald^Ann"},
    "no umlaut": {"PatientName": "MUELLER^ZOE"},
    "same id": {"PatientName": "Chen^Li", "PatientID": "AB-7", "PatientBirthDate": "19700101"},
}


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("priors"), []
    for number, (name, tags) in enumerate(HELD.items()):
        known = {"PatientID": f"H-{number}", "StudyDate": "20240301", "StudyDescription": name}
        paths += hospital.write_study(folder / name, 1, 1, **known | tags)
    pacs = {name: hospital.peer(name.upper(), priors="get") for name in ("dcmqrscp", "orthanc")}
    with ExitStack() as stack:
        stack.enter_context(hospital.dcmqrscp(folder / "dcmqrscp", pacs["dcmqrscp"], paths))
        orthanc = stack.enter_context(hospital.orthanc(folder / "orthanc", pacs["orthanc"], free_port()))
        for path in paths:
            orthanc.post("/instances", content=path.read_bytes()).raise_for_status()
        hub = stack.enter_context(Hub(folder / "hub", HubSettings(dicom={"pacs": pacs})))

        def search(archive, name, patient_id="P-1"):
            patient = Patient(id=patient_id, name=name, birth_date=date(1962, 3, 24))
            case = Case(
                id=new_id(),
                site=new_id(),
                site_name="Ridge Clinic",
                opened_at="2026-01-05T09:00Z",
                details=Details(patient=patient, exam_date=date(2026, 1, 5)),
                presence=Presence.WAITING,
            )
            return {study.description for study in prior_searcher(hub, archive).find(case)}

        yield search


def test_mammograms_on_cassettes_are_listed_and_other_exams_are_not(listed):
    assert listed("orthanc", "Doe, Jane") == {"capitals", "cassette"}
    # It does not give the body part, so the reader sees the chest too, by its description.
    assert listed("dcmqrscp", "Doe, Jane") == {"capitals", "cassette", "chest"}


@pytest.mark.parametrize("archive", ["dcmqrscp", "orthanc"])
def test_a_name_or_an_id_is_found_however_it_is_spelt(listed, archive):
    assert listed(archive, "ann mcdonald") == {"mixed case"}
    assert listed(archive, "Müller^Zoë", "ab-7") == {"no umlaut", "same id"}
