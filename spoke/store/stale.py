"""Making again the records of cases that a migration has marked as stale, since it cannot replay their events."""

import sqlalchemy as sa

from shared.runtime.database import Database
from spoke.store import case_store
from spoke.tables import notes

_MARK = "stale case "
_MARKS = sa.select(notes.c.name).where(notes.c.name.startswith(_MARK))


def refresh_stale_cases(database: Database) -> None:
    """Derive each marked case's follow-up items from its events."""
    with database.read() as connection:
        if connection.scalar(_MARKS) is None:
            return
    with database.write() as connection:
        for mark in connection.scalars(_MARKS).all():
            case_store.derive_follow_ups(connection, mark.removeprefix(_MARK))
        connection.execute(notes.delete().where(notes.c.name.startswith(_MARK)))
