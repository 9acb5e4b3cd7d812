"""Patient Orientation (PS3.3 C.7.6.1.1.1): where the patient lies toward the right and the bottom of an image.

Views hang chest walls back to back, with the right breast on the viewer's left.
"""

from shared.imaging.geometry import ORIENTATIONS, Orientation
from shared.imaging.views import Laterality, View, ViewLabel

Directions = tuple[str, str]

_OPPOSITE = str.maketrans("APLRHF", "PARLFH")


def directions_as_stored(label: ViewLabel, hanging: Orientation) -> Directions:
    """The tag's value for an image that `hanging` turns to the conventional position."""
    return _turned(_as_hung(label), hanging.inverse())


def hanging_for(label: ViewLabel, directions: Directions) -> Orientation | None:
    """The turn that hangs an image with this tag, or None if the tag does not fit the view."""
    across, down = _as_hung(label)
    for orientation in ORIENTATIONS:
        right, bottom = _turned(directions, orientation)
        # An oblique direction has two letters. The head and feet outrank the sides, and either may be left out.
        vertical = set(bottom) & set("HF") if "F" in down else set()
        if right[:1] == across and (vertical or set(bottom)) & set(down):
            return orientation
    return None


def _as_hung(label: ViewLabel) -> Directions:
    across, medial = ("P", "L") if label.side is Laterality.RIGHT else ("A", "R")
    if label.view.is_from_above:
        return across, medial
    if label.view in (View.ML, View.LM):
        return across, "F"
    if label.view in (View.SIO, View.ISO):
        return across, "F" + medial.translate(_OPPOSITE)
    return across, "F" + medial


def _turned(directions: Directions, orientation: Orientation) -> Directions:
    right, bottom = directions[::-1] if orientation.transpose else directions
    return (
        right.translate(_OPPOSITE) if orientation.flip_x else right,
        bottom.translate(_OPPOSITE) if orientation.flip_y else bottom,
    )
