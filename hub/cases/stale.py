"""Making again the rows of cases that a migration has marked as stale, since it cannot replay their events."""

import sqlalchemy as sa

from hub.cases import event_log, follow_up_rows
from hub.tables import events, notes
from shared.cases.replay import replay
from shared.runtime.database import Database

_MARK = "stale case "
_MARKS = sa.select(notes.c.name).where(notes.c.name.startswith(_MARK)).limit(200)


def refresh_stale_cases(database: Database) -> None:
    """Derive each marked case's follow-up items from its log. The rest stays as the rules of its day left it."""
    with database.read() as connection:
        is_due = connection.scalar(_MARKS) is not None
    while is_due:
        with database.write() as connection:
            marks = connection.scalars(_MARKS).all()
            for mark in marks:
                case = event_log.load(connection, mark.removeprefix(_MARK))
                case.follow_ups = replay(event_log.read(connection, events.c.case_id == case.id)).follow_ups
                event_log.save(connection, case)
                follow_up_rows.save_items(connection, case)
            connection.execute(notes.delete().where(notes.c.name.in_(marks)))
        is_due = bool(marks)
