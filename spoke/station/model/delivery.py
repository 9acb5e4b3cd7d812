"""What of a case the hub has not confirmed yet."""

from typing import NamedTuple

import sqlalchemy as sa

from spoke.store import case_store
from spoke.store.state import LinkStatus
from spoke.tables import parts


class Outstanding(NamedTuple):
    """What a case has in the outbox, originals aside."""

    kinds: frozenset[str] = frozenset()
    """Of the events that the hub's log does not have."""
    bytes_under_way: int = 0
    """Sent, of parts that are not confirmed."""


def outstanding(connection: sa.Connection, case_id: str, line: LinkStatus) -> Outstanding:
    moving = sa.select(parts.c.id).where(parts.c.case_id == case_id, parts.c.id.in_(line.sent))
    kinds = frozenset(event.fact.kind for event in case_store.pending(connection, case_id))
    return Outstanding(kinds, sum(line.sent[part] for part in connection.scalars(moving)))
