"""The steps of a reading: which images hang together, and in what order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from hub.workstation.display.sheets import Sheet
from shared.imaging.pictures import by_slot
from shared.imaging.views import STANDARD_VIEWS, Laterality, ViewLabel

Slot = Sheet | ViewLabel
"""A label alone keeps the place of a view that is absent."""


class Layout(Enum):
    """How a step's slots share the monitors."""

    GRID = auto()
    """All on one monitor, and the selected one on the other."""
    PAIR = auto()
    """One a monitor."""
    SWEEP = auto()
    """As a pair, at one screen pixel an image pixel, tile by tile."""
    ROWS = auto()
    """Eight tiles across the monitors: today's four views above the prior's."""


class StepKind(StrEnum):
    """The steps that a reader can reorder or drop, in their usual order. The values are stored."""

    BOTH_CC = "both_cc"
    BOTH_MLO = "both_mlo"
    RIGHT = "right"
    LEFT = "left"
    EXTRA = "extra"
    ABOVE_PRIOR = "above_prior"
    BESIDE_PRIOR = "beside_prior"
    PAGES = "pages"
    SWEEP = "sweep"
    CAD = "cad"
    OLDER_PRIORS = "older_priors"
    REPLACED = "replaced"

    @property
    def words(self) -> str:
        return _KIND_WORDS[self]


_KIND_WORDS = {
    StepKind.BOTH_CC: "Both CC",
    StepKind.BOTH_MLO: "Both MLO",
    StepKind.RIGHT: "Right breast",
    StepKind.LEFT: "Left breast",
    StepKind.EXTRA: "Extra views",
    StepKind.ABOVE_PRIOR: "Today above the prior",
    StepKind.BESIDE_PRIOR: "Each view beside its prior",
    StepKind.PAGES: "Report pages",
    StepKind.SWEEP: "Full resolution",
    StepKind.CAD: "CAD marks",
    StepKind.OLDER_PRIORS: "Older priors",
    StepKind.REPLACED: "Replaced views",
}
USUAL_ORDER = tuple(StepKind)


class Step(NamedTuple):
    """What hangs at one press of the key."""

    title: str
    layout: Layout
    slots: tuple[Slot, ...]
    shows_marks: bool = False

    @property
    def sheets(self) -> list[Sheet]:
        return [slot for slot in self.slots if isinstance(slot, Sheet)]


def steps_for(sheets: Sequence[Sheet], finished: bool, order: Sequence[StepKind] = USUAL_ORDER) -> list[Step]:
    """Return the overview, then the steps of `order`, no two with one title. The usual order hangs every sheet."""
    current = [sheet for sheet in sheets if sheet.is_current]
    standard, extra = _by_view(current)
    right_cc, left_cc, right_mlo, left_mlo = standard
    both = {"CC": (right_cc, left_cc), "MLO": (right_mlo, left_mlo)}
    dates = sorted({sheet.prior_date for sheet in sheets if sheet.prior_date}, reverse=True)
    priors = [[sheet for sheet in sheets if sheet.prior_date == date] for date in dates]
    overview = Step("Overview", Layout.GRID, _grid(standard, extra, more_to_come=not finished or not current))
    pairs = {
        StepKind.BOTH_CC: both["CC"],
        StepKind.BOTH_MLO: both["MLO"],
        StepKind.RIGHT: (right_cc, right_mlo),
        StepKind.LEFT: (left_cc, left_mlo),
    }
    marks = overview._replace(title=StepKind.CAD.words, shows_marks=True)
    of_kind = {kind: [Step(kind.words, Layout.PAIR, pair)] for kind, pair in pairs.items()} | {
        StepKind.EXTRA: [*_in_twos("Extra: ", Layout.PAIR, extra)],
        StepKind.ABOVE_PRIOR: [step for prior in priors[:1] for step in _above(standard, prior)],
        StepKind.BESIDE_PRIOR: [step for prior in priors[:1] for step in _beside(standard, prior)],
        StepKind.PAGES: [*_in_twos("", Layout.PAIR, [sheet for sheet in sheets if not sheet.image])],
        StepKind.SWEEP: [
            *(Step(f"Full resolution: {view}", Layout.SWEEP, pair) for view, pair in both.items()),
            *_in_twos("Full resolution: ", Layout.SWEEP, extra),
        ],
        StepKind.CAD: [marks] if current and current[0].case.cad.images else [],
        StepKind.OLDER_PRIORS: [
            step for prior in priors[1:] for step in (*_above(standard, prior), *_beside(standard, prior))
        ],
        StepKind.REPLACED: [*_in_twos("Replaced: ", Layout.PAIR, [each for each in sheets if each.replaced])],
    }
    return list(_numbered([overview, *(step for kind in order for step in of_kind[kind] if step.sheets)]))


def prior_of(sheet: Sheet, sheets: Sequence[Sheet]) -> Sheet | None:
    """Return the latest prior that has the label of one of today's views."""
    label = sheet.image.label if sheet.image and sheet.is_current else None
    same = [
        (each.prior_date, each)
        for each in sheets
        if each.prior_date and each.image and each.image.label == label
    ]
    same.sort(key=lambda each: each[1].image.kind.rank if each[1].image else 0)
    return max(same, key=lambda each: each[0])[1] if same else None


def _by_view(sheets: Sequence[Sheet]) -> tuple[list[Slot], list[Sheet]]:
    """The four standard slots, and the rest with each right view before its left twin."""
    images = [(sheet.image, sheet) for sheet in sheets if sheet.image]
    sheet_of = {image.id: sheet for image, sheet in images}
    first = {label: sheet_of[image.id] for label, image in by_slot(image for image, _ in images).items()}
    standard: list[Slot] = [first.get(label, label) for label in STANDARD_VIEWS]
    images.sort(
        key=lambda each: (each[0].label.view, each[0].label.modifiers, each[1].side is Laterality.LEFT)
    )
    return standard, [sheet for _, sheet in images if not any(sheet is slot for slot in standard)]


def _grid(standard: list[Slot], extra: list[Sheet], more_to_come: bool) -> tuple[Slot, ...]:
    rows = [standard[:2], standard[2:]]
    kept = [row for row in rows if more_to_come or any(isinstance(slot, Sheet) for slot in row)]
    return (*(slot for row in kept for slot in row), *extra)


def _above(today: list[Slot], prior: list[Sheet]) -> Iterator[Step]:
    standard, extra = _by_view(prior)
    date = prior[0].prior_date
    if any(isinstance(slot, Sheet) for slot in standard):
        yield Step(f"Today above {date}", Layout.ROWS, (*today, *standard))
    yield Step(f"Extra views of {date}", Layout.GRID, tuple(extra))


def _beside(today: list[Slot], prior: list[Sheet]) -> Iterator[Step]:
    for now, then in zip(today, _by_view(prior)[0], strict=True):
        if isinstance(now, Sheet) and isinstance(then, Sheet):
            yield Step(f"{now.name} against {then.prior_date}", Layout.PAIR, (then, now))


def _in_twos(prefix: str, layout: Layout, sheets: list[Sheet]) -> Iterator[Step]:
    for start in range(0, len(sheets), 2):
        two = tuple(sheets[start : start + 2])
        yield Step(prefix + " · ".join(sheet.name for sheet in two), layout, two)


def _numbered(steps: list[Step]) -> Iterator[Step]:
    seen: Counter[str] = Counter()
    for step in steps:
        seen[step.title] += 1
        yield step._replace(title=f"{step.title} ({seen[step.title]})") if seen[step.title] > 1 else step
