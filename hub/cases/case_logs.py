"""A digest of each case's log, by which the hub and a spoke find where they differ."""

from collections import Counter

import sqlalchemy as sa

from hub.tables import case_logs, cases, events
from shared.cases import losses
from shared.cases.case import Case
from shared.cases.events import Event
from shared.wire import digests
from shared.wire.protocol import CASES_IN_A_LEAF, MAX_OPEN_CASES

FOR_SPOKES = events.c.case_id.is_not(None) & (events.c.kind != "accessed")
"""The events that a site keeps a copy of, and that digests cover."""

_THIS = case_logs.c.case_id == sa.bindparam("key")
_READ = sa.select(case_logs.c.length, case_logs.c.digest).where(_THIS)
_WRITE = case_logs.update().where(_THIS)


def record(connection: sa.Connection, case: Case, event: Event) -> None:
    """Add an event, which `case` has taken in, to the case's digest."""
    if event.fact.kind == "accessed":
        return
    before = connection.execute(_READ, {"key": case.id}).first()
    length, digest = before or (0, 0)
    row = {
        "length": length + 1,
        "digest": digests.extended(digest, length, [event.id]),
        "has_losses": bool(losses.losses(case)),
    }
    if before:
        connection.execute(_WRITE, {"key": case.id} | row)
    else:
        connection.execute(case_logs.insert(), {"case_id": case.id, "site_id": case.site} | row)


def site_digest(connection: sa.Connection, site_id: str, as_of_seq: int) -> int:
    """Return the digest that a site's cases had once event `as_of_seq` was logged."""
    theirs = case_logs.c.site_id == site_id
    total = int(connection.scalar(sa.select(sa.func.sum(case_logs.c.digest)).where(theirs)) or 0)
    later = (
        sa.select(events.c.id, events.c.case_id, case_logs.c.length)
        .join(case_logs, case_logs.c.case_id == events.c.case_id)
        .where(events.c.site_id == site_id, events.c.seq > as_of_seq, FOR_SPOKES)
    )
    taken_back: Counter[str] = Counter()
    for event_id, case_id, length in connection.execute(later.order_by(events.c.seq.desc())):
        taken_back[case_id] += 1
        total -= digests.term(length - taken_back[case_id], event_id)
    return total % digests.MODULUS


def branches(connection: sa.Connection, site_id: str, prefix: str) -> tuple[dict[str, int], bool]:
    """Return the digests of a site's cases whose ids start with `prefix`, and whether they are one to a case.

    Where there are many, they are added up by the id's next digit.
    """
    ids = case_logs.c.case_id
    theirs = (case_logs.c.site_id == site_id, ids.between(prefix.ljust(16, "0"), prefix.ljust(16, "f")))
    few = connection.execute(
        sa.select(ids, case_logs.c.digest).where(*theirs).limit(CASES_IN_A_LEAF + 1)
    ).all()
    if len(few) <= CASES_IN_A_LEAF:
        return dict(few), True
    branch = sa.func.substr(ids, 1, len(prefix) + 1).label("branch")
    sums = sa.select(branch, sa.func.sum(case_logs.c.digest)).where(*theirs).group_by("branch")
    return {name: int(total) % digests.MODULUS for name, total in connection.execute(sums)}, False


def most_urgent(connection: sa.Connection, site_id: str, below_urgency: int) -> dict[str, int]:
    """Return the digests of a site's cases that are not over, in the order that a new computer wants them."""
    query = sa.select(case_logs.c.case_id, case_logs.c.digest).join(cases, cases.c.id == case_logs.c.case_id)
    query = query.where(cases.c.site_id == site_id, cases.c.urgency < below_urgency)
    order = (cases.c.urgency, cases.c.opened_at.desc())
    return dict(connection.execute(query.order_by(*order).limit(MAX_OPEN_CASES)).all())


def with_losses(connection: sa.Connection) -> list[str]:
    """Return the ids of the cases that lack a picture, newest first."""
    query = sa.select(cases.c.id).join(case_logs).where(case_logs.c.has_losses == sa.true())
    return list(connection.scalars(query.order_by(cases.c.opened_at.desc())))
