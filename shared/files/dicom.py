"""Reading a DICOM image. Harmless deviations are forgiven; nothing is guessed."""

import io
import re
import warnings
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import get_frame
from pydicom.multival import MultiValue
from pydicom.pixels import pixel_array

from shared.cases.patients import Identity
from shared.dicom.codes import MODIFIERS, VIEWS, Code
from shared.errors import InputError
from shared.files.compressed import decompress
from shared.files.source import ImageFile, check_size
from shared.imaging.geometry import Spacing
from shared.imaging.greyscale import Greyscale, VoiLut, Window
from shared.imaging.mammogram import Mammogram
from shared.imaging.pictures import Provenance
from shared.imaging.views import Laterality, Modifier, ViewLabel, read_name

_T = TypeVar("_T")

# Digitizers' software labels film as any of these.
_MODALITIES = {"MG", "RG", "CR", "DX", "OT", "SC", "DF", "DG", ""}
_JPEG_FAMILY = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes}
_DATES = ("StudyDate", "SeriesDate", "AcquisitionDate", "AcquisitionDateTime", "ContentDate")
_ICON = (0x00880200,)  # its own pixels would be in the wrong transfer syntax

# pydicom's warnings about malformed values quote them, and they may be a patient's.
warnings.filterwarnings("ignore", module="pydicom")
pydicom.config.logger.disabled = True


def read_header(path: Path) -> Dataset:
    return pydicom.dcmread(path, force=True, stop_before_pixels=True)


def holds_no_image(path: Path) -> bool:
    """True for a disc's index, a report or a presentation state."""
    header = read_header(path)
    kind = uid.UID(_uid(header, "SOPClassUID") or _uid(header.file_meta, "MediaStorageSOPClassUID"))
    return bool(kind.keyword) and "Image" not in kind.keyword


def read_dicom(path: Path, spacing: Spacing | None) -> ImageFile:
    _check_kind(path, read_header(path))
    dataset = pydicom.dcmread(path, force=True)
    if "PixelData" not in dataset:
        raise EOFError
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    greyscale = _greyscale(dataset)
    provenance = _provenance(dataset)
    mammogram = Mammogram(
        _pixels(path, dataset, greyscale),
        greyscale,
        _spacing(dataset, provenance.magnification) or spacing,
        _label(dataset, path),
        digital=provenance.detector_type in ("DIRECT", "SCINTILLATOR", "STORAGE"),
    )
    directions = [str(letters).upper() for letters in _values(dataset, "PatientOrientation")]
    return ImageFile(
        path,
        mammogram,
        _patient(dataset),
        next(filter(None, (_date(dataset, keyword) for keyword in _DATES)), None),
        provenance,
        (directions[0], directions[1]) if len(directions) == 2 else None,
        for_processing=_text(dataset, "PresentationIntentType") == "FOR PROCESSING"
        or dataset.get("SOPClassUID") == uid.DigitalMammographyXRayImageStorageForProcessing,
        header=_without_pixels(dataset) if dataset.SamplesPerPixel == 1 and dataset.BitsStored >= 8 else None,
        polarity_stated=True,
    )


def _without_pixels(dataset: Dataset) -> bytes:
    """In the syntax that the lossless original will have."""
    header = Dataset({tag: dataset[tag] for tag in dataset.keys() if tag.group < 0x7FE0 and tag not in _ICON})  # noqa: SIM118
    header.add_new("HighBit", "US", dataset.BitsStored - 1)
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    header.preamble = bytes(128)
    file = io.BytesIO()
    pydicom.dcmwrite(file, header)
    return file.getvalue()


def _check_kind(path: Path, header: Dataset) -> None:
    kind = uid.UID(_uid(header, "SOPClassUID")).name
    image_type = set(_values(header, "ImageType"))
    is_slice = bool(image_type & {"TOMOSYNTHESIS", "TOMO_PROJ"}) and "GENERATED_2D" not in image_type
    if is_slice or re.search("Tomosynthesis|Breast Projection", kind):
        raise InputError(f"{path} is tomosynthesis, which is not supported. Send the 2D views.")
    if "Rows" not in header or "Columns" not in header:
        raise InputError(f"{path} holds no image ({kind or 'no DICOM class'}), or is cut short.")
    if (modality := _text(header, "Modality")) not in _MODALITIES:
        raise InputError(f"{path} is not a mammogram: its modality is {modality}.")
    if (frames := int(header.get("NumberOfFrames") or 1)) > 1:
        raise InputError(f"{path} holds {frames} frames. Send each view as a file of its own.")
    if (
        header.get("BitsAllocated") not in (8, 16)
        or header.get("PhotometricInterpretation") == "PALETTE COLOR"
    ):
        raise InputError(f"{path} does not hold 8- to 16-bit grey levels.")
    check_size(path, header.Rows, header.Columns)


