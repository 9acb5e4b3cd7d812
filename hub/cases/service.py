"""What readers ask of the log and add to it."""

import time
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from hub.cases import event_log
from hub.cases.event_log import Urgency
from hub.cases.signatures import EventSigner
from hub.tables import cases, events, sites
from shared.cases.case import Case, Summary
from shared.cases.events import Accessed, Event, Origin, Unclaimed
from shared.cases.patients import search_words
from shared.cases.states import State
from shared.runtime.database import Database
from shared.wire.api import Action, Search

OPENED, FETCHED_AHEAD = "opened", "fetched ahead"
"""How a case reached a person's screen, or only their workstation. Both are stored."""

_EVENTS_AT_ONCE = 500
_VIEW_LOGGED_FOR_S = 3600  # one reading fetches a case many times


class CaseService:
    """Finds and reads cases, and logs what readers do to them."""

    def __init__(self, database: Database, signer: EventSigner) -> None:
        self._database, self._signer = database, signer

    def search(self, search: Search) -> tuple[int, list[Summary]]:
        """Waiting patients first, longest wait first; then closed cases, newest first. With the log's head."""
        conditions = [
            cases.c.words.contains(f" {word}", autoescape=True) for word in search_words(search.text)
        ]
        if search.site:
            named = sa.select(sites.c.id).where(sites.c.name_key == search.site.casefold())
            conditions.append(cases.c.site_id == named.scalar_subquery())
        with self._database.read() as connection:
            live = cases.c.urgency < Urgency.OVER
            found = _summaries(
                connection, [live, *conditions], [cases.c.urgency, cases.c.opened_at], search.limit
            )
            if search.closed:
                over = cases.c.urgency == Urgency.OVER
                found += _summaries(
                    connection, [over, *conditions], [cases.c.opened_at.desc()], search.limit - len(found)
                )
            return event_log.head(connection), found

    def waiting(self, before: float | None = None) -> list[Summary]:
        """The cases of patients who wait for an answer, longest wait first."""
        since = [cases.c.opened_at < before] if before else []
        with self._database.read() as connection:
            return _summaries(connection, [cases.c.urgency == Urgency.WAITING, *since], [cases.c.opened_at])

    def every_case(self) -> list[Summary]:
        with self._database.read() as connection:
            return _summaries(connection, [], [cases.c.opened_at])

    def changes(self, after_seq: int) -> tuple[int, list[Summary], list[Event]]:
        """The events of cases that follow `after_seq`, those cases, and where to ask from next."""
        with self._database.read() as connection:
            news = event_log.read(connection, events.c.seq > after_seq, limit=_EVENTS_AT_ONCE)
            about_cases = [event for event in news if event.case]
            changed = _summaries(connection, [cases.c.id.in_({event.case for event in about_cases})], [])
            return news[-1].seq if news else event_log.head(connection), changed, about_cases

    def get(self, case_id: str) -> Case:
        """Return a case. Whoever shows it to a person also calls `record_access`."""
        with self._database.read() as connection:
            return event_log.load(connection, case_id)

    def record_access(self, case_id: str, actor: str, how: str = OPENED) -> None:
        """Log that someone saw a case, or took a copy of it. A viewing is logged once an hour."""
        access = Accessed(how=how)
        if how in (OPENED, FETCHED_AHEAD):
            lately = events.c.at > time.time() - _VIEW_LOGGED_FOR_S
            theirs = (events.c.case_id == case_id, events.c.kind == "accessed", events.c.actor == actor)
            with self._database.read() as connection:
                if any(event.fact == access for event in event_log.read(connection, *theirs, lately)):
                    return
        with self._database.write() as connection:
            event_log.append(connection, event_log.new_event(access, actor=actor, case=case_id))

    def events(self, case_id: str, kind: str | None = None) -> list[Event]:
        of_kind = [events.c.kind == kind] if kind else []
        with self._database.read() as connection:
            return event_log.read(connection, events.c.case_id == case_id, *of_kind)

    def earlier(self, case: Case) -> list[Summary]:
        """The same patient's other cases from the same site, newest first."""
        patient = case.details.patient
        of_patient = [cases.c.site_id == case.site, cases.c.patient_key == patient.id.casefold()]
        with self._database.read() as connection:
            found = _summaries(
                connection,
                [*of_patient, cases.c.opened_at < case.opened_at.timestamp()],
                [cases.c.opened_at.desc()],
            )
        return [
            each
            for each in found
            if each.state is not State.WITHDRAWN and not each.patient.conflicts_with(patient)
        ]

    def act(self, case_id: str, reader: str, action: Action) -> Event:
        with self._database.write() as connection:
            done = event_log.read(
                connection, events.c.id == action.id, events.c.case_id == case_id, events.c.actor == reader
            )
            event = event_log.new_event(action.fact, Origin.READER, id=action.id, case=case_id, actor=reader)
            return done[0] if done else event_log.append(connection, self._signer.sign(event))

    def lapse_claims(self, present: Collection[str]) -> None:
        """Free the cases of readers who are not `present`."""
        query = sa.select(cases.c.id, cases.c.reader).where(
            cases.c.reader > "", cases.c.reader.not_in(present)
        )
        with self._database.read() as connection:
            if connection.execute(query).first() is None:
                return
        with self._database.write() as connection:  # asked again, since another hub may have freed them
            for case_id, reader in connection.execute(query).all():
                event_log.append(connection, event_log.new_event(Unclaimed(), case=case_id, actor=reader))


def _summaries(
    connection: sa.Connection, conditions: list[Any], order: list[Any], limit: int | None = None
) -> list[Summary]:
    query = sa.select(cases.c.summary).where(*conditions).order_by(*order).limit(limit)
    return [Summary.model_validate_json(record) for record in connection.scalars(query).all()]
