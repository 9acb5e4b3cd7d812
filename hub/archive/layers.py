"""The rows that say which layers of a picture the hub has, and which of them are damaged.

A damaged layer keeps its row, so a good copy can be known by its hash wherever it comes from. The case's log
follows the rows: no screen counts a layer that cannot be read, and the clinic learns what to send again.
"""

from collections.abc import Sequence
from itertools import takewhile

import sqlalchemy as sa

from hub.cases import event_log
from hub.tables import events, parts
from shared.cases.events import LayerLost, LayerStored
from shared.imaging.pictures import Received

_THIS_PICTURE = (parts.c.case_id == sa.bindparam("case"), parts.c.picture_id == sa.bindparam("picture"))
_LAYERS = parts.select().where(*_THIS_PICTURE).order_by(parts.c.layer)


def of_picture(connection: sa.Connection, case_id: str, picture_id: str) -> Sequence[sa.Row]:
    """Return a picture's rows, first layer first."""
    return connection.execute(_LAYERS, {"case": case_id, "picture": picture_id}).all()


def intact(rows: Sequence[sa.Row]) -> list[sa.Row]:
    """Return the rows before the first damaged one."""
    return list(takewhile(lambda row: not row.damaged, rows))


def set_damaged(connection: sa.Connection, row: sa.Row, damaged: bool, *known: Received) -> None:
    """Record that a layer is damaged or good again, and log what that leaves of its picture.

    `known` is what the picture amounts to with this layer, where the log may not say.
    """
    this = (parts.c.site_id == row.site_id, parts.c.id == row.id, parts.c.damaged != damaged)
    if not connection.execute(parts.update().where(*this).values(damaged=damaged)).rowcount:
        return
    rows = of_picture(connection, row.case_id, row.picture_id)
    good = intact(rows)
    sizes = {(count, sum(each.size for each in good[:count])) for count in range(1, len(good) + 1)}
    reached = [each for each in (*logged(connection, row), *known) if (each.layers, each.size_bytes) in sizes]
    received = max(reached[::-1], key=lambda each: each.layers, default=Received())
    kind = LayerStored if len(good) == len(rows) else LayerLost
    fact = kind(picture=row.picture_id, received=received)
    event_log.append(connection, event_log.new_event(fact, case=row.case_id))


def logged(connection: sa.Connection, row: sa.Row) -> list[Received]:
    """Return each state that a layer's picture has been stored in, oldest first."""
    stored = event_log.read(connection, events.c.case_id == row.case_id, events.c.kind == "layer")
    facts = [event.fact for event in stored if isinstance(event.fact, LayerStored)]
    return [fact.received for fact in facts if fact.picture == row.picture_id]