def _signed_offset(dataset: Dataset) -> int:
    return 1 << (max(8, dataset.BitsStored) - 1) if dataset.get("PixelRepresentation") else 0


def _pixels(path: Path, dataset: Dataset, greyscale: Greyscale) -> NDArray:
    pixels: NDArray[Any]
    if dataset.file_meta.TransferSyntaxUID in _JPEG_FAMILY and dataset.SamplesPerPixel == 1:
        # pydicom's plug-ins lack 12-bit JPEG, use one core, and may abort the process on damaged data.
        pixels = decompress(path, get_frame(dataset.PixelData, 0, number_of_frames=1))
        if pixels.shape != (dataset.Rows, dataset.Columns):
            raise ValueError("the pixels do not match the header")
    else:
        pixels = pixel_array(dataset, correct_unused_bits=False)
        # Older equipment puts its bits at the high end of the word, which pydicom would cut off.
        if (unused := (dataset.get("HighBit") or 0) + 1 - dataset.BitsStored) > 0:
            pixels = pixels >> unused
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    kind: Any = np.uint8 if greyscale.bits_stored == 8 else np.uint16
    return (pixels.astype(kind) + kind(_signed_offset(dataset))) & kind(greyscale.maximum)


def _greyscale(dataset: Dataset) -> Greyscale:
    offset = _signed_offset(dataset)
    slope = _number(dataset, "RescaleSlope") or 1.0
    padding = [
        int(v) + offset
        for key in ("PixelPaddingValue", "PixelPaddingRangeLimit")
        for v in _values(dataset, key)
    ]
    function = _text(dataset, "VOILUTFunction")
    names = [*_values(dataset, "WindowCenterWidthExplanation"), *[""] * 16]
    centers, widths = _values(dataset, "WindowCenter"), _values(dataset, "WindowWidth")
    windows = [
        Window(center=center, width=width, name=str(name)[:64]).model_copy(
            update={"function": function} if function in ("SIGMOID", "LINEAR_EXACT") else None
        )
        for center, width, name in zip(centers, widths, names, strict=False)
        if width > 0
    ]
    return Greyscale(
        bits_stored=max(8, dataset.BitsStored),
        # Presentation LUT Shape INVERSE restates MONOCHROME1 (PS3.3 C.8.11.3): it is not a second inversion.
        inverse=_text(dataset, "PhotometricInterpretation") == "MONOCHROME1",
        slope=slope,
        intercept=(_number(dataset, "RescaleIntercept") or 0.0) - offset * slope,
        padding=(min(padding), max(padding)) if padding else None,
        windows=tuple(windows[:16]),
        luts=tuple(
            _lut(item, dataset) for item in (dataset.get("VOILUTSequence") or [])[:16] if item.get("LUTData")
        ),
    )


def _lut(item: Dataset, dataset: Dataset) -> VoiLut:
    count, first_value, bits = item.LUTDescriptor
    entries = item.LUTData
    if isinstance(entries, bytes):
        words = "<u2" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
        entries = np.frombuffer(entries, np.uint8 if len(entries) < 2 * count else words)
    steps = np.diff(np.atleast_1d(entries).astype(int)[: count or 65536], prepend=0).tolist()
    return VoiLut(first_value=first_value, bits=bits, steps=steps, name=_text(item, "LUTExplanation")[:64])


def _spacing(dataset: Dataset, magnification: float) -> Spacing | None:
    """Pixel Spacing that differs from the detector's is already corrected to the breast (PS3.3 10.7.1.1)."""
    detector, stated, scanned = (
        [float(size) for size in _values(dataset, keyword)]
        for keyword in ("ImagerPixelSpacing", "PixelSpacing", "NominalScannedPixelSpacing")
    )
    corrected = stated if detector and stated != detector else []
    for sizes, factor in (
        (corrected, 1.0),
        *((sizes, magnification) for sizes in (detector, stated, scanned)),
    ):
        # Converters write 1 mm, or 72 or 96 dpi, when they do not know.
        if sizes and min(sizes) > 0 and round(sizes[0], 3) not in (1.0, 0.353, 0.265):
            return Spacing(row_mm=sizes[0] / factor, column_mm=sizes[-1] / factor)
    return None


