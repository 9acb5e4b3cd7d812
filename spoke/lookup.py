"""Looking back through a clinic's cases."""

from datetime import date, datetime, time, timedelta
from typing import Any

import sqlalchemy as sa

from shared.cases.case import Case
from shared.cases.patients import search_words
from shared.runtime.database import Database
from spoke.store.case_store import id_word
from spoke.tables import cases

MAX_FOUND = 200


def find(database: Database, text: str) -> list[Case]:
    """Return the newest cases, in any state, with an id or a name whose words start as those typed do.

    Case, accents and the order of the words do not matter, and nor do an id's separators and leading zeros.
    """
    words = search_words(text[:200])
    if not words:
        return []
    by_words = sa.and_(*(cases.c.words.contains(f" {word}", autoescape=True) for word in words))
    by_id = cases.c.words.contains(id_word(text[:200]), autoescape=True)
    return _cases(database, by_words | by_id, cases.c.number.desc(), MAX_FOUND)


def cases_on(database: Database, day: date) -> list[Case]:
    """Return the cases that were opened on a day, by this computer's time zone, oldest first."""
    start, stop = (datetime.combine(day + timedelta(days), time.min).timestamp() for days in (0, 1))
    return _cases(database, (cases.c.opened_at >= start) & (cases.c.opened_at < stop), cases.c.opened_at)


def _cases(database: Database, condition: Any, order: Any, limit: int | None = None) -> list[Case]:
    numbers = sa.select(cases.c.number).where(condition).order_by(order).limit(limit)
    query = sa.select(cases.c.record).where(cases.c.number.in_(numbers.correlate(None))).order_by(order)
    with database.read() as connection:
        return list(map(Case.model_validate_json, connection.scalars(query)))
