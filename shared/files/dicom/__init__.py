"""Reading a DICOM image. Harmless deviations are forgiven; nothing is guessed."""

import io
import re
from pathlib import Path

import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from shared.cases.patients import Identity
from shared.dicom.carried import read_carried
from shared.dicom.mending import mend, valid_uid
from shared.dicom.values import day, items, number, numbers, term, text, values
from shared.errors import InputError
from shared.files.dicom.greyscale import read_greyscale, signed_offset
from shared.files.dicom.kind import kind_of
from shared.files.dicom.label import read_label
from shared.files.dicom.pixels import read_pixels
from shared.files.profile import Profile
from shared.files.source import ImageFile, is_possible
from shared.imaging.geometry import Spacing
from shared.imaging.kinds import ImageKind, NotAViewError
from shared.imaging.mammogram import Mammogram
from shared.imaging.pictures import Provenance
from shared.imaging.views import Modifier, ViewLabel

_DATES = ("StudyDate", "SeriesDate", "AcquisitionDate", "AcquisitionDateTime", "ContentDate")
_ICON = (0x00880200,)  # its own pixels would be in the wrong transfer syntax
# Where an object of the tomosynthesis class, as a synthetic view may be, keeps what others have at the top.
_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
_MACROS = (
    "FrameAnatomySequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FrameVOILUTSequence",
)


def read_header(path: Path, character_set: str | None = None) -> Dataset:
    """Return all of a DICOM file but its pixels, mended."""
    header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
    meta = header.file_meta
    if not meta.get("TransferSyntaxUID"):
        implicit, little = header.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    mend(header, character_set)
    for keyword in ("SOPClassUID", "SOPInstanceUID"):
        if not header.get(keyword) and (stated := meta.get(f"MediaStorage{keyword}")):
            setattr(header, keyword, stated)
    return header


def identify(path: Path, header: Dataset) -> tuple[ImageKind, ViewLabel | None]:
    """Return an image's kind and label. Raise NotAViewError for an object that is no view."""
    header = _flattened(header)
    label = read_label(header, path.name)
    kind, what = kind_of(header, is_labelled=label is not None)
    if what:
        raise NotAViewError(f"{path} is {what}.", kind, path)
    return kind, label


def read_dicom(path: Path, profile: Profile) -> ImageFile:
    """Return a DICOM file's one image."""
    stored = read_header(path, profile.character_set)
    kind, label = identify(path, stored)
    _check_pixels(path, stored)
    pixels, scale = read_pixels(path, stored)
    header = _flattened(stored)
    provenance = _provenance(header)
    spacing = _spacing(header, provenance.magnification)
    aspect = _aspect(header)
    if not spacing and (size_mm := profile.pixel_size_mm):
        spacing = Spacing(row_mm=size_mm * aspect, column_mm=size_mm)
    is_displaced = label is not None and Modifier.IMPLANT_DISPLACED in label.modifiers
    mammogram = Mammogram(
        pixels,
        read_greyscale(header, scale),
        spacing,
        label,
        digital=provenance.detector_type in ("DIRECT", "SCINTILLATOR", "STORAGE"),
        kind=kind,
        implant=is_displaced or {"YES": True, "NO": False}.get(term(header, "BreastImplantPresent")),
        pixel_aspect=1 if spacing else aspect,
    )
    directions = [str(letters).upper() for letters in values(header, "PatientOrientation")]
    is_grey = header.SamplesPerPixel == 1 and term(header, "PhotometricInterpretation") != "PALETTE COLOR"
    return ImageFile(
        path,
        mammogram,
        read_patient(header),
        next(filter(None, (day(header, keyword) for keyword in _DATES)), None),
        provenance,
        (directions[0], directions[1]) if len(directions) == 2 else None,
        for_processing=kind is ImageKind.RAW,
        header=_encoded(stored) if is_grey and header.BitsStored >= 8 else None,
        polarity_stated=True,
    )


def read_patient(header: Dataset) -> Identity | None:
    """Return whose a DICOM object says that it is."""
    name = text(header, "PatientName").rstrip("^ ")
    patient = Identity(id=text(header, "PatientID"), name=name, birth_date=day(header, "PatientBirthDate"))
    return None if patient == Identity() else patient


