"""Writing a DICOM source back out: as it came, but for what makes it invalid and what a correction has made untrue."""

import io

import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.tag import Tag

from shared.cases.case import Case
from shared.dicom import carried, codes, identity
from shared.dicom.common_modules import add_file_header, format_date, set_patient
from shared.dicom.images import derived_image, describes, set_codestream, set_view
from shared.dicom.mending import UTF_8, mend
from shared.dicom.uids import derived_uid
from shared.dicom.values import items, term, text
from shared.imaging import codestream
from shared.imaging.pictures import Image
from shared.imaging.views import ViewLabel, read_name

# All that stays in the header of a film that was another woman's: how it was taken, and how to draw it.
_IMAGE_GROUPS = (0x0018, 0x0028, 0x0054, 0x2050)
_IMAGE_TAGS = frozenset(
    map(
        Tag,
        """
        SpecificCharacterSet ImageType SOPClassUID StudyDate SeriesDate AcquisitionDate ContentDate StudyTime
        SeriesTime AcquisitionTime ContentTime Modality ConversionType PresentationIntentType Manufacturer
        InstitutionName StationName SeriesDescription ManufacturerModelName DerivationDescription
        AnatomicRegionSequence SeriesNumber InstanceNumber PatientOrientation Laterality ImageLaterality
        OrganDose OrganExposed AcquisitionContextSequence EntranceDoseInmGy
        """.split(),  # noqa: SIM905
    )
)
_OF_VIEW = (
    "ViewModifierCodeSequence",
    "PartialView",
    "PartialViewCodeSequence",
    *carried.OF_PARTIAL_VIEW,
)
# What each class requires (PS3.3 A.8, A.2, A.26 and A.27), and a source may lack all the same.
_OF_EVERY_IMAGE = """
    PatientName PatientBirthDate PatientSex StudyDate StudyTime ReferringPhysicianName StudyID AccessionNumber
    SeriesNumber InstanceNumber Manufacturer PatientOrientation
    """.split()  # noqa: SIM905
_OF_CR = ["BodyPartExamined", "ViewPosition"]
_OF_DX = """
    ImageType PresentationIntentType AnatomicRegionSequence ViewCodeSequence PositionerType OrganExposed DetectorType
    PixelIntensityRelationship PixelIntensityRelationshipSign AcquisitionContextSequence LossyImageCompression
    BurnedInAnnotation PresentationLUTShape
    """.split()  # noqa: SIM905
_OF_CLASS = {
    uid.ComputedRadiographyImageStorage: _OF_CR,
    uid.DigitalXRayImageStorageForPresentation: _OF_DX,
    uid.DigitalMammographyXRayImageStorageForPresentation: _OF_DX,
}
_RESCALE = ["RescaleIntercept", "RescaleSlope", "RescaleType"]


def original_image(case: Case, image: Image, header: bytes, lossless: bytes) -> Dataset:
    """Return a DICOM source with its own header and pixels. If a correction changes the header, it gets new UIDs."""
    dataset = pydicom.dcmread(io.BytesIO(header))
    _make_valid(dataset, case, image)
    is_relabelled = image.id in case.earlier_labels or _contradicts(dataset, image.label)
    if is_relabelled or image.id in case.editions or identity.is_disowned(case, image):
        _correct(dataset, case, image, is_relabelled)
    elif (case.was_corrected and not case.corrections) or not dataset.get("PatientID"):
        _set_patient(dataset, case)
    elif case.details.patient.has_id(text(dataset, "PatientID")):
        set_issuer(dataset, identity.issuer(case))
    _complete(dataset, derived_image(case, image, lossless, None, "original"))
    add_file_header(dataset, uid.JPEG2000Lossless)
    signed = image.provenance is not None and image.provenance.signed
    set_codestream(dataset, codestream.as_signed(lossless) if signed else lossless)
    return dataset


