"""Writing a case's images as DICOM."""

from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate
from pydicom.sr.codedict import codes as standard

from shared.cases.case import Case
from shared.dicom import carried, codes, identity
from shared.dicom.common_modules import coded, new_object
from shared.dicom.mending import set_lut
from shared.dicom.orientation import directions_as_stored
from shared.dicom.uids import derived_uid, image_uid, page_uid
from shared.dicom.values import decimals
from shared.imaging.greyscale import Greyscale, VoiLut
from shared.imaging.kinds import ImageKind
from shared.imaging.pictures import Image, Page, Provenance
from shared.imaging.views import Modifier, ViewLabel, read_name
from shared.imaging.windowing import window_on_stored

# Values 3 and 4 (PS3.3 C.8.11.7.1.4). The third stays empty, since older systems refuse its newer terms.
_IMAGE_TYPES = {ImageKind.SYNTHETIC: ["", "GENERATED_2D"], ImageKind.CONTRAST: ["", "SUBTRACTION"]}
_FILM = Provenance(detector_type="FILM")


def derived_image(
    case: Case, image: Image, pixels: bytes | NDArray, ratio: float | None, version: object
) -> Dataset:
    """Return an image made from a codestream or decoded pixels.

    `ratio` is None if they are exact; `version` tells them from others.
    With no pixel size a mammogram object cannot be valid, so it is a Secondary Capture.
    """
    source = image.provenance or _FILM
    sop_class = (
        uid.DigitalMammographyXRayImageStorageForPresentation
        if image.spacing
        else uid.SecondaryCaptureImageStorage
    )
    instance = image_uid(case, image, version)
    syntax = (
        uid.ExplicitVRLittleEndian
        if not isinstance(pixels, bytes)
        else uid.JPEG2000
        if ratio
        else uid.JPEG2000Lossless
    )
    dataset = new_object(case, image, sop_class, instance, syntax)
    dataset.Modality = "MG"
    described = _set_descriptions(dataset, image)
    dataset.SeriesInstanceUID = derived_uid(
        case.id, dataset.StudyInstanceUID, sop_class, bool(ratio), *described
    )
    dataset.SeriesNumber, dataset.InstanceNumber = 1, list(case.images).index(image.id) + 1
    dataset.ContentTime = ""
    dataset.ImageType = ["DERIVED", "PRIMARY", *_IMAGE_TYPES.get(image.kind, [""])]
    dataset.BurnedInAnnotation = "YES" if source.burned_in_annotation else "NO"
    set_view(dataset, image)
    _set_greyscale(dataset, image)
    _set_history(dataset, source, ratio)
    if not (
        image.id in case.editions or identity.is_disowned(case, image)
    ):  # or its UID names a wrong object
        _set_source(dataset, case, source)
    carried.write_carried(dataset, source.attributes or {}, carried.TECHNIQUE)
    _set_pixels(dataset, image.shape, image.greyscale, pixels)
    if image.spacing:
        _set_mammography(dataset, image, source)
    else:
        dataset.ConversionType = "WSD" if image.digital else "DF"
        if image.pixel_aspect != 1:
            dataset.PixelAspectRatio = list(
                Fraction(image.pixel_aspect).limit_denominator(1000).as_integer_ratio()
            )
        if not codes.modifier_codes(
            image.label.modifiers
        ):  # a mammogram object needs the empty list, and this one forbids it
            del dataset.ViewCodeSequence[0].ViewModifierCodeSequence
    return dataset


def page_image(case: Case, page: Page, data: bytes) -> Dataset:
    """Return a page of a document, from its codestream."""
    dataset = new_object(case, None, uid.SecondaryCaptureImageStorage, page_uid(case, page.id), uid.JPEG2000)
    dataset.Modality, dataset.ConversionType, dataset.BurnedInAnnotation = "OT", "SD", "YES"
    dataset.SeriesInstanceUID, dataset.SeriesNumber = identity.series_uid(case, "pages"), 2
    dataset.InstanceNumber, dataset.ImageComments = list(case.pages).index(page.id) + 1, page.title
    dataset.ImageType = ["DERIVED", "SECONDARY"]
    dataset.PatientOrientation = dataset.Laterality = dataset.ContentTime = ""
    _set_history(dataset, _FILM, page.rows * page.columns / len(data))
    _set_pixels(dataset, page.shape, Greyscale(bits_stored=8), data)
    return dataset


def _set_descriptions(dataset: Dataset, image: Image) -> list[str]:
    """Less any that a relabelling has made untrue. Return what sets the image's series apart."""
    attributes = (image.provenance and image.provenance.attributes) or {}
    true = [each for each in carried.DESCRIPTIONS if describes(attributes.get(each, ""), image.label)]
    carried.write_carried(dataset, attributes, true)
    if image.kind.caption and "SeriesDescription" not in dataset:
        dataset.SeriesDescription = image.name[:64]
    return [dataset[each].value for each in ("SeriesDescription", "ProtocolName") if each in dataset]


