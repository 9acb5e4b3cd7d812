"""What a film's own pixels say about its view, side and positioning."""

from enum import StrEnum

from shared.imaging.views import Laterality, View, ViewLabel
from shared.record import Record

DEPTH_TOLERANCE_MM = 10
"""The customary rule: a CC view shows as much depth as the MLO view, to within a centimetre."""


class FilmWarning(StrEnum):
    """A reason to look at a film again. Each value is a phrase for the screen."""

    OTHER_VIEW = "the film looks like another view"
    OTHER_SIDE = "the lead marker shows the other side"
    SAME_FILM = "the same film was sent as another view too"
    CUT_OFF = "tissue is cut off at an edge"
    NO_PECTORAL = "no pectoral muscle is seen"
    SHORT_PECTORAL = "the pectoral muscle ends above the nipple's level"
    SHALLOW_CC = "the CC shows over 1 cm less depth than the MLO"


class FilmCheck(Record):
    """The result of checking one film. A field is None where the check is not sure."""

    view: View | None = None
    """CC or MLO."""
    side: Laterality | None = None
    """As the lead marker reads."""
    warnings: tuple[FilmWarning, ...] = ()
    """About positioning, and advice only."""
    depth_mm: float | None = None
    """From the nipple to the pectoral muscle or the film's edge."""

    def disagreements(self, label: ViewLabel) -> tuple[FilmWarning, ...]:
        """Return what speaks against filing the film under `label`.

        Only whole CC and MLO views were learnt, so the view is held against no other label.
        """
        found = []
        if self.view and self.view is not label.view and _is_standard(label):
            found.append(FilmWarning.OTHER_VIEW)
        if self.side and self.side is not label.side:
            found.append(FilmWarning.OTHER_SIDE)
        return tuple(found)

    def advice(self, label: ViewLabel, mlo: "FilmCheck | None" = None) -> tuple[FilmWarning, ...]:
        """Return the positioning warnings that apply under `label`, given the same breast's MLO if there is one.

        A spot view cuts tissue off on purpose, so only whole CC and MLO views get advice.
        """
        if not _is_standard(label):
            return ()
        if label.view is View.MLO:
            return self.warnings
        own = tuple(each for each in self.warnings if each is FilmWarning.CUT_OFF)
        return (*own, FilmWarning.SHALLOW_CC) if mlo and self.is_shallower_than(mlo) else own

    def is_shallower_than(self, mlo: "FilmCheck") -> bool:
        """Return whether this is a CC view that misses tissue at the chest wall which `mlo` shows."""
        if self.view is not View.CC or mlo.view is not View.MLO or not (self.depth_mm and mlo.depth_mm):
            return False
        return self.depth_mm < mlo.depth_mm - DEPTH_TOLERANCE_MM


def _is_standard(label: ViewLabel) -> bool:
    return label.view in (View.CC, View.MLO) and not label.modifiers
