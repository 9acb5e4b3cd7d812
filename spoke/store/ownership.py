"""Which site each case was made for. Nothing of it goes to any other until a person says so."""

from typing import NamedTuple, cast

import sqlalchemy as sa

from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import Event, Origin
from shared.cases.states import State
from shared.errors import InputError
from shared.imaging.pictures import Purpose
from shared.record import new_id
from spoke.store import case_store, jobs, outbox, recovery
from spoke.store.originals import OriginalStore
from spoke.store.state import Enrolment
from spoke.tables import cases, films, parts
from spoke.tables import jobs as jobs_table

# These answer what a reader at the other site said, or speak of what the other site's hub holds.
_LEFT_BEHIND = (
    events.Receipt,
    events.FollowedUp,
    events.FollowUpEnded,
    events.FollowUpReopened,
    events.SourceHeader,
    events.Unavailable,
    events.UnknownPayload,
)


class CaseElsewhere(NamedTuple):
    """An unfinished case that was made while this computer was enrolled as another site."""

    case: Case
    site_name: str


def join_site(connection: sa.Connection, enrolment: Enrolment) -> None:
    """Give a site the cases that were made before any enrolment, and hold back those of other sites."""
    ours = cases.c.site.is_(None) | (cases.c.site == enrolment.site)
    connection.execute(cases.update().where(ours), {"site": enrolment.site, "site_name": enrolment.name})
    outbox.hold_back(connection, sa.select(cases.c.id).where(cases.c.site != enrolment.site))


def other_site(connection: sa.Connection, case_id: str) -> str | None:
    """Return the name of the site that a case was made for, unless this computer is enrolled as that site."""
    return connection.scalar(sa.select(cases.c.site_name).where(cases.c.id == case_id, outbox.IS_ELSEWHERE))


def cases_elsewhere(connection: sa.Connection) -> list[CaseElsewhere]:
    """Return other sites' cases that have something to send or are not settled, oldest first."""
    held = sa.select(parts.c.case_id).where(parts.c.hub_number == outbox.HELD_BACK)
    is_unfinished = cases.c.id.in_(held) | cases.c.unsettled
    query = sa.select(cases.c.id, cases.c.site_name).where(outbox.IS_ELSEWHERE, is_unfinished)
    rows = connection.execute(query.order_by(cases.c.number)).all()
    found = (CaseElsewhere(case_store.load(connection, row.id), row.site_name) for row in rows)
    return [each for each in found if each.case.state is not State.WITHDRAWN]


def move_here(connection: sa.Connection, store: OriginalStore, case_id: str, actor: str) -> Case:
    """Send another site's case to this one, as a new case, and withdraw the old one.

    It needs an id of its own, since both sites may be on one hub. What readers said stays with the old case.
    """
    old = case_store.load(connection, case_id)
    if other_site(connection, case_id) is None:
        raise InputError(f"Case {case_id} belongs to this site already.")
    if old.state is State.WITHDRAWN:
        raise InputError(f"Case {case_id} is withdrawn.")
    moved_id = new_id()
    for event in filter(_comes_along, case_store.history(connection, case_id)):
        case_store.queue_events(connection, moved_id, [cast(events.ClinicPayload, event.fact)], event.actor)
    with_cad = connection.scalar(sa.select(cases.c.with_cad).where(cases.c.id == case_id))
    connection.execute(cases.update().where(cases.c.id == moved_id), {"with_cad": with_cad})
    jobs.cancel(connection, case_id, old.regions)
    for table in (films, jobs_table):
        connection.execute(table.update().where(table.c.case_id == case_id), {"case_id": moved_id})
    jobs.cancel(connection, moved_id, [case_id])
    outbox.move_layers(connection, old.images.keys() | old.pages.keys(), moved_id)
    outbox.drop_unsent(connection, old.regions)
    withdrawn = events.Withdrawn(reason="Moved to another site.")
    case_store.queue_events(connection, case_id, [withdrawn], actor)
    for region_id in old.regions:
        outbox.drop_layers(connection, region_id)
    recovery.review(connection, store, moved_id)
    return case_store.load(connection, moved_id)


def _comes_along(event: Event) -> bool:
    fact = event.fact
    if isinstance(fact, events.RegionAdded) and fact.region.purpose is not Purpose.CAD:
        return False
    return event.origin is Origin.CLINIC and not isinstance(fact, _LEFT_BEHIND)
