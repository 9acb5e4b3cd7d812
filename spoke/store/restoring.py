"""Batches that give a hub back the events that it has lost, from the clinic's copy of them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from shared.cases import events
from shared.cases.events import Event, Origin
from shared.wire.protocol import Batch, event_id

_FACTS_AT_ONCE = 400


def batches(lost: Sequence[Event]) -> Iterator[tuple[Batch, Event]]:
    """Yield batches in the log's order, each with its first event, which tells when it happened.

    Facts keep their events' ids, so a hub that has one already passes it over. What a reader said goes back
    under the hub's own seal. The rest is the hub's own business, such as claims, and does not return.
    """
    returned: list[Event] = []
    # The facts of one part share their actor and delay.
    for _, group in groupby(filter(_can_return, lost), lambda each: (each.seal, each.actor, each.delay_s)):
        run = list(group)
        if run[0].seal:
            returned += run
        else:
            for start in range(0, len(run), _FACTS_AT_ONCE):
                yield _batch(run[start : start + _FACTS_AT_ONCE], returned), run[start]
                returned = []
        if len(returned) >= _FACTS_AT_ONCE:
            yield _receipt(returned), returned[0]
            returned = []
    if returned:
        yield _receipt(returned), returned[0]


def _can_return(event: Event) -> bool:
    # A case that a device at the hub opened comes back empty, so that its patient is not forgotten.
    return bool(event.seal) or event.origin is Origin.CLINIC or isinstance(event.fact, events.Opened)


def _batch(told: Sequence[Event], returned: Sequence[Event]) -> Batch:
    facts, ids = [event.fact for event in told], [event.id for event in told]
    return Batch.model_validate({"actor": told[0].actor, "facts": facts, "ids": ids, "returned": returned})


def _receipt(returned: Sequence[Event]) -> Batch:
    """A batch needs a fact, whose event tells the clinic that the hub has taken it."""
    receipt = events.Receipt(events=tuple(event.id for event in returned))
    return Batch(facts=(receipt,), ids=(event_id(returned[-1].id, 0),), returned=tuple(returned))
