"""How many patients wait, for a workstation that is locked."""

import time

import sqlalchemy as sa

from hub.cases.event_log import Urgency
from hub.tables import cases, events
from shared.runtime.database import Database
from shared.wire.follow_up import WaitingCounts

# Quotes in what people type are escaped in a record, so these match nothing but the fields themselves.
_ARRIVALS = {
    "opened": '"presence":"waiting"',
    "presence": '"presence":"waiting"',
    "message": '"origin":"clinic"',
}


def waiting_counts(database: Database, overdue_minutes: float) -> WaitingCounts:
    """Count the patients who wait for an answer, and the messages that no reader has seen."""
    now = time.time()
    is_overdue = cases.c.opened_at < now - 60 * overdue_minutes
    waits = sa.select(sa.func.count(), sa.func.min(cases.c.opened_at), sa.func.count().filter(is_overdue))
    unread = sa.select(sa.func.sum(cases.c.unread)).where(cases.c.unread > 0)
    with database.read() as connection:
        waiting, first, overdue = connection.execute(waits.where(cases.c.urgency == Urgency.WAITING)).one()
        return WaitingCounts(
            waiting=waiting,
            longest_wait_s=round(now - (first or now)),
            overdue=overdue,
            unread=connection.scalar(unread) or 0,
            arrivals=_latest_arrival(connection),
        )


def _latest_arrival(connection: sa.Connection) -> int:
    """Each search stops at what the one before it found, or a rare kind would be read back to the log's start."""
    latest = 0
    for kind, mark in _ARRIVALS.items():
        query = sa.select(events.c.seq).where(
            events.c.kind == kind, events.c.seq > latest, events.c.record.contains(mark)
        )
        latest = connection.scalar(query.order_by(events.c.seq.desc()).limit(1)) or latest
    return latest
