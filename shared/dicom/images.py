"""Writing a case's images as DICOM."""

import io
from collections.abc import Sequence

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate
from pydicom.valuerep import format_number_as_ds

from shared.cases.case import Case
from shared.dicom import codes
from shared.dicom.codes import Code
from shared.dicom.common_modules import add_file_header, coded, new_object, set_patient
from shared.dicom.orientation import directions_as_stored
from shared.dicom.uids import derived_uid, image_uid, page_uid
from shared.imaging import codestream
from shared.imaging.greyscale import Greyscale, VoiLut
from shared.imaging.pictures import Image, Page, Provenance
from shared.imaging.views import ViewLabel

_LOSSY_COMPRESSION = Code("113040", "Lossy Compression", "DCM")
_PREDECESSOR = Code("121322", "Source image for image processing operation", "DCM")
_FILM = Provenance(detector_type="FILM")


def derived_image(
    case: Case, image: Image, pixels: bytes | NDArray, ratio: float | None, version: object
) -> Dataset:
    """From a codestream or decoded pixels. `ratio` is None if they are exact; `version` tells them from others.

    With no pixel size a mammogram object cannot be valid, so it is a Secondary Capture.
    """
    source = image.provenance or _FILM
    sop_class = (
        uid.DigitalMammographyXRayImageStorageForPresentation
        if image.spacing
        else uid.SecondaryCaptureImageStorage
    )
    instance = image_uid(image, version, case.details)
    syntax = (
        uid.ExplicitVRLittleEndian
        if not isinstance(pixels, bytes)
        else uid.JPEG2000
        if ratio
        else uid.JPEG2000Lossless
    )
    dataset = new_object(case, image, sop_class, instance, syntax)
    dataset.Modality = "MG"
    dataset.SeriesInstanceUID = derived_uid(case.id, dataset.StudyInstanceUID, sop_class, bool(ratio))
    dataset.SeriesNumber, dataset.InstanceNumber = 1, list(case.images).index(image.id) + 1
    dataset.ContentTime = ""
    dataset.ImageType = ["DERIVED", "PRIMARY", ""]
    dataset.BurnedInAnnotation = "YES" if source.burned_in_annotation else "NO"
    _set_view(dataset, image)
    _set_greyscale(dataset, image)
    _set_history(dataset, source, ratio)
    _set_pixels(dataset, image.shape, image.greyscale, pixels)
    if image.spacing:
        _set_mammography(dataset, image, source)
    else:
        dataset.ConversionType = "WSD" if image.digital else "DF"
        if not image.label.modifiers:  # a mammogram object needs the empty list, and this one forbids it
            del dataset.ViewCodeSequence[0].ViewModifierCodeSequence
    return dataset


def original_image(case: Case, image: Image, header: bytes, lossless: bytes) -> Dataset:
    """A DICOM source with its own UID, header and pixels. Only a patient who was corrected, or missing, changes."""
    dataset = pydicom.dcmread(io.BytesIO(header))
    add_file_header(dataset, uid.JPEG2000Lossless)
    if case.was_corrected or not dataset.get("PatientID"):
        dataset.decode()
        dataset.SpecificCharacterSet = "ISO_IR 192"
        set_patient(dataset, case.details.patient, case.site_name)
    signed = image.provenance is not None and image.provenance.signed
    _encapsulate(dataset, codestream.as_signed(lossless) if signed else lossless)
    return dataset


def page_image(case: Case, page: Page, data: bytes) -> Dataset:
    dataset = new_object(
        case, None, uid.SecondaryCaptureImageStorage, page_uid(page.id, case.details), uid.JPEG2000
    )
    dataset.Modality, dataset.ConversionType, dataset.BurnedInAnnotation = "OT", "SD", "YES"
    dataset.SeriesInstanceUID, dataset.SeriesNumber = derived_uid(case.id, "pages"), 2
    dataset.InstanceNumber, dataset.ImageComments = list(case.pages).index(page.id) + 1, page.title
    dataset.ImageType = ["DERIVED", "SECONDARY"]
    dataset.PatientOrientation = dataset.Laterality = dataset.ContentTime = ""
    _set_history(dataset, _FILM, page.rows * page.columns / len(data))
    _set_pixels(dataset, page.shape, Greyscale(bits_stored=8), data)
    return dataset


def _view_code(label: ViewLabel) -> Dataset:
    item = coded(codes.VIEWS[label.view])
    item.ViewModifierCodeSequence = [
        coded(codes.MODIFIERS[modifier]) for modifier in label.modifiers if modifier in codes.MODIFIERS
    ]
    return item


def _set_view(dataset: Dataset, image: Image) -> None:
    dataset.ImageLaterality = image.label.side.value
    dataset.BodyPartExamined = "BREAST"
    dataset.ViewCodeSequence = [_view_code(image.label)]
    dataset.ViewPosition = image.label.view.value
    dataset.PatientOrientation = list(directions_as_stored(image.label, image.hanging))


