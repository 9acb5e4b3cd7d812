"""What an admin must settle with other systems: wrong copies that they hold, and patient ids that collide there."""

import re
from typing import NamedTuple

import sqlalchemy as sa

from hub import jobs
from hub.cases import copies, event_log
from hub.cases.copies import Medium, OutdatedCopies, Place
from hub.tables import cases, held_sends, id_prefixes, sites
from shared.cases.case import Case
from shared.cases.events import Accessed
from shared.cases.states import State
from shared.errors import InputError, NotFoundError
from shared.runtime.database import Database

SEND_LANE = "sending to {}"
"""Stored, in each job's row and id: changing it orphans the jobs that wait."""
_PREFIX = re.compile(r"[A-Za-z0-9._-]{0,16}")


class HeldSend(NamedTuple):
    """A case that waits to go to a PACS, because its patient's id may be another woman's there."""

    case_id: str
    pacs: str
    site: str
    reason: str
    """It names no patient."""


class IdPrefix(NamedTuple):
    """What stands before a site's patient ids in one PACS."""

    pacs: str
    site: str
    prefix: str


class OutsideCopies:
    """The wrong copies in other systems, the held sends and the id prefixes of one hub."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def outdated(self) -> list[OutdatedCopies]:
        with self._database.read() as connection:
            return copies.outdated(connection)

    def confirm_gone(
        self, case_id: str, actor: str, place: Place | str | None = None, count: int | None = None
    ) -> int:
        """Take an admin's word that a case's wrong copies are gone, and return how many they were.

        As text, `place` is a PACS's or a printer's name, or "export". `count` is how many the admin was shown.
        """
        with self._database.write() as connection:
            chosen = [
                each
                for each in copies.outdated(connection, case_id)
                if place in (None, each.place, each.place.name or each.place.medium)
            ]
            total = sum(len(each.copies) for each in chosen)
            if not chosen:
                raise NotFoundError(
                    f"No wrong copy of case {case_id} is listed{f' for {place}' if place else ''}."
                )
            if count not in (None, total):
                raise InputError("The case has been corrected again. Check the list, then confirm.")
            for each in chosen:
                copies.forget(connection, case_id, each.place, [copy.instance_uid for copy in each.copies])
                _log(connection, case_id, actor, f"confirmed gone: {each.place}")
            return total

    def held(self) -> list[HeldSend]:
        query = sa.select(held_sends.c.case_id, held_sends.c.pacs, sites.c.name, held_sends.c.reason)
        query = query.select_from(held_sends.join(cases).join(sites)).where(
            held_sends.c.cleared_for.is_(None)
        )
        with self._database.read() as connection:
            found = [HeldSend(*row) for row in connection.execute(query.order_by(cases.c.opened_at)).all()]
            return [
                each
                for each in found
                if jobs.is_waiting(connection, SEND_LANE.format(each.pacs), each.case_id)
            ]

    def send_anyway(self, case_id: str, pacs: str, actor: str) -> None:
        """Take an admin's word that whoever else has this id is the same woman. It lapses if the patient changes."""
        with self._database.write() as connection:
            patient = event_log.load(connection, case_id).details.patient
            cleared = held_sends.update().filter_by(case_id=case_id, pacs=pacs)
            if not connection.execute(cleared, {"cleared_for": patient.model_dump_json()}).rowcount:
                raise NotFoundError(f"No send of case {case_id} to {pacs} is held.")
            _log(connection, case_id, actor, f"confirmed the patient's id for {pacs}")
            jobs.hurry(connection, SEND_LANE.format(pacs))

    def prefixes(self) -> list[IdPrefix]:
        query = sa.select(id_prefixes.c.pacs, sites.c.name, id_prefixes.c.prefix).join(sites)
        with self._database.read() as connection:
            return sorted(IdPrefix(*row) for row in connection.execute(query))

    def set_prefix(self, pacs: str, site_id: str, prefix: str, actor: str) -> None:
        """Put `prefix` before a site's ids in all that first goes to a PACS from now on. An empty one removes it."""
        if not _PREFIX.fullmatch(prefix):
            raise InputError(
                "A prefix is at most 16 letters, digits, dots, dashes or underscores, like LAKE-."
            )
        with self._database.write() as connection:
            connection.execute(id_prefixes.delete().filter_by(pacs=pacs, site_id=site_id))
            if prefix and prefix.casefold() in map(str.casefold, _prefixes(connection, pacs).values()):
                raise InputError(f"Another site has the prefix {prefix} in {pacs}.")
            if prefix:
                connection.execute(id_prefixes.insert(), {"pacs": pacs, "site_id": site_id, "prefix": prefix})
            event_log.administer(
                connection, actor, "set an id prefix", f"{pacs}: {prefix or 'none'}", site_id
            )
            jobs.hurry(connection, SEND_LANE.format(pacs))


