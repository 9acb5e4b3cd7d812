"""Which part has the line now: the most urgent, except that new cases may not starve an older one."""

from collections.abc import Collection

import sqlalchemy as sa

from spoke.store import outbox
from spoke.store.outbox import Priority, QueuedPart

# Long enough for one new case to reach preview on a modem. After that, the oldest has a quarter of the line.
_PATIENCE_S = 45.0
_TURN_S = 15.0


class Schedule:
    """Chooses the next part to send."""

    def __init__(self) -> None:
        self._passed_over: tuple[str, float] | None = None

    def next(
        self, connection: sa.Connection, skip: Collection[str], last_priority: Priority, now: float
    ) -> QueuedPart | None:
        urgent = outbox.most_urgent(connection, skip, last_priority)
        if urgent is None or urgent.tier <= Priority.REQUEST:
            return urgent
        # No turn is given to layers that release does not wait for, while there are any that it does.
        last = Priority.READABLE if urgent.tier <= Priority.READABLE else Priority.COMPLETE
        oldest = outbox.of_oldest_case(connection, skip, urgent.can_wait, last)
        if oldest is None or oldest == urgent:
            self._passed_over = None
            return urgent
        if self._passed_over is None or self._passed_over[0] != oldest.part.case:
            self._passed_over = oldest.part.case, now
        return oldest if (now - self._passed_over[1]) % (_PATIENCE_S + _TURN_S) >= _PATIENCE_S else urgent
