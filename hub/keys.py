"""Secrets that a hub makes once. They live in its database, so every hub on it and every backup has the same."""

from collections.abc import Callable

import sqlalchemy as sa

from hub.tables import notes
from shared.runtime.database import Database


def kept(database: Database, name: str, make: Callable[[], str]) -> bytes:
    """Return the secret of this name, which is made on first use and kept in the database."""
    query = sa.select(notes.c.value).where(notes.c.name == name)
    with database.read() as connection:
        value = connection.scalar(query)
    if value is None:
        with database.write() as connection:
            if (value := connection.scalar(query)) is None:
                value = make()
                connection.execute(notes.insert(), {"name": name, "value": value})
    return value.encode()