def describes(description: str, label: ViewLabel) -> bool:
    """Return whether free text names no other side, view or modifier than `label`."""
    side, view, modifiers = read_name(description)
    return (
        side in (None, label.side) and view in (None, label.view) and set(modifiers) <= set(label.modifiers)
    )


def _view_code(label: ViewLabel) -> Dataset:
    item = coded(codes.VIEWS[label.view])
    item.ViewModifierCodeSequence = [coded(code) for code in codes.modifier_codes(label.modifiers)]
    return item


def set_view(dataset: Dataset, image: Image) -> None:
    """Write an image's side, view and orientation."""
    dataset.ImageLaterality = image.label.side.value
    dataset.BodyPartExamined = "BREAST"
    dataset.ViewCodeSequence = [_view_code(image.label)]
    dataset.ViewPosition = image.label.view.value
    if image.implant is not None:
        dataset.BreastImplantPresent = "YES" if image.implant else "NO"
    # A close-up is never called partial (PS3.3 C.8.11.7).
    modifiers = set(image.label.modifiers)
    if Modifier.PARTIAL in modifiers and not modifiers & {Modifier.MAGNIFICATION, Modifier.SPOT_COMPRESSION}:
        dataset.PartialView = "YES"
        carried.write_carried(dataset, (image.provenance or _FILM).attributes or {}, carried.OF_PARTIAL_VIEW)
    dataset.PatientOrientation = list(directions_as_stored(image.label, image.hanging))


def _set_mammography(dataset: Dataset, image: Image, source: Provenance) -> None:
    assert image.spacing is not None
    dataset.PresentationIntentType = "FOR PRESENTATION"
    dataset.ImagerPixelSpacing = decimals(
        [size * source.magnification for size in (image.spacing.row_mm, image.spacing.column_mm)]
    )
    if source.magnification != 1:
        dataset.EstimatedRadiographicMagnificationFactor = decimals([source.magnification])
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
    stated = grey.windows or (() if grey.luts else (image.auto_window,))
    windows = [window_on_stored(window, grey.slope, grey.intercept) for window in stated]
    if windows:
        dataset.WindowCenter = decimals(window.center for window in windows)
        dataset.WindowWidth = decimals(window.width for window in windows)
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
    set_lut(item, np.clip(entries, 0, (1 << lut.bits) - 1), first, lut.bits)
    item.LUTExplanation = lut.name
    return item


def _set_history(dataset: Dataset, source: Provenance, ratio: float | None) -> None:
    """PS3.3 C.7.6.1.1.5: lossy once is lossy for good, and each step is appended."""
    dataset.LossyImageCompression = "01" if ratio or source.was_lossy else "00"
    ratios = [*source.lossy_ratios, *([round(ratio, 1)] if ratio else [])]
    methods = [*source.lossy_methods, *(["ISO_15444_1"] if ratio else [])]
    if ratios:
        dataset.LossyImageCompressionRatio = decimals(ratios)
    if methods:
        # The two lists must line up, even if the source gave a ratio and no method.
        dataset.LossyImageCompressionMethod = [""] * (len(ratios) - len(methods)) + methods
    if ratio:
        dataset.DerivationDescription = (
            f"JPEG 2000 at {ratio:.0f}:1 for triage. Not for final interpretation."
        )
        dataset.DerivationCodeSequence = [coded(standard.DCM.LossyCompression)]


def _set_source(dataset: Dataset, case: Case, source: Provenance) -> None:
    if source.sop_class_uid and source.sop_instance_uid:
        item = Dataset()
        item.ReferencedSOPClassUID = source.sop_class_uid
        item.ReferencedSOPInstanceUID = identity.source_uid(case, source.sop_instance_uid)
        item.PurposeOfReferenceCodeSequence = [coded(standard.DCM.SourceImageForImageProcessingOperation)]
        item.SpatialLocationsPreserved = "YES"
        dataset.SourceImageSequence = [item]


def _set_pixels(dataset: Dataset, shape: tuple[int, int], grey: Greyscale, pixels: bytes | NDArray) -> None:
    dataset.Rows, dataset.Columns = shape
    dataset.SamplesPerPixel, dataset.PixelRepresentation = 1, 0
    dataset.PhotometricInterpretation = "MONOCHROME1" if grey.inverse else "MONOCHROME2"
    dataset.BitsAllocated = 8 if grey.bits_stored == 8 else 16
    dataset.BitsStored, dataset.HighBit = grey.bits_stored, grey.bits_stored - 1
    if isinstance(pixels, bytes):
        set_codestream(dataset, pixels)
    else:
        dataset.add_new("PixelData", "OB" if grey.bits_stored == 8 else "OW", pixels.tobytes())


def set_codestream(dataset: Dataset, data: bytes) -> None:
    """Write JPEG 2000 bytes as the pixel data."""
    dataset.add_new("PixelData", "OB", encapsulate([data]))
    dataset["PixelData"].is_undefined_length = True
