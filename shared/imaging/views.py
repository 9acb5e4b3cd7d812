"""Which breast an image shows, and from where (DICOM CID 4014 and 4015)."""

import re
import unicodedata
from enum import StrEnum

from shared.record import Record


class Laterality(StrEnum):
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

    @property
    def is_from_above(self) -> bool:
        """Or from below: the beam is vertical. The other views are from the side."""
        return self in (View.CC, View.XCCL, View.XCCM, View.FB)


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


class ViewLabel(Record):
    """What the lead marker on a film says."""

    side: Laterality
    view: View
    modifiers: tuple[Modifier, ...] = ()

    def __str__(self) -> str:
        return " ".join([f"{self.side}{self.view}", *self.modifiers])


STANDARD_VIEWS = tuple(ViewLabel(side=side, view=view) for view in (View.CC, View.MLO) for side in Laterality)

_SIDE_WORDS = {"l": Laterality.LEFT, "lt": Laterality.LEFT, "left": Laterality.LEFT} | dict.fromkeys(
    ["r", "rt", "right"], Laterality.RIGHT
)
_MODIFIER_WORDS = {
    "mag": Modifier.MAGNIFICATION,
    "magnification": Modifier.MAGNIFICATION,
    "spot": Modifier.SPOT_COMPRESSION,
}
_ANY_SIDE, _ANY_VIEW = "|".join(_SIDE_WORDS), "|".join(View).lower()
_JOINED = re.compile(rf"({_ANY_SIDE})({_ANY_VIEW})|({_ANY_VIEW})({_ANY_SIDE})")


def read_name(name: str) -> tuple[Laterality | None, View | None, tuple[Modifier, ...]]:
    """What a name like `LCC`, `left_mlo` or `R-CC` says. A name that gives two sides or views gives none."""
    words: list[str] = []
    # macOS stores an accent apart from its letter, which would leave Noël ending in a lone L.
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFC", name))
    for word in re.findall(r"[^\W\d_]+|\d+", spaced.lower()):
        joined = None if word.upper() in View.__members__ else _JOINED.fullmatch(word)
        words += filter(None, joined.groups()) if joined else [word]
    view_at = [at for at, word in enumerate(words) if word.upper() in View.__members__]
    # A lone letter may be someone's initial, unless it stands beside the view.
    sides = {
        _SIDE_WORDS[word]
        for at, word in enumerate(words)
        if word in _SIDE_WORDS and (len(word) > 1 or at - 1 in view_at or at + 1 in view_at)
    }
    views = {View(words[at].upper()) for at in view_at}
    modifiers = tuple(dict.fromkeys(_MODIFIER_WORDS[word] for word in words if word in _MODIFIER_WORDS))
    return sides.pop() if len(sides) == 1 else None, views.pop() if len(views) == 1 else None, modifiers


def label_in(name: str) -> ViewLabel | None:
    side, view, modifiers = read_name(name)
    return ViewLabel(side=side, view=view, modifiers=modifiers) if side and view else None
