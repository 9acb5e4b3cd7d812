"""Saving what can still be read of a corrupt database, and making that consistent."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from shared.cases.events import Event
from shared.errors import TelemammoError
from shared.runtime.database import JSON_COLUMNS
from shared.wire.protocol import Part
from spoke.store import case_store, outbox
from spoke.tables import cases, events, metadata, parts

_MAX_MISSES = 200  # each leaps a little further: together, past some millions of rows
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)


def copy_readable_rows(damaged: Path, new: Path) -> None:
    """Give a new file the tables of a damaged one, of whatever version, and each row that can be read.

    If not even the tables can be read, the new file is left empty.
    """
    new.touch(mode=0o600)
    with closing(sqlite3.connect(damaged)) as source, closing(sqlite3.connect(new)) as target:
        try:
            schema = source.execute("SELECT type, name, sql FROM sqlite_master WHERE sql > ''").fetchall()
        except _UNREADABLE:
            return
        for _, _, statement in schema:
            target.execute(statement)
        for table in (name for kind, name, _ in schema if kind == "table"):
            columns = [row[1] for row in target.execute(f'PRAGMA table_info("{table}")')]
            insert = f'INSERT OR IGNORE INTO "{table}" VALUES ({", ".join("?" * len(columns))})'
            whole = (row for row in _rows(source, table) if _is_whole(dict(zip(columns, row, strict=True))))
            target.executemany(insert, whole)
        if schema and not target.execute("SELECT * FROM alembic_version").fetchone():
            target.execute("INSERT INTO alembic_version VALUES (?)", [_version(target)])
        target.commit()


def make_consistent(connection: sa.Connection) -> int:
    """Make each case anew from what is left of it. Return how many things that were never sent are lost."""
    lost = 0
    for row in connection.execute(parts.select().where(outbox.UNSENT | (parts.c.hub_number < 0))).all():
        part = Part.model_validate_json(row.record)
        if outbox.checked_body(connection, part) is None and not part.layer:
            connection.execute(parts.delete().where(parts.c.id == part.id))
            lost += 1
    outbox.drop_broken_pictures(connection)
    of_cases = [
        key.parent for table in metadata.sorted_tables for key in table.foreign_keys if key.references(cases)
    ]
    for case_id in connection.scalars(sa.union(*(sa.select(each) for each in (cases.c.id, *of_cases)))).all():
        records = sa.select(events.c.record).where(events.c.case_id == case_id).order_by(events.c.number)
        # A log with a gap that it cannot be read across is fetched whole.
        for log in (connection.scalars(records).all(), []):
            with suppress(TelemammoError, ValueError, LookupError), connection.begin_nested():
                case_store.replace_log(connection, case_id, list(map(Event.model_validate_json, log)))
                break
    for column in of_cases:
        connection.execute(column.table.delete().where(column.not_in(sa.select(cases.c.id))))
    return lost


def doubt_every_case(connection: sa.Connection) -> list[str]:
    """Have the next connection go over each case with the hub. Return those that the hub has never logged."""
    connection.execute(cases.update().where(cases.c.log_length > 0).values(log_digest=cases.c.log_digest + 1))
    return list(connection.scalars(sa.select(cases.c.id).where(cases.c.log_length == 0)))


def _rows(source: sqlite3.Connection, table: str) -> Iterator[list[Any]]:
    """Read on from beyond each page that cannot be read."""
    last, misses = 0, 0
    while misses < _MAX_MISSES:
        try:
            row = source.execute(
                f'SELECT rowid, * FROM "{table}" WHERE rowid > ? ORDER BY rowid LIMIT 1', [last]
            )
            if (found := row.fetchone()) is None:
                return
        except _UNREADABLE:
            last, misses = last + int(1.1 ** max(0, misses - 60)), misses + 1
            continue
        last, misses = max(found[0], last + 1), 0
        yield list(found[1:])


def _is_whole(row: dict[str, Any]) -> bool:
    try:
        for name in JSON_COLUMNS:
            json.loads(row.get(name) or "{}")
    except (ValueError, TypeError):
        return False
    return True


def _version(database: sqlite3.Connection) -> str:
    """For a file whose own note of its version is on a ruined page."""
    return (
        "0002"
        if any(row[1] == "log_digest" for row in database.execute("PRAGMA table_info(cases)"))
        else "0001"
    )
