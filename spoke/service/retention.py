"""Lossless originals: when they follow, what is still owed, and when the disk may be freed."""

import shutil
import time
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from shared.cases import events
from shared.cases.states import State
from shared.imaging.pictures import Region
from shared.wire.protocol import OriginalsPolicy
from spoke.clinic import Clinic
from spoke.store import case_store, jobs, outbox
from spoke.store.hub_events import queue_cut
from spoke.store.jobs import Task
from spoke.store.originals import OriginalState
from spoke.store.outbox import Priority
from spoke.store.state import LinkStatus
from spoke.tables import films

FAST_LINE_BPS = 1_000_000
LOW_DISK_BYTES = 2_000_000_000  # twenty exams
_DAY_S = 86_400
_USAGE_DAYS = 30


@dataclass(frozen=True)
class Backlog:
    images: int
    size_bytes: int
    """On this disk. They take about a third of that on the line."""
    disk_free_bytes: int
    days_left: float | None
    """Until the disk is full, if no original leaves and images come as they have lately."""


def are_due(line: LinkStatus, now: datetime) -> bool:
    """Whether the site's policy lets originals use an idle line now."""
    policy = line.hub.policy
    start, stop = policy.originals_hours
    return {
        OriginalsPolicy.AUTOMATIC: line.rate_bps > FAST_LINE_BPS,
        OriginalsPolicy.IDLE: True,
        OriginalsPolicy.HOURS: (now.hour - start) % 24 < ((stop - start) % 24 or 24),
        OriginalsPolicy.REQUEST: False,
    }[policy.originals]


def queue_next(connection: sa.Connection, case_id: str | None = None) -> bool:
    """Start on the oldest original, of this case or any, that is still only here. False when there is none."""
    held = films.select().where(films.c.original == OriginalState.HELD).order_by(films.c.added_at)
    film = connection.execute(held.where(films.c.case_id == case_id) if case_id else held).first()
    if film is None:
        return False
    case = case_store.load(connection, film.case_id)
    if case.state is State.WITHDRAWN or film.image_id in case.withdrawn:
        connection.execute(
            films.update().where(films.c.image_id == film.image_id), {"original": OriginalState.WITHDRAWN}
        )
        return True
    region = Region.original_of(case.images[film.image_id])
    case_store.queue_events(
        connection, case.id, [events.RegionAdded(region=region)], tier=Priority.ORIGINAL, picture_id=region.id
    )
    queue_cut(connection, case.id, region)
    return True


def feed_idle_line(clinic: Clinic) -> bool:
    """One original at a time, so that the outbox never holds more than the line can take."""
    line = clinic.line()
    if not (line.connected and are_due(line, datetime.now())):
        return False
    with clinic.database.read() as connection:
        busy = jobs.first(connection, list(Task), ()) or outbox.most_urgent(connection, (), Priority.ORIGINAL)
        if (
            busy
            or not connection.execute(films.select().where(films.c.original == OriginalState.HELD)).first()
        ):
            return False
    with clinic.database.write() as connection:
        return queue_next(connection)


def free_disk(clinic: Clinic) -> None:
    """Delete originals that the hub has confirmed, once they are old or the disk is low."""
    is_low = shutil.disk_usage(clinic.folder).free < LOW_DISK_BYTES
    before = time.time() - (0 if is_low else clinic.settings.keep_originals_days * _DAY_S)
    with clinic.database.read() as connection:
        spare = connection.execute(
            films.select().where(films.c.original == OriginalState.CONFIRMED, films.c.added_at < before)
        ).all()
    for film in spare:
        with clinic.database.write() as connection:
            regions = case_store.load(connection, film.case_id).regions_of(film.image_id)
            pictures = [film.image_id, *(region.id for region in regions)]
            if not jobs.pending(connection, film.case_id) and outbox.forget(connection, pictures):
                connection.execute(
                    films.update().where(films.c.image_id == film.image_id), {"original": OriginalState.FREED}
                )
                clinic.store.discard(connection, film.pixels_sha256, film.header_sha256)


def backlog(clinic: Clinic) -> Backlog:
    totals = sa.select(
        sa.func.count(), sa.func.coalesce(sa.func.sum(films.c.size), 0), sa.func.min(films.c.added_at)
    )
    with clinic.database.read() as connection:
        count, size, _ = connection.execute(
            totals.where(films.c.original.in_([OriginalState.HELD, OriginalState.QUEUED]))
        ).one()
        _, lately, since = connection.execute(
            totals.where(films.c.added_at > time.time() - _USAGE_DAYS * _DAY_S)
        ).one()
    free = shutil.disk_usage(clinic.folder).free
    return Backlog(
        count, size, free, free / lately * max(1, (time.time() - since) / _DAY_S) if lately else None
    )
