"""What the spoke does by itself about the hub's events."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from shared.cases import events
from shared.cases.events import Event, Origin
from shared.imaging.pictures import Purpose, Region
from spoke.store import case_store, jobs, outbox
from spoke.store.jobs import Task
from spoke.store.originals import OriginalState
from spoke.store.outbox import Priority
from spoke.tables import films

_QUICK_CUT_PIXELS = (
    2_000_000  # a larger region takes seconds to compress, and waits its turn with the originals
)


def take_events(connection: sa.Connection, news: Sequence[Event]) -> None:
    delivered = defaultdict(list)
    for event in case_store.apply_hub_events(connection, news):
        case_id = str(event.case)
        if event.origin is Origin.READER and isinstance(event.fact, events.SIGNED):
            delivered[case_id].append(event)
        match fact := event.fact:
            case events.RegionAdded() if event.origin is Origin.READER:
                queue_cut(connection, case_id, fact.region)
                hurry_if_requested(connection, case_id, fact.region.image)
            case events.PriorOpened():
                outbox.bring_forward(connection, [fact.image], Priority.PRIOR, to=Priority.CONTEXT)
            case events.LayerStored() if fact.received.lossless:
                region = case_store.load(connection, case_id).regions.get(fact.picture)
                if region and region.purpose is Purpose.ORIGINAL:
                    _advance(connection, region.image, OriginalState.QUEUED, OriginalState.CONFIRMED)
                    # If it went on a bundle, offering its parts is enough to have them confirmed.
                    outbox.bring_forward(
                        connection, [region.id], Priority.ORIGINAL, to=Priority.REQUESTED_ORIGINAL
                    )
    for case_id, its_events in delivered.items():
        receipt = events.Receipt(events=tuple(event.id for event in its_events))
        case_store.queue_events(connection, case_id, [receipt], urgent=True, returned=its_events)


def queue_cut(connection: sa.Connection, case_id: str, region: Region) -> None:
    state = connection.scalar(sa.select(films.c.original).where(films.c.image_id == region.image))
    is_original = region.purpose is Purpose.ORIGINAL
    # Otherwise the hub has the original or soon will, or the film is withdrawn or on another computer.
    if state == OriginalState.HELD or (state == OriginalState.QUEUED and not is_original):
        is_quick = region.box.width * region.box.height <= _QUICK_CUT_PIXELS and not is_original
        jobs.add(connection, Task.CUT if is_quick else Task.CUT_WHOLE, case_id, region.id)
        if is_original:
            _advance(connection, region.image, OriginalState.HELD, OriginalState.QUEUED)


def hurry_if_requested(connection: sa.Connection, case_id: str, image_id: str) -> None:
    """An original that a reader has asked for goes whatever the site's policy says."""
    added = [
        (event.origin, event.fact.region)
        for event in case_store.history(connection, case_id)
        if isinstance(event.fact, events.RegionAdded)
    ]
    originals = {
        region.id: origin
        for origin, region in added
        if region.image == image_id and region.purpose is Purpose.ORIGINAL
    }
    if Origin.READER in originals.values():
        outbox.bring_forward(connection, originals, Priority.ORIGINAL, to=Priority.REQUESTED_ORIGINAL)


def _advance(connection: sa.Connection, image_id: str, before: OriginalState, after: OriginalState) -> None:
    connection.execute(
        films.update().where(films.c.image_id == image_id, films.c.original == before), {"original": after}
    )
