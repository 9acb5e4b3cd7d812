"""Drawing, accepting, linking and placing the findings of the open case."""

from collections.abc import Callable, Iterable
from typing import Any

from hub.workstation.display.cues import Cue
from hub.workstation.display.presentation import Ruler
from hub.workstation.display.sheets import Sheet
from shared.cases.case import Case
from shared.cases.events import FindingDrawn, FindingRemoved, ReaderPayload
from shared.cases.findings import MAX_RULERS, Figure, Finding, FindingKind, Position
from shared.cases.lesions import Lesion, lesions_of
from shared.errors import RefusedError
from shared.imaging.geometry import Point
from shared.record import new_id

_USUAL_RADIUS_MM = 6  # of an ellipse that was placed with a click
_LEAST_RADIUS_MM = 1
_ARROW_MM = 15  # the length of an arrow that was placed with a click, and the reach of its tip


def with_queued(case: Case, queued: Iterable[ReaderPayload]) -> Case:
    """Return the case with the findings that it will have once the hub has taken what is queued."""
    findings = dict(case.findings)
    for fact in queued:
        if isinstance(fact, FindingDrawn):
            findings[fact.finding.id] = fact.finding
        elif isinstance(fact, FindingRemoved):
            findings.pop(fact.finding, None)
    return case if findings == case.findings else case.model_copy(update={"findings": findings})


