"""What every object written for a case has in common: patient, study, equipment and file header."""

from datetime import date

from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import UID

from shared import VERSION
from shared.cases.case import Case
from shared.cases.patients import Patient
from shared.dicom.codes import Code
from shared.dicom.uids import derived_uid
from shared.imaging.pictures import Image


def dataset_of(**attributes: object) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def coded(code: Code) -> Dataset:
    return dataset_of(CodeValue=code.value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)


def new_object(case: Case, image: Image | None, sop_class: UID, sop_instance: UID, syntax: UID) -> Dataset:
    """In `image`'s study or, without one, the case's."""
    dataset = Dataset()
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.SOPClassUID, dataset.SOPInstanceUID = sop_class, sop_instance
    add_file_header(dataset, syntax)
    set_patient(dataset, case.details.patient, case.site_name)
    dataset.PatientSex = ""

    prior_date = image and image.prior_date
    source = image and image.provenance
    dataset.StudyInstanceUID = (
        (source and source.study_uid)
        or (not prior_date and case.details.study_uid)
        or derived_uid(case.id, prior_date)
    )
    dataset.AccessionNumber = (source and source.accession) or ("" if prior_date else case.details.accession)
    dataset.StudyDate = dataset.ContentDate = _date(prior_date or case.details.exam_date)
    dataset.StudyTime = dataset.StudyID = dataset.ReferringPhysicianName = ""
    dataset.Manufacturer = source.manufacturer if source else ""
    dataset.InstitutionName = case.site_name
    dataset.SoftwareVersions = f"telemammo {VERSION}"
    return dataset


def set_patient(dataset: Dataset, patient: Patient, site_name: str) -> None:
    """The issuer keeps two sites' patients apart in an archive."""
    dataset.PatientID, dataset.IssuerOfPatientID = patient.id, site_name
    dataset.PatientName = _person_name(patient.name)
    dataset.PatientBirthDate = _date(patient.birth_date)


def add_file_header(dataset: Dataset, syntax: UID) -> None:
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.file_meta.ImplementationClassUID = derived_uid("implementation")
    dataset.file_meta.ImplementationVersionName = f"TELEMAMMO {VERSION}"


def _person_name(name: str) -> str:
    """At most three forms of five parts and 64 characters. A typed name is not split into parts by guesswork."""
    return "=".join("^".join(form.split("^")[:5])[:64] for form in name.split("=")[:3])


def _date(day: date | None) -> str:
    return day.isoformat().replace("-", "") if day else ""
