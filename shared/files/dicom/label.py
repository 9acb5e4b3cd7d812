"""The side, view and modifiers of a DICOM image. Nothing is guessed."""

import re

from pydicom.dataset import Dataset

from shared.dicom import codes
from shared.dicom.carried import DESCRIPTIONS
from shared.dicom.values import items, number, term, text
from shared.imaging.views import Laterality, Modifier, View, ViewLabel, read_name

_LEAST_MAGNIFICATION = 1.3  # contact views are under 1.2, and magnification stands start at 1.4
# View Positions that are a modifier of the one view that it goes with (PS3.16 CID 4015).
_IMPLYING = {"CV": (View.CC, Modifier.CLEAVAGE), "AT": (View.MLO, Modifier.AXILLARY_TAIL)}


def read_label(header: Dataset, file_name: str) -> ViewLabel | None:
    """Return the label from the tags meant for it. Free text fills their gaps, unless it contradicts them."""
    coded = (items(header, "ViewCodeSequence") or [Dataset()])[0]
    position = term(header, "ViewPosition")
    position_side, position_view, position_modifiers = read_name(position)
    modifiers = [
        codes.meaning_of(item, codes.MODIFIERS)
        for holder in (coded, header)
        for item in items(holder, "ViewModifierCodeSequence")
    ]
    modifiers += [codes.meaning_of(coded, codes.MODIFIERS), *position_modifiers]
    if position in _IMPLYING:
        position_view, implied = _IMPLYING[position]
        modifiers.append(implied)

    tagged = [term(header, keyword) for keyword in ("ImageLaterality", "FrameLaterality", "Laterality")]
    if tagged[0] and tagged[2] == Laterality.BOTH:  # of a series that holds both breasts' views
        tagged.pop()
    stated = {{"LEFT": "L", "RIGHT": "R"}.get(each, each) for each in tagged} | {position_side}
    sides = [side for side in Laterality if side in stated]
    if len(sides) > 1:
        return None
    side, view = next(iter(sides), None), codes.meaning_of(coded, codes.VIEWS) or position_view

    # Computed radiography's menus put a word between side and view, as in "L MAMMOGRAPHY,CC".
    texts = [re.sub(r"(?i)\b(mamm[a-z]*|breast)", "", text(header, keyword)) for keyword in DESCRIPTIONS]
    said_sides, said_views, _ = (set(filter(None, each)) for each in zip(*map(read_name, texts), strict=True))
    if (not side and len(said_sides) > 1) or (not view and len(said_views) > 1):
        return None
    for words in (*texts, file_name):
        named_side, named_view, named_modifiers = read_name(words)
        if (side and named_side not in (None, side)) or (view and named_view not in (None, view)):
            continue
        if named_side:  # without a side, "cc" or "fb" may be part of a random name
            side, view = named_side, view or named_view
        elif side and words in texts:
            view = view or named_view
        # A protocol's name may be the whole exam's, so it counts only where it names this view.
        if named_view or words == texts[0]:
            modifiers += named_modifiers

    if term(header, "PartialView") == "YES":
        modifiers.append(Modifier.PARTIAL)
    if (number(header, "EstimatedRadiographicMagnificationFactor") or 1) >= _LEAST_MAGNIFICATION:
        modifiers.append(Modifier.MAGNIFICATION)
    if not (side and view) or (side is Laterality.BOTH and Modifier.CLEAVAGE not in modifiers):
        return None
    return ViewLabel(side=side, view=view, modifiers=tuple(dict.fromkeys(filter(None, modifiers))))
