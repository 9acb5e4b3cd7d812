"""The steps of a reading: which images hang together, and in what order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from hub.workstation.display.sheets import Sheet
from shared.imaging.views import STANDARD_VIEWS, Laterality, ViewLabel

Slot = Sheet | ViewLabel
"""A label alone keeps the place of a view that is absent."""


class Layout(Enum):
    GRID = auto()
    """All on one monitor, and the selected one on the other."""
    PAIR = auto()
    """One a monitor."""
    SWEEP = auto()
    """As a pair, at one screen pixel an image pixel, tile by tile."""


class Step(NamedTuple):
    title: str
    layout: Layout
    slots: tuple[Slot, ...]

    @property
    def sheets(self) -> list[Sheet]:
        return [slot for slot in self.slots if isinstance(slot, Sheet)]


def steps_for(sheets: Sequence[Sheet], finished: bool) -> list[Step]:
    """The overview is first. Every sheet is in some step, and no two steps have one title."""
    current = [sheet for sheet in sheets if sheet.is_current]
    standard, extra = _by_view(current)
    right_cc, left_cc, right_mlo, left_mlo = standard
    both = {"CC": (right_cc, left_cc), "MLO": (right_mlo, left_mlo)}
    dates = sorted({sheet.prior_date for sheet in sheets if sheet.prior_date}, reverse=True)
    priors = [list(_against_prior(standard, [s for s in sheets if s.prior_date == date])) for date in dates]
    steps = [
        *(Step(f"Both {view}", Layout.PAIR, pair) for view, pair in both.items()),
        Step("Right breast", Layout.PAIR, (right_cc, right_mlo)),
        Step("Left breast", Layout.PAIR, (left_cc, left_mlo)),
        *_in_twos("Extra: ", Layout.PAIR, extra),
        *(priors[0] if priors else ()),
        *_in_twos("", Layout.PAIR, [sheet for sheet in sheets if not sheet.image]),
        *(Step(f"Full resolution: {view}", Layout.SWEEP, pair) for view, pair in both.items()),
        *_in_twos("Full resolution: ", Layout.SWEEP, extra),
        *(step for older in priors[1:] for step in older),
        *_in_twos("Replaced: ", Layout.PAIR, [sheet for sheet in sheets if sheet.replaced]),
    ]
    overview = Step("Overview", Layout.GRID, _grid(standard, extra, more_to_come=not finished or not current))
    return list(_numbered([overview, *(step for step in steps if step.sheets)]))


def _by_view(sheets: Sequence[Sheet]) -> tuple[list[Slot], list[Sheet]]:
    """The four standard slots, and the rest with each right view before its left twin."""
    labelled = [(sheet.image.label, sheet) for sheet in sheets if sheet.image]
    first = dict(reversed(labelled))
    standard: list[Slot] = [first.get(label, label) for label in STANDARD_VIEWS]
    labelled.sort(key=lambda each: (each[0].view, each[0].modifiers, each[0].side is Laterality.LEFT))
    return standard, [sheet for _, sheet in labelled if not any(sheet is slot for slot in standard)]


def _grid(standard: list[Slot], extra: list[Sheet], more_to_come: bool) -> tuple[Slot, ...]:
    rows = [standard[:2], standard[2:]]
    kept = [row for row in rows if more_to_come or any(isinstance(slot, Sheet) for slot in row)]
    return (*(slot for row in kept for slot in row), *extra)


def _against_prior(today: list[Slot], prior: list[Sheet]) -> Iterator[Step]:
    standard, extra = _by_view(prior)
    date = prior[0].prior_date
    yield Step(f"Prior of {date}", Layout.GRID, _grid(standard, extra, more_to_come=False))
    for now, then in zip(today, standard, strict=True):
        if isinstance(now, Sheet) and isinstance(then, Sheet):
            yield Step(f"{now.name} against {date}", Layout.PAIR, (then, now))


def _in_twos(prefix: str, layout: Layout, sheets: list[Sheet]) -> Iterator[Step]:
    for start in range(0, len(sheets), 2):
        two = tuple(sheets[start : start + 2])
        yield Step(prefix + " · ".join(sheet.name for sheet in two), layout, two)


def _numbered(steps: list[Step]) -> Iterator[Step]:
    seen: Counter[str] = Counter()
    for step in steps:
        seen[step.title] += 1
        yield step._replace(title=f"{step.title} ({seen[step.title]})") if seen[step.title] > 1 else step
