"""Lists of cases with their cycle times, for an admin."""

import re
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from hub.cases.cycle_stats import Selection
from hub.tables import cases, cycles
from shared.cases.case import Summary
from shared.runtime.database import Database

_ROWS_AT_ONCE = 5000

TimedCase = tuple[Summary, sa.Row]
"""A case, and its row of cycle times."""


class CaseListing:
    """Finds cases by period, slowness or id."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def newest(self, selection: Selection, limit: int, complete_only: bool = False) -> list[TimedCase]:
        complete = [cycles.c.complete_s.is_not(None)] if complete_only else []
        return self._find([*selection.conditions(), *complete], cycles.c.opened_at, limit)

    def slowest(self, selection: Selection, limit: int) -> list[TimedCase]:
        """By the time to a decision or, where there is none yet, the time so far."""
        slowness = sa.func.coalesce(cycles.c.decision_s, time.time() - cycles.c.opened_at)
        return self._find(selection.conditions(), slowness, limit)

    def by_ids(self, case_ids: Collection[str]) -> list[TimedCase]:
        """Newest first."""
        return self._find([cycles.c.case_id.in_(case_ids)], cycles.c.opened_at, None)

    def ids_like(self, text: str, limit: int) -> list[str]:
        """Return the ids that start as `text` does, if it is one as the dashboard prints it, or a link to one."""
        if not (found := re.fullmatch(r"(?:.*/cases/|(?:case\s*)?#?)([0-9a-f]{6,16})", text.strip().lower())):
            return []
        starting = cases.c.id.between(found[1].ljust(16, "0"), found[1].ljust(16, "f"))
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(cases.c.id).where(starting).limit(limit)))

    def cycle_rows(self, selection: Selection, measures: Sequence[str]) -> Iterator[sa.Row]:
        """Rows of the time queued, case, site id, whether the patient waited, and the measures; oldest first.

        There is a transaction for each batch, so that a slow download holds none open.
        """
        order = (cycles.c.opened_at, cycles.c.case_id)
        query = sa.select(*order, cycles.c.site_id, cycles.c.waiting, *cycles.c[tuple(measures)])
        last = (selection.since, "")
        while True:
            rest = replace(selection, since=last[0]).conditions()
            with self._database.read() as connection:
                page = query.where(*rest, sa.tuple_(*order) > last).order_by(*order).limit(_ROWS_AT_ONCE)
                batch = connection.execute(page).all()
            if not batch:
                return
            yield from batch
            last = batch[-1].opened_at, batch[-1].case_id

    def _find(self, conditions: list[Any], key: Any, limit: int | None) -> list[TimedCase]:
        with self._database.read() as connection:
            rows = connection.execute(
                cycles.select().where(*conditions).order_by(key.desc()).limit(limit)
            ).all()
            query = sa.select(cases.c.id, cases.c.summary).where(
                cases.c.id.in_([row.case_id for row in rows])
            )
            summaries = dict(connection.execute(query).all())
        return [(Summary.model_validate_json(summaries[row.case_id]), row) for row in rows]
