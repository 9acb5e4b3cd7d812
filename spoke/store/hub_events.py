"""What the spoke does by itself about the hub's events and answers."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import sqlalchemy as sa

from shared.cases import events
from shared.cases.events import Event, Origin
from shared.errors import trace_safely
from shared.imaging.pictures import Purpose
from shared.runtime.database import STORAGE_ERRORS, DamagedDatabaseError
from shared.wire.protocol import Cause, Part, Refused, Stored
from spoke.store import case_store, outbox, recovery
from spoke.store.originals import OriginalState, OriginalStore
from spoke.store.outbox import Priority
from spoke.tables import films

_RECEIPTS_AT_ONCE = 10_000
_ONCE_THE_HUB_HAS_IT = {
    OriginalState.HELD: OriginalState.CONFIRMED,
    OriginalState.QUEUED: OriginalState.CONFIRMED,
    OriginalState.ABSENT: OriginalState.FREED,
}

logger = logging.getLogger(__name__)


def take_events(connection: sa.Connection, store: OriginalStore, news: Sequence[Event]) -> list[str]:
    """Add events that follow on from the clinic's copy of the log. Return the cases that they did not fit."""
    by_case: dict[str, list[Event]] = {}
    for event in news:
        by_case.setdefault(str(event.case), []).append(event)
    return [
        case_id
        for case_id, its_events in by_case.items()
        if not _attempt(connection, case_id, partial(_take, connection, store, case_id, its_events))
    ]


def with_strange_films(connection: sa.Connection, news: Sequence[Event]) -> list[str]:
    """Return the cases to which these events add a film of this site's that this computer has no record of."""
    added = {
        event.fact.image.id: str(event.case)
        for event in news
        if event.origin is Origin.CLINIC and isinstance(event.fact, events.ImageAdded)
    }
    known = set(connection.scalars(sa.select(films.c.image_id).where(films.c.image_id.in_(added))))
    return [case_id for image_id, case_id in added.items() if image_id not in known]


def take_log(
    connection: sa.Connection,
    store: OriginalStore,
    case_id: str,
    agreed: int,
    rest: Sequence[Event],
    now: float,
) -> None:
    """Make the hub's log of a case the clinic's, and queue all that the hub lacks of it.

    The two logs agree in their first `agreed` events. `now` is by the hub's clock.
    """

    def adopt() -> None:
        fresh = case_store.adopt_log(connection, case_id, agreed, rest, now)
        if history := case_store.history(connection, case_id):
            _acknowledge(connection, case_id, history, history)
            for event in fresh:
                _reorder(connection, case_id, event)
            recovery.review(connection, store, case_id)

    _attempt(connection, case_id, adopt)


def take_answer(connection: sa.Connection, part: Part, answer: Stored | Refused) -> None:
    """Record the hub's word on a part."""
    layer = part.layer
    if isinstance(answer, Stored):
        # A hub that is restored before it has sent a layer's event may have lost the layer.
        is_logged = (
            not layer or case_store.load(connection, part.case).held(layer.picture).layers > layer.index
        )
        outbox.confirm(connection, part, answer, is_logged)
    elif layer and answer.cause is Cause.OTHER_STREAM:
        outbox.requeue_layers(connection, layer.picture, 0)
    elif layer and answer.cause is Cause.SUPERSEDED:
        outbox.drop_layers(connection, layer.picture)
    else:
        outbox.refuse(connection, part, answer.reason, for_good=answer.cause is not Cause.PASSING)


def _attempt(connection: sa.Connection, case_id: str, change: Callable[[], object]) -> bool:
    """One case that cannot be taken in must not stop every other. The next comparison tries it again."""
    try:
        with connection.begin_nested():
            change()
    except (*STORAGE_ERRORS, DamagedDatabaseError, MemoryError):
        raise
    except Exception as error:
        logger.error("Case %s could not be brought up to date. %s", case_id, trace_safely(error))
        return False
    return True


def _take(connection: sa.Connection, store: OriginalStore, case_id: str, news: list[Event]) -> None:
    was_damaged = case_store.has_damage(connection, case_id)
    fresh = case_store.apply_hub_events(connection, case_id, news)
    _acknowledge(connection, case_id, fresh, ())
    for event in fresh:
        _reorder(connection, case_id, event)
    if was_damaged or any(_changes_what_is_owed(event) for event in fresh):
        recovery.review(connection, store, case_id)


def _changes_what_is_owed(event: Event) -> bool:
    is_request = isinstance(event.fact, events.RegionAdded) and event.origin is Origin.READER
    return is_request or isinstance(event.fact, events.LayerLost)


def _acknowledge(
    connection: sa.Connection, case_id: str, arrived: Sequence[Event], history: Sequence[Event]
) -> None:
    """Tell the readers that their words have reached the clinic, unless `history` says so already."""
    receipts = (each.fact for each in history if each.origin is Origin.CLINIC)
    known = {event_id for each in receipts if isinstance(each, events.Receipt) for event_id in each.events}
    signed = (
        each for each in arrived if each.origin is Origin.READER and isinstance(each.fact, events.SIGNED)
    )
    if owed := [each.id for each in signed if each.id not in known][-_RECEIPTS_AT_ONCE:]:
        case_store.queue_events(connection, case_id, [events.Receipt(events=tuple(owed))], urgent=True)


def _reorder(connection: sa.Connection, case_id: str, event: Event) -> None:
    match fact := event.fact:
        case events.PriorOpened():
            outbox.bring_forward(connection, [fact.image], Priority.PRIOR, to=Priority.DETAIL)
        case events.LayerStored() if fact.received.lossless:
            region = case_store.load(connection, case_id).regions.get(fact.picture)
            if region and region.purpose is Purpose.ORIGINAL:
                for before, after in _ONCE_THE_HUB_HAS_IT.items():
                    this = (films.c.image_id == region.image, films.c.original == before)
                    connection.execute(films.update().where(*this), {"original": after})
                # If it went on a bundle, offering its parts is enough to have them confirmed.
                outbox.bring_forward(
                    connection, [region.id], Priority.ORIGINAL, to=Priority.REQUESTED_ORIGINAL
                )