def _label(dataset: Dataset, path: Path) -> ViewLabel | None:
    """From the tags meant for it. Free text fills their gaps, unless it contradicts them."""
    coded = (dataset.get("ViewCodeSequence") or [Dataset()])[0]
    position_side, position_view, _ = read_name(_text(dataset, "ViewPosition"))
    stated = {_text(dataset, "ImageLaterality").upper(), _text(dataset, "Laterality").upper(), position_side}
    sides = [side for side in Laterality if side in stated]
    if len(sides) > 1:
        return None
    side, view = next(iter(sides), None), _decode(coded, VIEWS) or position_view
    found = [_decode(item, MODIFIERS) for item in coded.get("ViewModifierCodeSequence") or []]
    modifiers: tuple[Modifier, ...] = tuple(filter(None, found))
    for text in (_text(dataset, "SeriesDescription"), path.name):
        named_side, named_view, named_modifiers = read_name(text)
        agrees = side in (None, named_side) and (view == named_view or not (view and named_view))
        if named_side and agrees:  # without a side, "cc" or "fb" may be part of a random name
            side, view = named_side, view or named_view
            modifiers = modifiers if len(coded) else modifiers or named_modifiers
    return ViewLabel(side=side, view=view, modifiers=modifiers) if side and view else None


def _decode(item: Dataset, codes: Mapping[_T, Code]) -> _T | None:
    value = _text(item, "CodeValue")
    return next((meaning for meaning, code in codes.items() if value in (code.value, code.legacy)), None)


def _patient(dataset: Dataset) -> Identity | None:
    name = _text(dataset, "PatientName").rstrip("^ ")
    patient = Identity(
        id=_text(dataset, "PatientID"), name=name, birth_date=_date(dataset, "PatientBirthDate")
    )
    return None if patient == Identity() else patient


def _provenance(dataset: Dataset) -> Provenance:
    sign = dataset.get("PixelIntensityRelationshipSign")
    return Provenance(
        study_uid=_uid(dataset, "StudyInstanceUID"),
        accession=_text(dataset, "AccessionNumber")[:16],
        issuer=_text(dataset, "IssuerOfPatientID")[:64],
        sop_class_uid=_uid(dataset, "SOPClassUID"),
        sop_instance_uid=_uid(dataset, "SOPInstanceUID"),
        was_lossy=_text(dataset, "LossyImageCompression") == "01",
        lossy_ratios=tuple(_values(dataset, "LossyImageCompressionRatio")),
        lossy_methods=tuple(_values(dataset, "LossyImageCompressionMethod")),
        magnification=max(1.0, _number(dataset, "EstimatedRadiographicMagnificationFactor") or 1.0),
        manufacturer=_text(dataset, "Manufacturer")[:64],
        detector_type=_text(dataset, "DetectorType")[:16],
        intensity_relationship=_text(dataset, "PixelIntensityRelationship")[:16],
        intensity_sign=sign if sign in (1, -1) else None,
        burned_in_annotation=_text(dataset, "BurnedInAnnotation") != "NO",
        signed=bool(_signed_offset(dataset)),
    )


def _values(dataset: Dataset, keyword: str) -> list[Any]:
    value = dataset.get(keyword)
    values = value if isinstance(value, MultiValue | list) else [value]
    return [each for each in values if each is not None and each != ""]


def _text(dataset: Dataset, keyword: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", "/".join(map(str, _values(dataset, keyword)))).strip()


def _number(dataset: Dataset, keyword: str) -> float | None:
    return next(map(float, _values(dataset, keyword)), None)


def _uid(dataset: Dataset, keyword: str) -> str:
    text = _text(dataset, keyword)
    return text if re.fullmatch(r"[0-9.]{1,64}", text) else ""


def _date(dataset: Dataset, keyword: str) -> date | None:
    try:
        return date.fromisoformat(_text(dataset, keyword).replace(".", "").replace("-", "")[:8])
    except ValueError:  # 00000000 and the like stand for "not known"
        return None
