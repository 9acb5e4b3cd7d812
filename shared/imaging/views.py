"""Which breast an image shows, and from where (DICOM CID 4014 and 4015)."""

import re
import unicodedata
from enum import StrEnum

from shared.record import Record


class Laterality(StrEnum):
    """Which breast. `SIDES` holds the two that a person chooses between."""

    RIGHT = "R"
    LEFT = "L"
    BOTH = "B"
    """On a cleavage view alone."""


class View(StrEnum):
    """The direction of the beam, by the ACR's letters."""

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
    XCC = "XCC"
    """Exaggerated, to a side that is not stated. Only older equipment writes it."""

    @property
    def is_from_above(self) -> bool:
        """Or from below: the beam is vertical. The other views are from the side."""
        return self in (View.CC, View.XCCL, View.XCCM, View.XCC, View.FB)


class Modifier(StrEnum):
    """How a view differs from the plain one. A view with any modifier fills no standard slot."""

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
    PARTIAL = "partial"
    """One of several images that together cover a breast larger than the detector."""


class ViewLabel(Record):
    """What the lead marker on a film says. The order of its modifiers makes no difference."""

    side: Laterality
    view: View
    modifiers: tuple[Modifier, ...] = ()

    def __str__(self) -> str:
        return " ".join([f"{self.side}{self.view}", *self.modifiers])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ViewLabel) and self._meaning() == other._meaning()

    def __hash__(self) -> int:
        return hash(self._meaning())

    def _meaning(self) -> tuple[Laterality, View, frozenset[Modifier]]:
        return self.side, self.view, frozenset(self.modifiers)


SIDES = (Laterality.RIGHT, Laterality.LEFT)
STANDARD_VIEWS = tuple(ViewLabel(side=side, view=view) for view in (View.CC, View.MLO) for side in SIDES)

_SIDE_WORDS = {"l": Laterality.LEFT, "lt": Laterality.LEFT, "left": Laterality.LEFT} | dict.fromkeys(
    ["r", "rt", "right"], Laterality.RIGHT
)
_MODIFIER_PHRASES = {
    Modifier.MAGNIFICATION: "mag|magn|magnified|magnification|spotmag|magspot",
    Modifier.SPOT_COMPRESSION: "spot|spotmag|magspot|coned?|focal compression",
    Modifier.IMPLANT_DISPLACED: "(implants? ?)?displaced|implant displacement|eklund|push ?back",
    Modifier.ROLLED_LATERAL: "roll(ed)? lat(eral|erally)?",
    Modifier.ROLLED_MEDIAL: "roll(ed)? med(ial|ially)?",
    Modifier.ROLLED_INFERIOR: "roll(ed)? inf(erior|eriorly)?",
    Modifier.ROLLED_SUPERIOR: "roll(ed)? sup(erior|eriorly)?",
    Modifier.CLEAVAGE: "cleavage",
    Modifier.AXILLARY_TAIL: "axillary tail",
    Modifier.TANGENTIAL: "tangential",
    Modifier.NIPPLE_IN_PROFILE: "nipple (in )?profile",
    Modifier.ANTERIOR_COMPRESSION: "anterior compression",
    Modifier.INFRAMAMMARY_FOLD: "infra ?mammary",
    Modifier.AXILLARY_TISSUE: "axillary tissue",
    Modifier.PARTIAL: "partial|mosaic",
}
# The ACR's letters, as in RMCC and LMLOID. Away from the view they may be anything, like the ID of a patient.
_PREFIXES = {"m": Modifier.MAGNIFICATION, "s": Modifier.SPOT_COMPRESSION}
_SUFFIXES = {
    "id": Modifier.IMPLANT_DISPLACED,
    "rl": Modifier.ROLLED_LATERAL,
    "rm": Modifier.ROLLED_MEDIAL,
    "ri": Modifier.ROLLED_INFERIOR,
    "rs": Modifier.ROLLED_SUPERIOR,
    "cv": Modifier.CLEAVAGE,
    "tan": Modifier.TANGENTIAL,
    "np": Modifier.NIPPLE_IN_PROFILE,
    "imf": Modifier.INFRAMAMMARY_FOLD,
}
_ANY_SIDE, _ANY_VIEW = "|".join(_SIDE_WORDS), "|".join(View).lower()
_LABEL_WORD = re.compile(
    rf"(?P<side>{_ANY_SIDE})??(?P<before>[ms]{{0,2}}?)(?P<view>{_ANY_VIEW})"
    rf"(?P<side_after>{_ANY_SIDE})?(?P<after>{'|'.join(_SUFFIXES)})?"
)


def read_name(name: str) -> tuple[Laterality | None, View | None, tuple[Modifier, ...]]:
    """Return what a name like `LCC`, `left_mlo` or `R-CC ID` says. One that gives two sides or views gives none."""
    words, modifiers = _words(name)
    view_at = [at for at, word in enumerate(words) if word.upper() in View.__members__]
    # A lone letter may be someone's initial, unless it stands beside the view.
    sides = {
        _SIDE_WORDS[word]
        for at, word in enumerate(words)
        if word in _SIDE_WORDS and (len(word) > 1 or at - 1 in view_at or at + 1 in view_at)
    }
    views = {View(words[at].upper()) for at in view_at}
    text = " ".join(words)
    found = [
        (match.start(), modifier)
        for modifier, phrase in _MODIFIER_PHRASES.items()
        if (match := re.search(rf"\b({phrase})\b", text))
    ]
    modifiers += [modifier for _, modifier in sorted(found)]
    for letters, modifier in _SUFFIXES.items():
        if re.search(rf"\b({_ANY_VIEW})( ({_ANY_SIDE}|spot|mag))* {letters}\b(?! \d\d)", text):
            modifiers.append(modifier)
    side, view = sides.pop() if len(sides) == 1 else None, views.pop() if len(views) == 1 else None
    return side, view, tuple(dict.fromkeys(modifiers))


def _words(name: str) -> tuple[list[str], list[Modifier]]:
    """The words, with one like `rmccid` taken apart, and the modifiers that were joined to a view."""
    # macOS stores an accent apart from its letter, which would leave Noël ending in a lone L.
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFC", name))
    words: list[str] = []
    modifiers: list[Modifier] = []
    for word in re.findall(r"[^\W\d_]+|\d+", spaced.lower()):
        match = None if word.upper() in View.__members__ else _LABEL_WORD.fullmatch(word)
        # Mc, as in McCoy, and the like are no label without a side.
        if not match or (match["before"] and not (match["side"] or words[-1:] in (["l"], ["r"]))):
            words.append(word)
            continue
        words += filter(None, match.group("side", "view", "side_after"))
        modifiers += [_PREFIXES[letter] for letter in match["before"]]
        modifiers += [_SUFFIXES[match["after"]]] if match["after"] else []
    return words, modifiers


def label_in(name: str) -> ViewLabel | None:
    """Return the label that a name gives, if it gives both side and view."""
    side, view, modifiers = read_name(name)
    return ViewLabel(side=side, view=view, modifiers=modifiers) if side and view else None