def _set_mammography(dataset: Dataset, image: Image, source: Provenance) -> None:
    assert image.spacing is not None
    dataset.PresentationIntentType = "FOR PRESENTATION"
    dataset.ImagerPixelSpacing = _decimals(
        [size * source.magnification for size in (image.spacing.row_mm, image.spacing.column_mm)]
    )
    if source.magnification != 1:
        dataset.EstimatedRadiographicMagnificationFactor = _decimals([source.magnification])
    dataset.DetectorType = source.detector_type or ("" if image.digital else "FILM")
    dataset.OrganExposed, dataset.PositionerType = "BREAST", "MAMMOGRAPHIC"
    dataset.AnatomicRegionSequence = [coded(codes.BREAST)]
    dataset.AcquisitionContextSequence = []
    # Film's density goes with the logarithm of the exposure, and more exposure is darker on the screen.
    dataset.PixelIntensityRelationship = source.intensity_relationship or "LOG"
    dataset.PixelIntensityRelationshipSign = source.intensity_sign or (1 if image.greyscale.inverse else -1)
    dataset.PresentationLUTShape = "INVERSE" if image.greyscale.inverse else "IDENTITY"


def _set_greyscale(dataset: Dataset, image: Image) -> None:
    """A mammogram object allows no rescaling, so a source's is folded into its windows and curves."""
    grey = image.greyscale
    dataset.RescaleIntercept, dataset.RescaleSlope, dataset.RescaleType = 0, 1, "US"
    windows = grey.windows or (() if grey.luts else (image.auto_window,))
    if windows:
        dataset.WindowCenter = _decimals(
            [(window.center - grey.intercept) / grey.slope for window in windows]
        )
        dataset.WindowWidth = _decimals([max(1, window.width / grey.slope) for window in windows])
        if all(window.name for window in windows):
            dataset.WindowCenterWidthExplanation = [window.name for window in windows]
        if windows[0].function != "LINEAR":
            dataset.VOILUTFunction = windows[0].function
    if grey.luts:
        dataset.VOILUTSequence = [_curve(lut, grey) for lut in grey.luts]
    if grey.padding:
        # The value is the end of the range that is nearer to black (PS3.3 C.7.5.1.1.2).
        value, limit = np.clip(grey.padding[::-1] if grey.inverse else grey.padding, 0, grey.maximum).tolist()
        dataset.add_new("PixelPaddingValue", "US", value)
        if limit != value:
            dataset.add_new("PixelPaddingRangeLimit", "US", limit)


def _curve(lut: VoiLut, grey: Greyscale) -> Dataset:
    entries, first = np.array(lut.entries), lut.first_value
    if (grey.slope, grey.intercept) != (1, 0) or first < 0:
        rescaled = np.arange(grey.maximum + 1) * grey.slope + grey.intercept
        entries, first = entries[np.clip(rescaled - first, 0, len(entries) - 1).astype(int)], 0
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries) % 65536, first, lut.bits])
    item.add_new("LUTData", "OW", entries.astype("<u2").tobytes())
    item.LUTExplanation = lut.name
    return item


def _set_history(dataset: Dataset, source: Provenance, ratio: float | None) -> None:
    """PS3.3 C.7.6.1.1.5: lossy once is lossy for good, and each step is appended."""
    dataset.LossyImageCompression = "01" if ratio or source.was_lossy else "00"
    ratios = [*source.lossy_ratios, *([round(ratio, 1)] if ratio else [])]
    methods = [*source.lossy_methods, *(["ISO_15444_1"] if ratio else [])]
    if ratios:
        dataset.LossyImageCompressionRatio = _decimals(ratios)
    if methods:
        # The two lists must line up, even if the source gave a ratio and no method.
        dataset.LossyImageCompressionMethod = [""] * (len(ratios) - len(methods)) + methods
    if ratio:
        dataset.DerivationDescription = (
            f"JPEG 2000 at {ratio:.0f}:1 for triage. Not for final interpretation."
        )
        dataset.DerivationCodeSequence = [coded(_LOSSY_COMPRESSION)]
    if source.sop_class_uid and source.sop_instance_uid:
        item = Dataset()
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = (
            source.sop_class_uid,
            source.sop_instance_uid,
        )
        item.PurposeOfReferenceCodeSequence = [coded(_PREDECESSOR)]
        item.SpatialLocationsPreserved = "YES"
        dataset.SourceImageSequence = [item]


def _set_pixels(dataset: Dataset, shape: tuple[int, int], grey: Greyscale, pixels: bytes | NDArray) -> None:
    dataset.Rows, dataset.Columns = shape
    dataset.SamplesPerPixel, dataset.PixelRepresentation = 1, 0
    dataset.PhotometricInterpretation = "MONOCHROME1" if grey.inverse else "MONOCHROME2"
    dataset.BitsAllocated = 8 if grey.bits_stored == 8 else 16
    dataset.BitsStored, dataset.HighBit = grey.bits_stored, grey.bits_stored - 1
    if isinstance(pixels, bytes):
        _encapsulate(dataset, pixels)
    else:
        dataset.add_new("PixelData", "OB" if grey.bits_stored == 8 else "OW", pixels.tobytes())


def _encapsulate(dataset: Dataset, data: bytes) -> None:
    dataset.add_new("PixelData", "OB", encapsulate([data]))
    dataset["PixelData"].is_undefined_length = True


def _decimals(values: Sequence[float]) -> list[str]:
    return [format_number_as_ds(round(float(value), 8)) for value in values]
