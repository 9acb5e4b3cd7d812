"""Codes for views, their modifiers and sides (PS3.16 CID 4014, 4015 and 6022)."""

from collections.abc import Mapping
from typing import TypeVar

from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from shared.dicom.values import text
from shared.imaging.views import Laterality, Modifier, View

_T = TypeVar("_T")
_VIEW, _MODIFIER, _SIDE = codes.CID4014, codes.CID4015, codes.CID6022

BREAST: Code = codes.SCT.Breast
SPECIMEN: Code = _VIEW.TissueSpecimenFromBreast

SIDES: dict[Laterality, Code] = {
    Laterality.LEFT: _SIDE.LeftBreast,
    Laterality.RIGHT: _SIDE.RightBreast,
    Laterality.BOTH: _SIDE.BothBreasts,
}

VIEWS: dict[View, Code] = {
    View.CC: _VIEW.CranioCaudal,
    View.MLO: _VIEW.MedioLateralObliqueProjection,
    View.ML: _VIEW.MedioLateralProjection,
    View.LM: _VIEW.LateroMedial,
    View.LMO: _VIEW.LateroMedialOblique,
    View.XCCL: _VIEW.CranioCaudalExaggeratedLaterally,
    View.XCCM: _VIEW.CranioCaudalExaggeratedMedially,
    View.XCC: Code("399265009", "SCT", "exaggerated cranio-caudal"),  # retired from the list
    View.FB: _VIEW.CaudoCranial,
    View.SIO: _VIEW.SuperolateralToInferomedialOblique,
    View.ISO: _VIEW.InferomedialToSuperolateralOblique,
}

MODIFIERS: dict[Modifier, Code] = {
    Modifier.MAGNIFICATION: _MODIFIER.Magnification,
    Modifier.SPOT_COMPRESSION: _MODIFIER.SpotCompression,
    Modifier.IMPLANT_DISPLACED: _MODIFIER.ImplantDisplaced,
    Modifier.ROLLED_LATERAL: _MODIFIER.RolledLateral,
    Modifier.ROLLED_MEDIAL: _MODIFIER.RolledMedial,
    Modifier.ROLLED_INFERIOR: _MODIFIER.RolledInferior,
    Modifier.ROLLED_SUPERIOR: _MODIFIER.RolledSuperior,
    Modifier.CLEAVAGE: _MODIFIER.Cleavage,
    Modifier.AXILLARY_TAIL: _MODIFIER.AxillaryTail,
    Modifier.TANGENTIAL: _MODIFIER.Tangential,
    Modifier.NIPPLE_IN_PROFILE: _MODIFIER.NippleInProfile,
    Modifier.ANTERIOR_COMPRESSION: _MODIFIER.AnteriorCompression,
    Modifier.INFRAMAMMARY_FOLD: _MODIFIER.InfraMammaryFold,
    Modifier.AXILLARY_TISSUE: _MODIFIER.AxillaryTissue,
}
"""A partial view has no code: it is an attribute of its own."""

# The first edition's codes for XCCL and XCCM, which pydicom's map from SNOMED's older editions lacks.
_RENUMBERED = {"Y-X1770": "R-1024A", "Y-X1771": "R-1024B"}


def is_code(item: Dataset, code: Code) -> bool:
    """Return whether a code item means `code`, in SCT or in the SRT and SNM3 that older equipment writes."""
    value = text(item, "CodeValue").upper()
    return value == code.value or Code(_RENUMBERED.get(value, value), "SRT", "") == code


def meaning_of(item: Dataset, table: Mapping[_T, Code]) -> _T | None:
    """Return the key in `table` of a code item."""
    return next((meaning for meaning, code in table.items() if is_code(item, code)), None)


def modifier_codes(modifiers: tuple[Modifier, ...]) -> list[Code]:
    """Return the codes of those modifiers that have one."""
    return [MODIFIERS[modifier] for modifier in modifiers if modifier in MODIFIERS]
