"""Which films get the room. The job in hand is large, and all else is small on a shelf beside it."""

from collections.abc import Sequence
from typing import NamedTuple

from shared.cases.case import Case
from shared.cases.findings import Finding
from shared.cases.follow_up import FollowUpItem
from shared.cases.lesions import Lesion
from spoke.station.model.answer import lesions_for
from spoke.station.model.slots import Slot, SlotRole


class BoardRow(NamedTuple):
    """Slots, beside the findings that they are to show."""

    slots: list[Slot]
    lesions: tuple[Lesion, ...] = ()
    items: tuple[FollowUpItem, ...] = ()
    """What was asked for these findings."""


class Board(NamedTuple):
    """An exam's slots as the window lays them out."""

    rows: list[BoardRow]
    shelf: list[Slot]
    is_order: bool
    """The rows hold what a radiologist asked for, and not the standard views."""

    def findings_on(self, slot: Slot) -> tuple[Finding, ...]:
        every = (finding for row in self.rows for lesion in row.lesions for finding in lesion.findings)
        return tuple(dict.fromkeys(each for each in every if slot.image and each.image == slot.image.id))


def arrange(slots: Sequence[Slot], case: Case | None) -> Board:
    """Return a row for each finding that something is asked about or, with no order, the standard views."""
    waiting = [slot for slot in slots if slot.role is SlotRole.ASKED]
    groups: dict[tuple[Lesion, ...], list[FollowUpItem]] = {}
    for item in case.open_items if case and slots else ():
        groups.setdefault(tuple(lesions_for(case, item)) if case else (), []).append(item)
    rows = []
    for lesions, items in sorted(groups.items(), key=lambda group: not group[0]):
        own = [slot for slot in waiting if slot.item in items]
        if own or lesions:
            rows.append(BoardRow(own, lesions, tuple(items)))
    is_order = bool(rows)
    if not is_order:
        rows = [BoardRow([slot for slot in slots if slot.role is SlotRole.STANDARD])]
    large = {slot.key for row in rows for slot in row.slots}
    # What needs the technologist comes first, so that it is always in sight.
    shelf = sorted(
        (slot for slot in slots if slot.key not in large), key=lambda slot: (not slot.question, not slot.held)
    )
    return Board(rows, shelf, is_order)