class Marking:
    """The reader's findings, one of which is in hand. Each change goes to the hub at once."""

    def __init__(
        self,
        case: Callable[[], Case],
        act: Callable[[ReaderPayload], object],
        find_nipple: Callable[[Sheet], Point | None],
    ) -> None:
        """`case` includes the queued findings. `find_nipple` is asked where CAD has given none."""
        self._case, self._act, self._find_nipple = case, act, find_nipple
        self.selected_id: str | None = None
        self.sketch: Finding | None = None
        """The finding that is being dragged, which nobody else has yet."""

    @property
    def case(self) -> Case:
        return self._case()

    @property
    def lesions(self) -> list[Lesion]:
        return lesions_of(self.case)

    @property
    def selected(self) -> Finding | None:
        finding = self.case.findings.get(self.selected_id or "")
        return finding if finding and finding.image not in self.case.withdrawn else None

    @property
    def lesion(self) -> Lesion | None:
        """The one that the selected finding belongs to."""
        selected = self.selected
        return next((each for each in self.lesions if selected in each.findings), None) if selected else None

    def on(self, sheet: Sheet) -> list[Finding]:
        """Return what is to be drawn on a sheet. A prior has the findings of its own case."""
        case = self.case if sheet.case.id == self.case.id else sheet.case
        findings = case.findings | ({self.sketch.id: self.sketch} if self.sketch else {})
        return [each for each in findings.values() if each.image == sheet.picture.id]

    def at(self, sheet: Sheet, point: Point) -> Finding | None:
        """Return this case's finding that covers a point, the selected one first."""
        own = [
            each for each in self.on(sheet) if each.id in self.case.findings and _covers(sheet, each, point)
        ]
        return min(own, key=lambda each: each.id != self.selected_id, default=None)

    # Making findings

    def outline(self, sheet: Sheet, figure: Figure, start: Point, end: Point | None = None) -> Finding:
        """Return a finding that is not saved yet. With no `end`, it is of the usual size, at `start`."""
        if not sheet.image or sheet.prior_date:
            raise RefusedError("A finding goes on one of this exam's mammograms.")
        if end is None and figure is Figure.ARROW:
            start, end = _shifted(sheet, start, -_ARROW_MM * 0.7), start
        elif end is None:
            start, end = _shifted(sheet, start, -_USUAL_RADIUS_MM), _shifted(sheet, start, _USUAL_RADIUS_MM)
        return Finding(
            id=new_id(), number=self._next_number(), image=sheet.image.id, figure=figure, start=start, end=end
        )

    def save(self, sheet: Sheet, finding: Finding) -> None:
        """Add a finding, or put a moved one in the place of its old self. Its position is then unconfirmed."""
        cad = sheet.case.cad.on(finding.image)
        nipple = finding.nipple or (cad and cad.nipple) or self._find_nipple(sheet)
        points = {"start": finding.start, "end": finding.end, "nipple": nipple}
        rounded = {name: point and (round(point[0], 1), round(point[1], 1)) for name, point in points.items()}
        self._act(FindingDrawn(finding=finding.model_copy(update={**rounded, "confirmed": None})))
        self.selected_id = finding.id
        self._change_lesion(confirmed=None)

    def accept(self, cue: Cue, cues: Iterable[Cue]) -> None:
        """Make a finding of a CAD mark, linked to that of its partner if the reader has accepted that too."""
        if known := self.accepted(cue):
            self.selected_id = known.id
            return
        finding = self.outline(cue.sheet, Figure.ELLIPSE, cue.centre)
        change: dict[str, Any] = {"kind": FindingKind(cue.mark.kind), "from_cad": True}
        if points := (*cue.mark.outline, *cue.mark.calcifications):
            least = (_shifted(cue.sheet, cue.centre, by * _LEAST_RADIUS_MM) for by in (-1, 1))
            xs, ys = zip(*points, *least, strict=True)
            change |= {"start": (min(xs), min(ys)), "end": (max(xs), max(ys))}
        for other in cues:
            if (
                other.mark is cue.partner
                and other.sheet.side is cue.sheet.side
                and (twin := self.accepted(other))
            ):
                change["number"] = twin.number
        self.save(cue.sheet, finding.model_copy(update=change))

    def accepted(self, cue: Cue) -> Finding | None:
        """Return the finding that was made of a CAD mark."""
        made = (each for each in self.on(cue.sheet) if each.from_cad and each.id in self.case.findings)
        return next((each for each in made if _covers(cue.sheet, each, cue.centre)), None)

    def attach(self, sheet: Sheet, ruler: Ruler) -> bool:
        """Make a ruler a measurement of the finding that it crosses, if there is one."""
        (x0, y0), (x1, y1) = ruler
        if finding := self.at(sheet, ((x0 + x1) / 2, (y0 + y1) / 2)):
            self._change([finding], rulers=(*finding.rulers, ruler)[-MAX_RULERS:])
            self.selected_id = finding.id
        return finding is not None

    # Changing the one in hand

    def in_hand(self) -> Finding:
        if (selected := self.selected) is None:
            raise RefusedError("Choose a finding first.")
        return selected

    def select_next(self) -> Finding:
        findings = [finding for lesion in self.lesions for finding in lesion.findings]
        if not findings:
            raise RefusedError("There are no findings.")
        following = findings[(findings.index(self.selected) + 1) % len(findings) if self.selected else 0]
        self.selected_id = following.id
        return following

    def remove(self) -> None:
        finding, linked = self.in_hand(), self._linked()
        self._act(FindingRemoved(finding=finding.id))
        self._change([each for each in linked if each != finding], confirmed=None)

    def clear_rulers(self, finding: Finding) -> None:
        self._change([finding], rulers=())

    def set_kind(self, kind: FindingKind) -> None:
        self._change_lesion(kind=kind)

    def confirm(self, position: Position | None = None) -> None:
        """Confirm where the lesion lies: as it was worked out, or as the reader gives it."""
        self.in_hand()
        self._change_lesion(confirmed=position or (self.lesion and self.lesion.position))

    @property
    def linkable(self) -> list[Lesion]:
        """The other lesions of the same breast that are drawn only on other images."""
        lesion = self.lesion
        if lesion is None:
            return []
        images = {finding.image for finding in lesion.findings}
        others = (each for each in self.lesions if each.side is lesion.side)
        return [each for each in others if images.isdisjoint(finding.image for finding in each.findings)]

    def link(self, other: Lesion | None = None) -> None:
        """Say that the lesion in hand and another are one. With None, there must be only one that it can be."""
        own, choices = self._linked(), [other] if other else self.linkable
        if not choices:
            raise RefusedError("Mark it in another view of the same breast first.")
        if len(choices) > 1:
            raise RefusedError("It could be one of several. Choose which with the Link button.")
        both = [*choices[0].findings, *own]
        kind = next((each.kind for each in both if each.kind is not FindingKind.OTHER), FindingKind.OTHER)
        self._change(both, number=min(each.number for each in both), kind=kind, confirmed=None)

    def unlink(self) -> None:
        self._change_lesion(confirmed=None)
        self._change([self.in_hand()], number=self._next_number())

    def _linked(self) -> tuple[Finding, ...]:
        finding, lesion = self.in_hand(), self.lesion
        return lesion.findings if lesion else (finding,)

    def _change_lesion(self, **changes: Any) -> None:
        self._change(self._linked(), **changes)

    def _change(self, findings: Iterable[Finding], **changes: Any) -> None:
        for finding in findings:
            if (changed := finding.model_copy(update=changes)) != finding:
                self._act(FindingDrawn(finding=changed))

    def _next_number(self) -> int:
        return max((each.number for each in self.case.findings.values()), default=0) + 1


def moved(finding: Finding, across: float, down: float) -> Finding:
    """Return a finding shifted by so many of its image's pixels."""
    start, end = ((x + across, y + down) for x, y in (finding.start, finding.end))
    return finding.model_copy(update={"start": start, "end": end})


def _covers(sheet: Sheet, finding: Finding, point: Point) -> bool:
    if finding.figure is Figure.ARROW:
        return sheet.distance_mm(finding.end, point) <= _ARROW_MM
    return sheet.box_around(finding.start, finding.end, _LEAST_RADIUS_MM).holds(*point)


def _shifted(sheet: Sheet, point: Point, by_mm: float) -> Point:
    return point[0] + by_mm / sheet.spacing.column_mm, point[1] + by_mm / sheet.spacing.row_mm
