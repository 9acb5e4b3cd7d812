"""The copies of a case that have left the hub, and which of them a correction has since made wrong.

A copy is recorded before it leaves, and stays outdated until an admin says that it is gone.
"""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from hub.tables import case_records, copies
from shared.cases import events
from shared.cases.case import Case
from shared.cases.findings import Finding
from shared.cases.states import State
from shared.record import Id, Record

_OUTDATING = (
    events.Corrected | events.ImageRelabelled | events.Withdrawn | events.FindingDrawn | events.FindingRemoved
)


class Medium(StrEnum):
    """How a copy left the hub."""

    PACS = "pacs"
    EXPORT = "export"
    PRINT = "print"


class Place(NamedTuple):
    """Where copies went: a PACS or a printer by name, or exported files."""

    medium: Medium
    name: str = ""

    def __str__(self) -> str:
        return {Medium.PACS: f"the PACS {self.name}", Medium.PRINT: f"films printed on {self.name}"}.get(
            self.medium, "exported files"
        )

    def holds(self, case_id: str) -> list[Any]:
        return [copies.c.case_id == case_id, copies.c.medium == self.medium, copies.c.place == self.name]


class Copy(Record):
    """One object as it left the hub."""

    instance_uid: str
    editions: dict[Id, int] | None = None
    """The edition of each picture that it shows or speaks of. None if that was not recorded."""
    findings: list[Finding] = []  # noqa: RUF012
    """Those that it states."""
    lossy: bool = True
    prefix: str = ""
    """What stood before the patient's id."""
    attributes: dict[str, str] = {}  # noqa: RUF012
    """Its patient, study, series and class, by DICOM keyword, for a rejection note."""

    def is_true_of(self, case: Case) -> bool:
        if case.state is State.WITHDRAWN:
            return False
        if self.editions is None:
            return not (case.editions or case.withdrawn)
        return all(case.findings.get(each.id) == each for each in self.findings) and all(
            picture not in case.withdrawn and case.editions.get(picture, 0) == edition
            for picture, edition in self.editions.items()
        )


class OutdatedCopies(NamedTuple):
    """A case's wrong copies in one place."""

    case_id: str
    place: Place
    copies: list[Copy]
    rejected: bool
    """The PACS has accepted a rejection note for all of them. That is no proof that it has acted on it."""

    @property
    def patient_ids(self) -> list[str]:
        """The ids that they went under, where that is on record."""
        return sorted({copy.attributes.get("PatientID", "") for copy in self.copies} - {""})


def editions_of(case: Case, pictures: Iterable[str]) -> dict[str, int]:
    """Return the present edition of each of these pictures."""
    return {picture: case.editions.get(picture, 0) for picture in pictures}


def record(connection: sa.Connection, case_id: str, place: Place, copy: Copy) -> bool:
    """Note that a copy is about to leave. Return False, and note nothing, if it has just been outdated."""
    stored = connection.scalar(sa.select(case_records.c.record).where(case_records.c.id == case_id))
    if not copy.is_true_of(Case.model_validate_json(stored)):
        return False
    forget(connection, case_id, place, [copy.instance_uid])
    row = {"case_id": case_id, "medium": place.medium, "place": place.name, "instance_uid": copy.instance_uid}
    connection.execute(
        copies.insert(), row | {"record": copy.model_dump_json(), "outdated": False, "rejected": False}
    )
    return True


def forget(connection: sa.Connection, case_id: str, place: Place, instance_uids: Iterable[str]) -> None:
    """Note that a place does not hold these copies."""
    connection.execute(copies.delete().where(*place.holds(case_id), copies.c.instance_uid.in_(instance_uids)))


def mark(
    connection: sa.Connection, case_id: str, place: Place, instance_uids: Iterable[str], **flags: bool
) -> None:
    """Set `outdated` or `rejected` on these copies."""
    connection.execute(
        copies.update().where(*place.holds(case_id), copies.c.instance_uid.in_(instance_uids)), flags
    )


def follow(connection: sa.Connection, case: Case, event: events.Event) -> None:
    """Mark the copies that an event has made wrong. `case` has taken it in."""
    if isinstance(event.fact, _OUTDATING):
        for row in connection.execute(
            copies.select().where(copies.c.case_id == case.id, ~copies.c.outdated)
        ).all():
            if not _copy(row).is_true_of(case):
                mark(connection, case.id, _place(row), [row.instance_uid], outdated=True)


def standing(connection: sa.Connection, case_id: str, place: Place) -> list[Copy]:
    """Return a case's copies in one place that are still right."""
    return list(
        map(_copy, connection.execute(copies.select().where(*place.holds(case_id), ~copies.c.outdated)))
    )


def outdated(connection: sa.Connection, case_id: str | None = None) -> list[OutdatedCopies]:
    """Return the wrong copies that nobody has confirmed gone, of one case or of all."""
    query = copies.select().where(copies.c.outdated == sa.true()).order_by(*copies.primary_key)
    groups = defaultdict(list)
    for row in connection.execute(query.where(copies.c.case_id == case_id) if case_id else query):
        groups[row.case_id, _place(row)].append(row)
    return [
        OutdatedCopies(its_case, place, list(map(_copy, rows)), all(row.rejected for row in rows))
        for (its_case, place), rows in groups.items()
    ]


def _copy(row: sa.Row) -> Copy:
    return Copy.model_validate_json(row.record) if row.record else Copy(instance_uid=row.instance_uid)


def _place(row: sa.Row) -> Place:
    return Place(Medium(row.medium), row.place)
