"""A case's findings as people speak of them: linked across views, measured, and placed in the breast.

All of it is worked out from the case as it stands, so a relabelled film takes its findings with it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from shared.cases.case import Case
from shared.cases.events import Decision
from shared.cases.findings import Figure, Finding, FindingKind, Position, Sector
from shared.imaging.geometry import Point
from shared.imaging.pictures import Image
from shared.imaging.views import Laterality, View, ViewLabel

_CENTRAL_MM = (
    10  # nearer than this to the nipple's axis, compression moves tissue from one quadrant to the next
)
_MLO_TILT = math.radians(20)  # how far below the horizontal the nipple points in an oblique view
_QUADRANTS = {
    (True, True): Sector.UPPER_OUTER,
    (True, False): Sector.UPPER_INNER,
    (False, True): Sector.LOWER_OUTER,
    (False, False): Sector.LOWER_INNER,
}


@dataclass(frozen=True)
class Lesion:
    """One finding, or the linked findings of several views of one breast."""

    number: int
    side: Laterality
    findings: tuple[Finding, ...]
    position: Position
    is_confirmed: bool
    """Otherwise the position is an estimate that no reader has confirmed."""
    size_mm: tuple[float, ...]
    """Those of the first finding that has any."""

    @property
    def kind(self) -> FindingKind:
        return self.findings[0].kind

    @property
    def title(self) -> str:
        """Such as `Finding 1: mass, 14 by 9 mm`, with a multiplication sign."""
        words = ["" if self.kind is FindingKind.OTHER else self.kind, format_size(self.size_mm)]
        return ": ".join(filter(None, [f"Finding {self.number}", ", ".join(filter(None, words))]))

    @property
    def place(self) -> str:
        """Such as `Left breast, upper outer, 2 o'clock, 45 mm from the nipple`."""
        at = self.position
        words = [
            at.sector,
            at.clock and f"{at.clock} o'clock",
            at.nipple_mm is not None and f"{at.nipple_mm:.0f} mm from the nipple",
        ]
        known = [str(each) for each in words if each]
        doubt = " (estimated)" if known and not self.is_confirmed else ""
        breast = (
            "On the cleavage view"
            if self.side is Laterality.BOTH
            else f"{self.side.name.capitalize()} breast"
        )
        return ", ".join([breast, *known]) + doubt

    def __str__(self) -> str:
        return f"{self.title}. {self.place}."


def lesions_of(case: Case, findings: Iterable[Finding] | None = None) -> list[Lesion]:
    """Return the lesions, by number, of the case's findings or of those given. Withdrawn images have none."""
    groups: dict[tuple[int, Laterality], list[Finding]] = {}
    for each in case.findings.values() if findings is None else findings:
        if each.image not in case.withdrawn:
            groups.setdefault((each.number, case.images[each.image].label.side), []).append(each)
    found = []
    for (number, side), group in sorted(groups.items()):
        confirmed = next((each.confirmed for each in group if each.confirmed), None)
        size = next(filter(None, (size_mm(case.images[each.image], each) for each in group)), ())
        position = confirmed or estimate_position(case, group)
        found.append(Lesion(number, side, tuple(group), position, confirmed is not None, size))
    return found


def named_by(case: Case, decision: Decision) -> list[Lesion]:
    """Return every lesion that a decision names."""
    return _holding(case, {target.finding for target in decision.targets})


def aimed_at(case: Case, decision: Decision, view: ViewLabel | None) -> list[Lesion]:
    """Return the lesions that an ordered view is for; with None, those for ultrasound or work-up."""
    return _holding(case, {target.finding for target in decision.targets if target.view == view})


def size_mm(image: Image, finding: Finding) -> tuple[float, ...]:
    """Return a finding's rulers or else its ellipse's axes, longest first. With no pixel size there are none."""
    if image.spacing is None:
        return ()
    spans = list(finding.rulers)
    if not spans and finding.figure is Figure.ELLIPSE:
        corner = finding.end[0], finding.start[1]
        spans = [(finding.start, corner), (corner, finding.end)]
    return tuple(sorted((math.hypot(*_hung_offset(image, *span)) for span in spans), reverse=True))


