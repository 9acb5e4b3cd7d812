"""What the spoke does by itself about the hub's events."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from shared import facts
from shared.facts import Event, Origin
from shared.pictures import Purpose, Region
from spoke import casebook, jobs, outbox
from spoke.films import Original
from spoke.jobs import Task
from spoke.tables import films

_QUICK_CUT_PIXELS = (
    2_000_000  # a larger region takes seconds to compress, and waits its turn with the originals
)


def take_events(connection: sa.Connection, news: Sequence[Event]) -> None:
    delivered = defaultdict(list)
    for event in casebook.record(connection, news):
        case_id = str(event.case)
        match fact := event.fact:
            case facts.Message() | facts.Decision() if event.origin is Origin.READER:
                delivered[case_id].append(event.id)
            case facts.RegionAdded() if event.origin is Origin.READER:
                queue_cut(connection, case_id, fact.region)
            case facts.PriorOpened():
                outbox.bring_forward(connection, fact.image)
            case facts.LayerStored() if fact.received.lossless:
                region = casebook.load(connection, case_id).regions.get(fact.picture)
                if region and region.purpose is Purpose.ORIGINAL:
                    _advance(connection, region.image, Original.QUEUED, Original.CONFIRMED)
    for case_id, event_ids in delivered.items():
        casebook.tell(connection, case_id, [facts.Receipt(events=tuple(event_ids))], urgent=True)


def queue_cut(connection: sa.Connection, case_id: str, region: Region) -> None:
    state = connection.scalar(sa.select(films.c.original).where(films.c.image_id == region.image))
    if state in (None, Original.FREED):  # the hub has the original, or another computer does
        return
    is_quick = (
        region.box.width * region.box.height <= _QUICK_CUT_PIXELS and region.purpose is not Purpose.ORIGINAL
    )
    jobs.add(connection, Task.CUT if is_quick else Task.CUT_WHOLE, case_id, region.id)
    if region.purpose is Purpose.ORIGINAL:
        _advance(connection, region.image, Original.HELD, Original.QUEUED)


def _advance(connection: sa.Connection, image_id: str, before: Original, after: Original) -> None:
    connection.execute(
        films.update().where(films.c.image_id == image_id, films.c.original == before), {"original": after}
    )