def _complete(original: Dataset, copy: Dataset) -> None:
    """Add each required attribute that the source lacks, as the image's compressed copy states it."""
    required = _OF_EVERY_IMAGE + _OF_CLASS.get(original.SOPClassUID, [])
    if "Laterality" not in original:
        required.append("ImageLaterality")
    is_as_stored = not (
        original.get("PixelRepresentation") or {"ModalityLUTSequence", *_RESCALE} & set(original.dir())
    )
    if _OF_CLASS.get(original.SOPClassUID) is _OF_DX and is_as_stored:
        required += _RESCALE if "VOILUTSequence" in original else [*_RESCALE, "WindowCenter", "WindowWidth"]
    for keyword in required:
        if keyword not in original and keyword in copy:
            if not str(copy[keyword].value).isascii():
                _to_unicode(original)
            original.add(copy[keyword])


def _correct(dataset: Dataset, case: Case, image: Image, is_relabelled: bool) -> None:
    edition = case.editions.get(image.id, 0)
    if identity.is_disowned(case, image):
        for tag in set(dataset.keys()) - _IMAGE_TAGS:
            if tag.group not in _IMAGE_GROUPS:
                del dataset[tag]
        dataset.remove_private_tags()
        dataset.PatientSex = dataset.ReferringPhysicianName = dataset.StudyID = ""
    _set_patient(dataset, case)
    dataset.StudyInstanceUID = identity.study_uid(case, image)
    dataset.SeriesInstanceUID = derived_uid(image.id, "corrected series", edition)
    dataset.SOPInstanceUID = derived_uid(image.id, "corrected", edition)
    dataset.AccessionNumber = identity.accession(case, image)
    if len(case.exam_dates) > 1 and not image.prior_date:
        dataset.StudyDate = format_date(case.details.exam_date)
    if is_relabelled:
        untrue = [each for each in carried.DESCRIPTIONS if not describes(text(dataset, each), image.label)]
        for keyword in (*_OF_VIEW, *untrue):
            dataset.pop(keyword, None)
    dataset.pop("Laterality", None)  # not allowed beside Image Laterality
    set_view(dataset, image)


def _contradicts(dataset: Dataset, label: ViewLabel) -> bool:
    """Whether the header states another side or view, as when its film was put in another slot."""
    side, view, _ = read_name(text(dataset, "ViewPosition"))
    coded = [codes.meaning_of(item, codes.VIEWS) for item in items(dataset, "ViewCodeSequence")]
    sides = {term(dataset, "ImageLaterality") or term(dataset, "Laterality") or side} & set("LRB")
    views = {next(filter(None, coded), view)} - {None}
    return bool(sides - {label.side} or views - {label.view})


def _set_patient(dataset: Dataset, case: Case) -> None:
    _to_unicode(dataset)
    set_patient(dataset, case)


def set_issuer(dataset: Dataset, issuer: str) -> None:
    """Write the issuer of the patient's id into a source's own header."""
    if text(dataset, "IssuerOfPatientID") != issuer:
        if not issuer.isascii():
            _to_unicode(dataset)
        dataset.IssuerOfPatientID = issuer


def _to_unicode(dataset: Dataset) -> None:
    dataset.decode()
    dataset.SpecificCharacterSet = UTF_8


def make_uids_valid(source: Dataset, case: Case) -> None:
    """Replace each invalid UID in a source's own header by its stand-in."""
    for element in source.iterall():
        if element.VR == "UI" and element.VM == 1 and not element.is_private:
            element.value = identity.source_uid(case, element.value)


def _make_valid(original: Dataset, case: Case, image: Image) -> None:
    """Only what would stop an archive from taking it changes: a look-up table, or a UID that is missing or invalid."""
    mend(original)
    make_uids_valid(original, case)
    is_mammogram = original.get("Modality") == "MG"
    needed = {
        "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation
        if is_mammogram
        else uid.SecondaryCaptureImageStorage,
        "SOPInstanceUID": derived_uid(image.id, "source"),
        "SeriesInstanceUID": derived_uid(image.id, "source series"),
        "StudyInstanceUID": identity.study_uid(case, image),
    }
    for keyword, value in needed.items():
        if not original.get(keyword):
            setattr(original, keyword, value)