def prefix_of(connection: sa.Connection, pacs: str, site_id: str) -> str:
    """Return what stands before a site's patient ids in a PACS."""
    return _prefixes(connection, pacs).get(site_id, "")


def other_holder(connection: sa.Connection, pacs: str, case: Case) -> str | None:
    """Return the name of another site at which the id that a case would have in a PACS is another woman's.

    Ids are per site, so it is another woman's unless both sites give the same name.
    """
    prefixes, patient = _prefixes(connection, pacs), case.details.patient
    known_as = (prefixes.get(case.site, "") + patient.id).casefold()
    for site in connection.execute(sa.select(sites.c.id, sites.c.name).where(sites.c.id != case.site)).all():
        if not known_as.startswith(prefix := prefixes.get(site.id, "").casefold()):
            continue
        namesakes = sa.select(cases.c.id).filter_by(
            site_id=site.id, patient_key=known_as.removeprefix(prefix)
        )
        for other in (event_log.load(connection, each) for each in connection.scalars(namesakes).all()):
            theirs = other.details.patient
            if other.state is not State.WITHDRAWN and not (
                patient.name and theirs.name and patient.may_be(theirs)
            ):
                return site.name
    return None


def is_cleared(connection: sa.Connection, pacs: str, case: Case) -> bool:
    """Return whether an admin has said that this case may go to a PACS under its patient's id."""
    cleared_for = connection.scalar(sa.select(held_sends.c.cleared_for).filter_by(case_id=case.id, pacs=pacs))
    return cleared_for == case.details.patient.model_dump_json()


def set_hold(connection: sa.Connection, pacs: str, case_id: str, reason: str | None) -> None:
    """Note why a send is held or, with None, that it no longer is."""
    connection.execute(held_sends.delete().filter_by(case_id=case_id, pacs=pacs))
    if reason:
        connection.execute(held_sends.insert(), {"case_id": case_id, "pacs": pacs, "reason": reason})


def format_outdated(found: OutdatedCopies) -> str:
    """Return the warning about a case's wrong copies in one place. It names no patient."""
    start = (
        f"Case {found.case_id} was corrected or withdrawn after it left the hub. Wrong copies: {found.place}."
    )
    if found.place.medium is not Medium.PACS:
        return f"{start} Have them destroyed, then confirm that."
    note = "It has taken a rejection note" if found.rejected else "It has not taken a rejection note"
    return f"{start} {note}. Check that they are gone there, then confirm that."


def _prefixes(connection: sa.Connection, pacs: str) -> dict[str, str]:
    return dict(
        connection.execute(sa.select(id_prefixes.c.site_id, id_prefixes.c.prefix).filter_by(pacs=pacs)).all()
    )


def _log(connection: sa.Connection, case_id: str, actor: str, deed: str) -> None:
    event_log.append(connection, event_log.new_event(Accessed(how=deed[:64]), actor=actor, case=case_id))
