"""Reading a case again from its events."""

from collections.abc import Sequence

from shared.cases.case import Case
from shared.cases.events import Event


def replay(events: Sequence[Event]) -> Case:
    """Return the case that these events make. The first is the one that opened it."""
    case = Case.open(events[0])
    for event in events[1:]:
        case.apply(event)
    return case