def _flattened(header: Dataset) -> Dataset:
    groups = [item for keyword in _GROUPS for item in items(header, keyword)[:1]]
    flat = Dataset()
    for part in (*(item for group in groups for macro in _MACROS for item in items(group, macro)), header):
        flat.update(part)
    return flat


def _check_pixels(path: Path, header: Dataset) -> None:
    if not all(header.get(keyword) for keyword in ("Rows", "Columns", "BitsAllocated")):
        raise EOFError
    if (frames := int(number(header, "NumberOfFrames") or 1)) > 1:
        raise InputError(f"{path} holds {frames} frames. Send each view as a file of its own.")
    if header.BitsAllocated not in (8, 16):
        raise InputError(f"{path} does not hold 8- to 16-bit grey levels.")
    usual = {"SamplesPerPixel": 1, "PixelRepresentation": 0, "BitsStored": header.BitsAllocated}
    for keyword, value in usual.items():
        if header.get(keyword) is None:
            setattr(header, keyword, value)
    if not term(header, "PhotometricInterpretation"):
        raise InputError(
            f"{path} has no Photometric Interpretation, so it may be a negative. Export it again."
        )


def _encoded(source: Dataset) -> bytes:
    """In the syntax that the lossless original will have."""
    header = Dataset({each.tag: each for each in source if each.tag.group < 0x7FE0 and each.tag not in _ICON})
    header.add_new("HighBit", "US", source.BitsStored - 1)
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    header.preamble = bytes(128)
    file = io.BytesIO()
    pydicom.dcmwrite(file, header)
    return file.getvalue()


def _spacing(header: Dataset, magnification: float) -> Spacing | None:
    """Pixel Spacing that differs from the detector's is already corrected to the breast (PS3.3 10.7.1.1)."""
    detector, stated, scanned = (
        numbers(header, keyword)
        for keyword in ("ImagerPixelSpacing", "PixelSpacing", "NominalScannedPixelSpacing")
    )
    corrected = stated if detector and stated != detector else []
    for sizes, factor in (
        (corrected, 1.0),
        *((sizes, magnification) for sizes in (detector, stated, scanned)),
    ):
        # Converters write 1 mm, or 72 or 96 dpi, when they do not know.
        if sizes and min(sizes) > 0 and round(sizes[0], 3) not in (1.0, 0.353, 0.265):
            spacing = Spacing(row_mm=sizes[0] / factor, column_mm=sizes[-1] / factor)
            if is_possible(spacing, (header.Rows, header.Columns)):
                return spacing
    return None


def _aspect(header: Dataset) -> float:
    sizes = numbers(header, "PixelAspectRatio")
    aspect = sizes[0] / sizes[1] if len(sizes) == 2 and min(sizes) > 0 else 1
    return aspect if 0.1 <= aspect <= 10 else 1


def _provenance(header: Dataset) -> Provenance:
    sign = header.get("PixelIntensityRelationshipSign")
    was_lossy = term(header, "LossyImageCompression") in ("01", "1")
    methods = [str(each)[:16] for each in values(header, "LossyImageCompressionMethod")]
    return Provenance(
        study_uid=read_uid(header, "StudyInstanceUID"),
        accession=text(header, "AccessionNumber")[:16],
        issuer=text(header, "IssuerOfPatientID")[:64],
        sop_class_uid=read_uid(header, "SOPClassUID"),
        sop_instance_uid=read_uid(header, "SOPInstanceUID"),
        was_lossy=was_lossy,
        lossy_ratios=tuple(numbers(header, "LossyImageCompressionRatio")[:16] if was_lossy else ()),
        lossy_methods=tuple(methods[:16] if was_lossy else ()),
        magnification=max(1.0, number(header, "EstimatedRadiographicMagnificationFactor") or 1.0),
        manufacturer=text(header, "Manufacturer")[:64],
        detector_type=term(header, "DetectorType")[:16],
        intensity_relationship=term(header, "PixelIntensityRelationship")[:16],
        intensity_sign=sign if sign in (1, -1) else None,
        burned_in_annotation=term(header, "BurnedInAnnotation") != "NO",
        signed=bool(signed_offset(header)),
        attributes=read_carried(header),
    )


def read_uid(header: Dataset, keyword: str) -> str:
    """Return a UID as written wherever it can be kept so, since that is what the PACS that holds it goes by."""
    written = text(header, keyword)
    return written if re.fullmatch(r"[0-9.]{1,64}", written) else valid_uid(written)
