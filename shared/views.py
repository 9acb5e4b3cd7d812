"""Which breast an image shows, and from where (DICOM CID 4014 and 4015)."""

from enum import StrEnum

from shared.record import Record


class Side(StrEnum):
    RIGHT = "R"
    LEFT = "L"


class View(StrEnum):
    CC = "CC"
    MLO = "MLO"
    ML = "ML"
    LM = "LM"
    LMO = "LMO"
    XCCL = "XCCL"
    XCCM = "XCCM"
    FB = "FB"
    SIO = "SIO"
    ISO = "ISO"


class Modifier(StrEnum):
    MAGNIFICATION = "magnification"
    SPOT_COMPRESSION = "spot compression"
    IMPLANT_DISPLACED = "implant displaced"
    ROLLED_LATERAL = "rolled lateral"
    ROLLED_MEDIAL = "rolled medial"
    ROLLED_INFERIOR = "rolled inferior"
    ROLLED_SUPERIOR = "rolled superior"
    CLEAVAGE = "cleavage"
    AXILLARY_TAIL = "axillary tail"
    TANGENTIAL = "tangential"
    NIPPLE_IN_PROFILE = "nipple in profile"
    ANTERIOR_COMPRESSION = "anterior compression"
    INFRAMAMMARY_FOLD = "inframammary fold"
    AXILLARY_TISSUE = "axillary tissue"


class Label(Record):
    """What the lead marker on a film says."""

    side: Side
    view: View
    modifiers: tuple[Modifier, ...] = ()

    def __str__(self) -> str:
        return " ".join([f"{self.side}{self.view}", *self.modifiers])


STANDARD_VIEWS = tuple(Label(side=side, view=view) for view in (View.CC, View.MLO) for side in Side)