def format_size(sizes_mm: Sequence[float]) -> str:
    """Return lengths in whole millimetres on one line, or nothing for none."""
    lengths = " \N{MULTIPLICATION SIGN} ".join(f"{max(1, each):.0f}" for each in sizes_mm)
    return f"{lengths} mm" if lengths else ""


def nipple_of(case: Case, finding: Finding) -> Point | None:
    """Return the nipple on a finding's image: the reader's, or else CAD's."""
    cad = case.cad.on(finding.image)
    return finding.nipple or (cad.nipple if cad else None)


def estimate_position(case: Case, linked: Sequence[Finding]) -> Position:
    """Work out where findings of one breast lie, from their offsets from the nipple.

    A view from above gives the offset outward, and a lateral view the offset upward. An oblique view, taken
    at about 45 degrees, gives their sum over the root of two. Spot and other modified views give nothing.
    """
    offsets: dict[View, float] = {}
    distances = []
    for finding in linked:
        image, nipple = case.images[finding.image], nipple_of(case, finding)
        if nipple is None or image.label.modifiers:
            continue
        rightward, down = _hung_offset(image, nipple, finding.point)
        back = rightward if image.label.side is Laterality.RIGHT else -rightward
        tilt = _MLO_TILT if image.label.view is View.MLO else 0
        offsets.setdefault(image.label.view, -down * math.cos(tilt) - back * math.sin(tilt))
        if image.spacing:
            distances.append(math.hypot(rightward, down))
    outward, oblique = offsets.get(View.CC), offsets.get(View.MLO)
    upward = offsets.get(View.ML, offsets.get(View.LM))
    if oblique is not None and outward is not None and upward is None:
        upward = math.sqrt(2) * oblique - outward
    elif oblique is not None and upward is not None and outward is None:
        outward = math.sqrt(2) * oblique - upward
    nipple_mm = min(500, round(fmean(distances))) if distances else None
    if outward is None or upward is None:
        return Position(sector=_half(outward, oblique if upward is None else upward), nipple_mm=nipple_mm)
    if math.hypot(outward, upward) < _CENTRAL_MM:
        return Position(sector=Sector.CENTRAL, nipple_mm=nipple_mm)
    # Facing the patient, outward is toward three o'clock on the left breast and toward nine on the right.
    toward_three = outward if case.images[linked[0].image].label.side is Laterality.LEFT else -outward
    clock = round(math.degrees(math.atan2(toward_three, upward)) / 30) % 12 or 12
    return Position(sector=_QUADRANTS[upward >= 0, outward >= 0], clock=clock, nipple_mm=nipple_mm)


def sector_at(side: Laterality, clock: int) -> Sector:
    """Return the quadrant that holds an hour of the clock; on a boundary, the half that it points into."""
    is_outer = (clock < 6) == (side is Laterality.LEFT)
    if clock in (12, 6):
        return Sector.UPPER if clock == 12 else Sector.LOWER
    if clock in (3, 9):
        return Sector.OUTER if is_outer else Sector.INNER
    return _QUADRANTS[not 3 < clock < 9, is_outer]


def _half(outward: float | None, upward: float | None) -> Sector | None:
    if outward is not None and abs(outward) >= _CENTRAL_MM:
        return Sector.OUTER if outward > 0 else Sector.INNER
    if upward is not None and abs(upward) >= _CENTRAL_MM:
        return Sector.UPPER if upward > 0 else Sector.LOWER
    return None


def _hung_offset(image: Image, start: Point, end: Point) -> tuple[float, float]:
    """Millimetres rightward and downward as the image hangs. With no pixel size, as on a 24 cm film."""
    nominal_mm = 240 / max(image.shape)
    across = (end[0] - start[0]) * (image.spacing.column_mm if image.spacing else nominal_mm)
    down = (end[1] - start[1]) * (image.spacing.row_mm if image.spacing else nominal_mm)
    rightward, downward = image.hanging.matrix(image.shape)[:2, :2] @ (across, down)
    return float(rightward), float(downward)


def _holding(case: Case, finding_ids: set[str]) -> list[Lesion]:
    return [each for each in lesions_of(case) if any(finding.id in finding_ids for finding in each.findings)]
