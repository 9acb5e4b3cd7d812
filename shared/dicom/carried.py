"""The attributes of a DICOM source that every copy made from it keeps."""

import contextlib
import re
from collections.abc import Iterable, Mapping

from pydicom import config
from pydicom.datadict import dictionary_VM, dictionary_VR
from pydicom.dataset import Dataset
from pydicom.valuerep import MAX_VALUE_LEN, validate_value

from shared.dicom.values import decimals, numbers, text, values

OF_STUDY = ("PatientSex", "StudyTime", "StudyID", "StudyDescription")
DESCRIPTIONS = ("SeriesDescription", "ProtocolName", "AcquisitionDeviceProcessingDescription")
OF_PARTIAL_VIEW = ("PartialViewDescription",)
TECHNIQUE = (
    "AcquisitionTime",
    "ManufacturerModelName",
    "DetectorID",
    "KVP",
    "ExposureTime",
    "XRayTubeCurrent",
    "Exposure",
    "ExposureInuAs",
    "RelativeXRayExposure",
    "AnodeTargetMaterial",
    "FilterMaterial",
    "BodyPartThickness",
    "CompressionForce",
    "PaddleDescription",
    "PositionerPrimaryAngle",
    "DistanceSourceToDetector",
    "DistanceSourceToPatient",
    "OrganDose",
    "EntranceDoseInmGy",
)


def read_carried(source: Dataset) -> dict[str, str]:
    """Return the attributes to keep, by keyword, each in a form that is valid to write."""
    found = {}
    for keyword in (*OF_STUDY, *DESCRIPTIONS, *OF_PARTIAL_VIEW, *TECHNIQUE):
        several = _tidied(source, keyword)[: 1 if dictionary_VM(keyword) == "1" else 8]
        found[keyword] = "\\".join(several)
    return {keyword: value for keyword, value in found.items() if value}


def write_carried(copy: Dataset, attributes: Mapping[str, str], keywords: Iterable[str]) -> None:
    """Set those of `keywords` that the source gave a valid value."""
    for keyword in (each for each in keywords if each in attributes):
        with contextlib.suppress(ValueError):
            for each in attributes[keyword].split("\\"):
                validate_value(dictionary_VR(keyword), each, config.RAISE)
            setattr(copy, keyword, attributes[keyword])


def fitted(words: str, size: int) -> str:
    """Return as much of a text as `size` bytes hold, since validators and some archives count bytes."""
    return words.encode()[:size].decode(errors="ignore")


def _tidied(source: Dataset, keyword: str) -> list[str]:
    match vr := dictionary_VR(keyword):
        case "DS":
            return [each.removesuffix(".0") for each in decimals(numbers(source, keyword))]
        case "IS":
            return [str(round(each)) for each in numbers(source, keyword) if abs(each) < 2**31]
        case "TM":
            return [re.sub(r":|\.0*$", "", text(source, keyword))[:16]]
        case "CS" if keyword == "PatientSex":
            return [letter for letter in text(source, keyword)[:1].upper() if letter in "MFO"]
        case "CS":
            return [str(each).upper()[:16] for each in values(source, keyword)]
        case _:
            return [fitted(text(source, keyword), min(64, MAX_VALUE_LEN[vr]))]
