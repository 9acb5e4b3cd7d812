"""Rejection notes, by which an archive is told to hide objects (IHE Imaging Object Change Management)."""

from collections.abc import Mapping, Sequence

from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes

from shared import VERSION
from shared.dicom.common_modules import add_file_header, dataset_of
from shared.dicom.mending import UTF_8
from shared.dicom.uids import derived_uid

_IDENTIFYING = (
    "SOPClassUID",
    "SOPInstanceUID",
    "SeriesInstanceUID",
    "StudyInstanceUID",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PatientID",
    "IssuerOfPatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
)


def identify(dataset: Dataset) -> dict[str, str]:
    """Return what a rejection note needs to know of an object, by keyword."""
    return {keyword: str(dataset.get(keyword) or "") for keyword in _IDENTIFYING}


def rejection_note(rejected: Sequence[Mapping[str, str]], of_another_patient: bool) -> Dataset:
    """Return the Key Object Selection that rejects these objects of one study, under the patient that they name."""
    from highdicom import ko  # it takes a second to import

    evidence = [dataset_of(**attributes) for attributes in rejected]
    for each in evidence:
        if "Image" in uid.UID(each.SOPClassUID).name:
            each.Rows = each.Columns = 1  # by which highdicom tells an image from a report
    title = (
        codes.DCM.IncorrectModalityWorklistEntry
        if of_another_patient
        else codes.DCM.RejectedForPatientSafetyReasons
    )
    names = sorted(each.SOPInstanceUID for each in evidence)
    document = ko.KeyObjectSelectionDocument(
        evidence=evidence,
        content=ko.KeyObjectSelection(title, evidence),
        series_instance_uid=derived_uid("rejection series", *names),
        series_number=999,
        sop_instance_uid=derived_uid("rejection", *names),
        instance_number=1,
        manufacturer="telemammo",
        software_versions=f"telemammo {VERSION}",
    )
    note = Dataset(document)
    note.SpecificCharacterSet, note.IssuerOfPatientID = UTF_8, evidence[0].IssuerOfPatientID
    add_file_header(note, uid.ExplicitVRLittleEndian)
    return note
