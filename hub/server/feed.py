"""What flows from the log to one spoke: new events in order, and answers to its questions about older ones."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from hub.cases import case_logs, event_log
from hub.cases.event_log import Urgency
from hub.tables import events
from shared.cases.events import Event
from shared.record import Record
from shared.runtime.database import Database
from shared.wire import digests
from shared.wire.protocol import CaseLog, Compare, Digests, Fetch

_FRAME_BYTES = 32_000  # before deflating; acknowledgements queue behind each frame
_EVENTS_AT_ONCE = 100
_SITES_EVENTS = (
    sa.select(events.c.record)
    .where(events.c.site_id == sa.bindparam("site"), events.c.seq > sa.bindparam("seq"))
    .order_by(events.c.seq)
    .limit(_EVENTS_AT_ONCE)
)


class Feed:
    """One connection's place in its site's log.

    An answer covers exactly the events that went before it, so the spoke can set it beside its own copy.
    """

    def __init__(self, database: Database, site_id: str) -> None:
        self._database, self._site_id = database, site_id
        self._seq = 0

    def start(self, last_event_id: str) -> tuple[str | None, int]:
        """Go on from the spoke's last event or, if the log lacks it, from now. Return that event and its digest."""
        theirs = sa.select(events.c.seq, events.c.id).where(events.c.site_id == self._site_id)
        with self._database.read() as connection:
            last = (
                connection.execute(theirs.where(events.c.id == last_event_id)).first()
                or connection.execute(theirs.order_by(events.c.seq.desc()).limit(1)).first()
            )
            self._seq, event_id = last or (0, None)
            return event_id, case_logs.site_digest(connection, self._site_id, self._seq)

    def latest(self) -> str | None:
        """Return the id of the last event that the spoke has yet to be sent."""
        unsent = (events.c.site_id == self._site_id, events.c.seq > self._seq, case_logs.FOR_SPOKES)
        with self._database.read() as connection:
            return connection.scalar(
                sa.select(events.c.id).where(*unsent).order_by(events.c.seq.desc()).limit(1)
            )

    def read(self, question: Compare | Fetch | None) -> tuple[list[Event], list[Record] | None]:
        """Return a frame's worth of new events and, unless more follow, the frames that answer the question."""
        with self._database.read() as connection:
            records = connection.scalars(_SITES_EVENTS, {"site": self._site_id, "seq": self._seq}).all()
            news = next(_in_frames(records))
            self._seq = news[-1].seq if news else self._seq
            if len(news) < len(records) or len(records) == _EVENTS_AT_ONCE:
                return news, None
            if isinstance(question, Fetch):
                return news, self._case_log(connection, question)
            return news, [self._digests(connection, question)] if question else []

    def _digests(self, connection: sa.Connection, question: Compare) -> Digests:
        if question.prefix is None:
            return Digests(digests=case_logs.most_urgent(connection, self._site_id, Urgency.OVER))
        found, of_cases = case_logs.branches(connection, self._site_id, question.prefix)
        return Digests(prefix=question.prefix, digests=found, of_cases=of_cases)

    def _case_log(self, connection: sa.Connection, question: Fetch) -> list[Record]:
        rows: Sequence[sa.Row] = ()
        if event_log.site_of(connection, question.case) == self._site_id:
            query = sa.select(events.c.id, events.c.record).where(events.c.case_id == question.case)
            rows = connection.execute(query.where(case_logs.FOR_SPOKES).order_by(events.c.seq)).all()
        agreed = digests.agreed_length([row.id for row in rows], question.checkpoints)
        frames = list(_in_frames([row.record for row in rows[agreed:]]))
        return [
            CaseLog(case=question.case, agreed=agreed, events=tuple(frame), more=number < len(frames))
            for number, frame in enumerate(frames, 1)
        ]


def _in_frames(records: Sequence[str]) -> Iterator[list[Event]]:
    """At least one, which may be empty."""
    frame: list[Event] = []
    size = 0
    for record in records:
        if size > _FRAME_BYTES:
            yield frame
            frame, size = [], 0
        frame.append(Event.model_validate_json(record))
        size += len(record)
    yield frame
