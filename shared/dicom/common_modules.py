"""What every object written for a case has in common: patient, study, equipment and file header."""

from datetime import date

from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.sr.coding import Code
from pydicom.uid import UID

from shared import VERSION
from shared.cases.case import Case
from shared.cases.patients import Patient
from shared.dicom import carried
from shared.dicom.mending import UTF_8, valid_uid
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
    set_patient(dataset, case.details.patient, case.site_name)
    dataset.PatientSex = ""

    prior_date = image and image.prior_date
    source = image and image.provenance
    dataset.StudyInstanceUID = study_uid(case, image)
    dataset.AccessionNumber = (source and source.accession) or ("" if prior_date else case.details.accession)
    dataset.StudyDate = dataset.ContentDate = _date(prior_date or case.details.exam_date)
    dataset.StudyTime = dataset.StudyID = dataset.ReferringPhysicianName = ""
    carried.write_carried(dataset, _study_attributes(case, dataset.StudyInstanceUID), carried.OF_STUDY)
    dataset.Manufacturer = carried.fitted(source.manufacturer, 64) if source else ""
    dataset.InstitutionName = case.site_name
    dataset.SoftwareVersions = f"telemammo {VERSION}"
    return dataset


def study_uid(case: Case, image: Image | None) -> UID:
    """Return the UID of `image`'s study or, without one, the case's."""
    prior_date, source = image and image.prior_date, image and image.provenance
    stated = (source and source.study_uid) or (not prior_date and case.details.study_uid)
    return source_uid(case, stated) if stated else derived_uid(case.id, prior_date)


def source_uid(case: Case, uid: str) -> UID:
    """Return a UID that a source gave, or a stand-in for one that is invalid.

    A case with an image that was stored without `attributes` keeps even those: archives already hold them.
    """
    sources = (image.provenance for image in case.images.values() if image.provenance)
    return UID(uid) if any(each.attributes is None for each in sources) else valid_uid(uid)


def _study_attributes(case: Case, study: str) -> dict[str, str]:
    """The same for every object of a study. The sex is left out where it may be another patient's."""
    sources = (each.provenance for each in case.live_images if study_uid(case, each) == study)
    attributes = next((dict(each.attributes) for each in sources if each and each.attributes), {})
    if case.was_corrected:
        attributes.pop("PatientSex", None)
    return attributes


def set_patient(dataset: Dataset, patient: Patient, site_name: str) -> None:
    """The issuer keeps two sites' patients apart in an archive."""
    dataset.PatientID, dataset.IssuerOfPatientID = patient.id, site_name
    dataset.PatientName = _person_name(patient.name)
    dataset.PatientBirthDate = _date(patient.birth_date)


def add_file_header(dataset: Dataset, syntax: UID) -> None:
    """Give a data set the file meta information that saving or sending it needs."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.file_meta.ImplementationClassUID = derived_uid("implementation")
    dataset.file_meta.ImplementationVersionName = f"TELEMAMMO {VERSION}"


def _person_name(name: str) -> str:
    """At most three forms of five parts and 64 characters. A typed name is parted only at a comma."""
    if "^" not in name and name.count(",") == 1:
        name = "^".join(part.strip() for part in name.split(","))
    return "=".join("^".join(form.split("^")[:5])[:64] for form in name.split("=")[:3])


def _date(day: date | None) -> str:
    return day.isoformat().replace("-", "") if day else ""
