"""CAD's marks as a reader meets them: one by one, each with its partner or the arc where that would lie."""

from collections.abc import Sequence
from dataclasses import dataclass

from hub.workstation.display.sheets import Sheet, SheetKey
from shared.cases.events import CadState
from shared.cases.formatting import count, joined
from shared.imaging.geometry import Point
from shared.imaging.marks import CadFindings, Mark, MarkKind

_CLEARANCE_MM = 3  # between a finding and the shape around it
_LEAST_REACH_MM = {MarkKind.MASS: 8.0, MarkKind.CALCIFICATIONS: 3.0}

CueKey = tuple[SheetKey, MarkKind, float, float]


@dataclass(frozen=True, eq=False)
class Cue:
    """A CAD mark that is shown, on its sheet."""

    sheet: Sheet
    mark: Mark
    opposite: Sheet | None
    """The view that holds its partner, or else this breast's view from the other direction."""
    partner: Mark | None

    @property
    def key(self) -> CueKey:
        return self.sheet.key, self.mark.kind, self.mark.x, self.mark.y

    @property
    def centre(self) -> Point:
        return self.mark.x, self.mark.y

    @property
    def radius_mm(self) -> float:
        """Of a shape that stays clear of the finding."""
        points = (*self.mark.outline, *self.mark.calcifications)
        reaches = [self.sheet.distance_mm(self.centre, point) for point in points]
        return max(reaches, default=_LEAST_REACH_MM[self.mark.kind]) + _CLEARANCE_MM

    @property
    def arc(self) -> tuple[Point, float] | None:
        """With no partner: the opposite view's nipple, and how many mm from it the finding would lie."""
        here, there = _findings(self.sheet), _findings(self.opposite) if self.opposite else None
        if self.partner or not (here and here.nipple and there and there.nipple):
            return None
        return there.nipple, self.sheet.distance_mm(self.centre, here.nipple)

    @property
    def tag(self) -> str:
        """What stands beside the mark."""
        return joined(["CAD", self.mark.grade])

    @property
    def words(self) -> str:
        specks = self.mark.calcifications
        what = "○ mass"
        if self.mark.kind is MarkKind.CALCIFICATIONS:
            what = f"□ {count(len(specks), 'calcification') if specks else 'calcifications'}"
        paired = f", also in {self.opposite.name}" if self.partner and self.opposite else ""
        grade = f" ({self.mark.grade})" if self.mark.grade else ""
        return f"{what}{grade}{paired}"

    def holds(self, point: Point) -> bool:
        return self.sheet.distance_mm(self.centre, point) <= self.radius_mm


def cues_of(sheets: Sequence[Sheet]) -> list[Cue]:
    """Return the shown marks on today's views, highest score first."""
    current = {sheet.picture.id: sheet for sheet in sheets if sheet.is_current}
    cues = []
    for sheet in current.values():
        cad = sheet.case.cad
        for mark in cad.shown_on(sheet.picture.id):
            if (at := mark.partner) and (other := current.get(cad.images[at.image])):
                cues.append(Cue(sheet, mark, other, cad.findings[at.image].marks[at.mark]))
            else:
                cues.append(Cue(sheet, mark, _opposite(sheet, list(current.values())), None))
    return sorted(cues, key=lambda cue: -cue.mark.score)


def format_cad(state: CadState) -> str:
    """Return how CAD stands, and nothing of what it found."""
    return "CAD ready" if state is CadState.DONE else f"CAD {state.replace('_', ' ')}"


def _findings(sheet: Sheet) -> CadFindings | None:
    return sheet.case.cad.on(sheet.picture.id)


def _opposite(sheet: Sheet, current: list[Sheet]) -> Sheet | None:
    assert sheet.image
    from_above = sheet.image.label.view.is_from_above
    for other in current:
        label = other.image and other.image.label
        if (
            label
            and label.side is sheet.side
            and not label.modifiers
            and label.view.is_from_above != from_above
        ):
            return other
    return None
