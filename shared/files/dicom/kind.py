"""What a DICOM object is, by the standard's attributes and, where those are silent, its maker's words."""

import re

from pydicom import uid
from pydicom.dataset import Dataset

from shared.dicom import codes
from shared.dicom.values import items, number, term, text, values
from shared.imaging.kinds import ImageKind

# Digitizers' software labels film as any of these.
_MODALITIES = {"MG", "RG", "CR", "DX", "OT", "SC", "DF", "DG", ""}
_BREAST = re.compile(r"BREAST|MAM|SEIN|SENO|BRUST|BORST|AXILLA|^(MG|UNKNOWN|OTHER|NONE|)$")
_SYNTHETIC = re.compile(r"\b([CS] ?VIEW|V ?PREVIEW|(INSIGHT|INTELLIGENT|GENERATED) ?2D|SYNTHE\w+|S2D|2D S)\b")
_SLICES = re.compile(r"\b(TOMO\w*|DBT|3D)\b.*\b(PROJ|RECON|SLICE|SLAB|PLANE)")
_TOMOSYNTHESIS = re.compile(r"\b(TOMO\w*|DBT|3D)\b")
_CONTRAST = re.compile(r"\b(SUBTRACT\w+|RECOMBINED|(CC|MLO|ML|LM) DES|INSIGHT CEM)\b")
_BIOPSY = re.compile(r"STEREO|(PRE|POST)(FIRE|BIOPSY|MARKER)|TOMO_SCOUT")
_PAPERWORK = re.compile(
    r"\b(REQUEST|REQUISITION|REFERRAL|ORDER|REPORT|DOCUMENT|PAPER|FORM\b|CONSENT|QUESTIONNAIRE|HISTORY|LETTER)"
)


def kind_of(header: Dataset, is_labelled: bool) -> tuple[ImageKind, str]:
    """Return its kind and, for an object that is no view, what it is in words that follow "is"."""
    sop_class = uid.UID(text(header, "SOPClassUID"))
    image_type = {str(each).upper().strip() for each in values(header, "ImageType")}
    described = re.sub(r"[\W_]+", " ", term(header, "SeriesDescription"))
    is_capture = "Secondary Capture" in sop_class.name
    is_synthetic = "GENERATED_2D" in image_type or bool(_SYNTHETIC.search(described))

    if _is_document(header, sop_class, described, is_labelled):
        return ImageKind.DOCUMENT, "a document, not a view"
    if sop_class and "Image" not in sop_class.keyword and (sop_class.keyword or "Rows" not in header):
        return ImageKind.OTHER, f"not an image ({sop_class.name if sop_class.keyword else 'a private class'})"
    is_3d = (
        re.search("Tomosynthesis|Breast Projection", sop_class.name)
        or image_type & {"TOMOSYNTHESIS", "TOMO_PROJ", "TOMO"}
        or _SLICES.search(described)
        or (is_capture and _TOMOSYNTHESIS.search(described))
    )
    if is_3d and not (is_synthetic and (number(header, "NumberOfFrames") or 1) == 1):
        return ImageKind.TOMOSYNTHESIS, "tomosynthesis, which is not supported. Send the 2D views"
    if _is_quality_control(header, image_type):
        return ImageKind.QUALITY_CONTROL, "a quality-control image, not a patient's"
    if other := _other_subject(header, image_type):
        return ImageKind.OTHER, other
    if term(header, "PresentationIntentType") == "FOR PROCESSING" or "For Processing" in sop_class.name:
        return ImageKind.RAW, ""
    if image_type & {"SUBTRACTION", "RECOMBINED"} or _CONTRAST.search(described):
        return ImageKind.CONTRAST, ""
    return ImageKind.SYNTHETIC if is_synthetic else ImageKind.MAMMOGRAM, ""


def _is_document(header: Dataset, sop_class: uid.UID, described: str, is_labelled: bool) -> bool:
    if sop_class == uid.EncapsulatedPDFStorage:
        return True
    if "Rows" not in header:
        return False
    if term(header, "Modality") == "DOC" or header.get("BitsAllocated") == 1:
        return True
    # Software that digitizes film may call that a scanned document too, but then it names a view or a breast.
    is_scan = term(header, "ConversionType") == "SD" and term(header, "Modality") != "MG"
    is_named = "Secondary Capture" in sop_class.name and bool(_PAPERWORK.search(described))
    return not is_labelled and (is_named or (is_scan and term(header, "BodyPartExamined") != "BREAST"))


def _is_quality_control(header: Dataset, image_type: set[str]) -> bool:
    said = {term(header, "QualityControlImage"), term(header, "QualityControlSubject")}
    words = image_type | {term(header, "ViewPosition"), term(header, "BodyPartExamined")}
    return "YES" in said or bool(words & {"PHANTOM", "FLATFIELD", "FLAT FIELD", "QC"})


def _other_subject(header: Dataset, image_type: set[str]) -> str:
    if (modality := term(header, "Modality")) not in _MODALITIES:
        return f"not a mammogram: its modality is {modality}"
    part = term(header, "BodyPartExamined")
    is_coded_specimen = any(codes.is_code(each, codes.SPECIMEN) for each in items(header, "ViewCodeSequence"))
    if is_coded_specimen or "SPECIMEN" in (part, term(header, "ViewPosition")):
        return "a specimen, not a view"
    for region in [] if part else items(header, "AnatomicRegionSequence")[:1]:
        if not any(codes.is_code(region, each) for each in (codes.BREAST, *codes.SIDES.values())):
            part = term(region, "CodeMeaning")
    if part.isascii() and not _BREAST.search(part):
        return f"not a mammogram: its body part is {part}"
    if any(map(_BIOPSY.match, image_type)):
        return "an image from a biopsy, not a view"
    return "the high-energy half of a contrast exposure, not a view" if "HIGH_ENERGY" in image_type else ""
