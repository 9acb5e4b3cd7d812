"""Lossless originals: when they follow, what is still owed, and when the disk may be freed."""

import math
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from shared.cases import events
from shared.cases.states import State
from shared.imaging.pictures import Region
from shared.wire.protocol import OriginalsPolicy
from spoke.clinic import Clinic
from spoke.store import case_store, jobs, outbox, recovery
from spoke.store.originals import OriginalLostError, OriginalState
from spoke.store.outbox import Priority
from spoke.store.state import LinkStatus
from spoke.tables import cases, films, parts

FAST_LINE_BPS = 1_000_000
LOW_DISK_BYTES = 2_000_000_000  # twenty exams
_DAY_S = 86_400
_USAGE_DAYS = 30
_LOW_DISK_DAYS = 14
_OF_THIS_SITE = ~sa.exists().where(cases.c.id == films.c.case_id, outbox.IS_ELSEWHERE)
_HELD = films.select().where(films.c.original == OriginalState.HELD, _OF_THIS_SITE)


@dataclass(frozen=True)
class Backlog:
    """The originals that exist only on this computer, and the room that is left for more."""

    images: int
    size_bytes: int
    """On this disk."""
    disk_free_bytes: int
    days_left: float | None
    """Until the disk is full, if no original leaves and images come as they have lately."""
    oldest_days: int = 0

    @property
    def is_disk_low(self) -> bool:
        return self.disk_free_bytes < LOW_DISK_BYTES or (self.days_left or _LOW_DISK_DAYS) < _LOW_DISK_DAYS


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
    held = _HELD.order_by(films.c.added_at)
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
    recovery.queue_cut(connection, case.id, region)
    return True


def feed_idle_line(clinic: Clinic) -> bool:
    """One original at a time, so that the outbox never holds more than the line can take."""
    line = clinic.line()
    if not (line.connected and are_due(line, datetime.now())):
        return False
    with clinic.database.read() as connection:
        if _is_busy(connection, Priority.ORIGINAL) or not connection.execute(_HELD.limit(1)).first():
            return False
    with clinic.database.write() as connection:
        return queue_next(connection)


def pack_next(clinic: Clinic, added_after: float = -math.inf) -> bool:
    """Compress one original that lies as plain pixels, unless a patient is waiting for the work or the line."""
    plain = films.select().where(films.c.packed == sa.false(), films.c.added_at > added_after)
    is_sending = clinic.line().connected
    with clinic.database.read() as connection:
        # At random, so that one that cannot be read holds back no other.
        film = connection.execute(plain.order_by(sa.func.random()).limit(1)).first()
        if film is None or _is_busy(connection, Priority.PRIOR if is_sending else None):
            return False
        image = case_store.load(connection, film.case_id).images.get(film.image_id)
    try:
        if image:
            clinic.store.pack(image)
    except OriginalLostError:
        with clinic.database.write() as connection:
            recovery.lose_original(connection, clinic.store, film.pixels_sha256)
    with clinic.database.write() as connection:
        size = clinic.store.size_bytes(film.pixels_sha256)
        connection.execute(
            films.update().where(films.c.image_id == film.image_id), {"packed": True, "size": size}
        )
        clinic.store.discard(connection, film.pixels_sha256, None)  # if it was freed meanwhile
    return True


def pack_todays(clinic: Clinic) -> None:
    """Compress the last day's originals, for a command that ends before the service would get to them."""
    with suppress(OSError, MemoryError):  # they stay as they are until the next time
        while pack_next(clinic, time.time() - _DAY_S):
            pass


def find_absent(clinic: Clinic) -> None:
    """Take up originals that have come back: a share is mounted again, or an old computer's folder copied in."""
    query = sa.select(films.c.case_id, films.c.pixels_sha256).where(films.c.original == OriginalState.ABSENT)
    with clinic.database.read() as connection:
        absent = connection.execute(query).all()
    for case_id in {case_id for case_id, digest in absent if clinic.store.has(digest)}:
        with clinic.database.write() as connection:
            connection.execute(films.update().where(films.c.case_id == case_id), {"packed": False})
            recovery.review(connection, clinic.store, case_id, retry_cad=True)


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
    """Return what is owed, and how long the disk will last."""
    totals = sa.select(
        sa.func.count(), sa.func.coalesce(sa.func.sum(films.c.size), 0), sa.func.min(films.c.added_at)
    )
    with clinic.database.read() as connection:
        count, size, oldest = connection.execute(
            totals.where(films.c.original.in_([OriginalState.HELD, OriginalState.QUEUED]))
        ).one()
        _, lately, since = connection.execute(
            totals.where(films.c.added_at > time.time() - _USAGE_DAYS * _DAY_S)
        ).one()
    free = shutil.disk_usage(clinic.folder).free
    days_left = free / lately * max(1, (time.time() - since) / _DAY_S) if lately else None
    return Backlog(count, size, free, days_left, int(max(0, time.time() - oldest) // _DAY_S) if count else 0)


def _is_busy(connection: sa.Connection, last_priority: Priority | None) -> bool:
    """Whether there are jobs, or parts up to this priority. What keeps failing holds back nothing."""
    if jobs.any_in_good_order(connection):
        return True
    if last_priority is None:
        return False
    put_off = sa.select(parts.c.case_id).where(outbox.UNSENT, parts.c.refusal.is_not(None))
    waiting = (outbox.UNSENT, parts.c.tier <= last_priority, parts.c.case_id.not_in(put_off))
    return bool(connection.scalar(sa.select(sa.exists().where(*waiting))))
