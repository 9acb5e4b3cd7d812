"""Digests of the clinic's copy of the hub's log, to set beside the hub's own."""

import sqlalchemy as sa

from shared.wire import digests
from spoke.store import outbox
from spoke.tables import cases, events, parts


def digest(connection: sa.Connection, site_id: str, prefix: str = "") -> int:
    """Return the digest of the site's cases whose ids start with `prefix`."""
    total = connection.scalar(sa.select(sa.func.sum(cases.c.log_digest)).where(_under(site_id, prefix)))
    return (total or 0) % digests.MODULUS


def branches(connection: sa.Connection, site_id: str, prefix: str, length: int) -> dict[str, int]:
    """Return the digests of the cases under `prefix`, added up by the first `length` digits of their ids."""
    branch = sa.func.substr(cases.c.id, 1, length).label("branch")
    query = sa.select(branch, sa.func.sum(cases.c.log_digest)).where(_under(site_id, prefix))
    rows = connection.execute(query.where(cases.c.log_length > 0).group_by("branch"))
    return {name: total % digests.MODULUS for name, total in rows}


def checkpoints(connection: sa.Connection, case_id: str) -> dict[int, int]:
    """Return the digests by which the hub can tell how much of a case's log the clinic has right."""
    query = sa.select(events.c.id).where(events.c.case_id == case_id).order_by(events.c.number)
    return digests.checkpoints(connection.scalars(query).all())


def half_sent(connection: sa.Connection, site_id: str) -> list[str]:
    """Return the cases that have parts to send, and of which the hub has logged something."""
    sending = sa.select(parts.c.case_id).where(outbox.UNSENT)
    query = sa.select(cases.c.id).where(cases.c.id.in_(sending), cases.c.site == site_id)
    return list(connection.scalars(query.where(cases.c.log_length > 0).order_by(cases.c.number)))


def has_begun(connection: sa.Connection, case_id: str) -> bool:
    """Return whether the hub has logged something of a case, as far as the clinic knows."""
    return bool(connection.scalar(sa.select(cases.c.log_length).where(cases.c.id == case_id)))


def _under(site_id: str, prefix: str) -> sa.ColumnElement[bool]:
    return (cases.c.site == site_id) & cases.c.id.between(prefix.ljust(16, "0"), prefix.ljust(16, "f"))
