"""What every object written for a case has in common: patient, study, equipment and file header."""

from datetime import date

from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.sr.coding import Code
from pydicom.uid import UID

from shared import VERSION
from shared.cases.case import Case
from shared.dicom import carried, identity
from shared.dicom.mending import UTF_8
from shared.dicom.uids import derived_uid
from shared.imaging.pictures import Image


def dataset_of(**attributes: object) -> Dataset:
    """Return a data set of these attributes, by keyword."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def coded(code: Code) -> Dataset:
    """Return the item of a code sequence."""
    return dataset_of(
        CodeValue=code.value, CodingSchemeDesignator=code.scheme_designator, CodeMeaning=code.meaning
    )


def new_object(case: Case, image: Image | None, sop_class: UID, sop_instance: UID, syntax: UID) -> Dataset:
    """Return an object's common modules, in `image`'s study or, without one, the case's."""
    dataset = Dataset()
    dataset.SpecificCharacterSet = UTF_8
    dataset.SOPClassUID, dataset.SOPInstanceUID = sop_class, sop_instance
    add_file_header(dataset, syntax)
    set_patient(dataset, case)
    dataset.PatientSex = ""

    prior_date = image and image.prior_date
    source = image and image.provenance
    dataset.StudyInstanceUID = identity.study_uid(case, image)
    dataset.AccessionNumber = identity.accession(case, image)
    dataset.StudyDate = dataset.ContentDate = format_date(prior_date or case.details.exam_date)
    dataset.StudyTime = dataset.StudyID = dataset.ReferringPhysicianName = ""
    carried.write_carried(dataset, _study_attributes(case, dataset.StudyInstanceUID), carried.OF_STUDY)
    dataset.Manufacturer = carried.fitted(source.manufacturer, 64) if source else ""
    dataset.InstitutionName = case.site_name
    dataset.SoftwareVersions = f"telemammo {VERSION}"
    return dataset


def _study_attributes(case: Case, study: str) -> dict[str, str]:
    """The same for every object of a study. The sex is left out where it may be another patient's."""
    own = (each for each in case.live_images if not identity.is_disowned(case, each))
    sources = (each.provenance for each in own if identity.study_uid(case, each) == study)
    attributes = next((dict(each.attributes) for each in sources if each and each.attributes), {})
    if case.was_corrected and not case.corrections:
        attributes.pop("PatientSex", None)
    return attributes


def set_patient(dataset: Dataset, case: Case) -> None:
    """Write the case's patient. The issuer tells two sites' patients apart, in an archive that heeds it."""
    patient = case.details.patient
    dataset.PatientID, dataset.IssuerOfPatientID = patient.id, identity.issuer(case)
    dataset.PatientName = person_name(patient.name)
    dataset.PatientBirthDate = format_date(patient.birth_date)


def add_file_header(dataset: Dataset, syntax: UID) -> None:
    """Give a data set the file meta information that saving or sending it needs."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.file_meta.ImplementationClassUID = derived_uid("implementation")
    dataset.file_meta.ImplementationVersionName = f"TELEMAMMO {VERSION}"


def person_name(name: str) -> str:
    """Return a name as DICOM has it: at most three forms of five parts and 64 characters.

    A typed name is parted only at a comma.
    """
    if "^" not in name and name.count(",") == 1:
        name = "^".join(part.strip() for part in name.split(","))
    return "=".join("^".join(form.split("^")[:5])[:64] for form in name.split("=")[:3])


def format_date(day: date | None) -> str:
    """Return a date as DICOM writes it, or nothing."""
    return day.isoformat().replace("-", "") if day else ""
