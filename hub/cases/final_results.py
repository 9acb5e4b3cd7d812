"""Final results at the hub: taking a table of them in, and listing the exams that have none."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import sqlalchemy as sa

from hub.cases import event_log
from hub.cases.cycle_stats import Selection
from hub.cases.follow_up_rows import ResultState
from hub.cases.signatures import EventSigner
from hub.tables import cases, cycles, results, sites
from shared.cases.case import Case
from shared.cases.events import Origin, ResultRecorded
from shared.cases.formatting import count
from shared.cases.patients import bare_id
from shared.cases.results import OVERDUE_DAYS, BiRads, FinalResult
from shared.errors import InputError, RefusedError
from shared.runtime.database import Database

if TYPE_CHECKING:
    from hub.cases.results_table import ResultRow

MAX_ROWS = 20_000
MAX_LISTED = 1000
_CASES_AT_ONCE = 25  # in one transaction, so that the clinics' writes get their turn
_STANDS = results.c.state != ResultState.WITHDRAWN

_ExamsOn = Callable[[date], Mapping[str, list[str]]]


class OverdueResult(NamedTuple):
    """An exam whose final result has not come in time."""

    case: str
    site: str
    patient_id: str
    exam_date: str


@dataclass
class UploadReport:
    """What came of a table of results."""

    recorded: int = 0
    unchanged: int = 0
    """Rows that the case had already, or that a later row for the same exam replaces."""
    refused: dict[int, str] = field(default_factory=dict)
    """Why each other row was not recorded, by its line. No reason names a patient."""

    def __str__(self) -> str:
        return (
            f"{count(self.recorded, 'result')} recorded, {self.unchanged} on file already, "
            f"{len(self.refused)} not recorded."
        )


class FinalResults:
    """The final results of all sites' exams."""

    def __init__(self, database: Database, signer: EventSigner, zone: tzinfo | None) -> None:
        self._database, self._signer, self._zone = database, signer, zone

    def overdue(self, limit: int | None = MAX_LISTED) -> list[OverdueResult]:
        """Oldest first. A site's exams count from the earliest that has a result."""
        oldest = self._overdue(results.c.case_id).order_by(results.c.exam_date).limit(limit)
        query = sa.select(results.c.case_id, sites.c.name, results.c.patient_id, results.c.exam_date)
        query = query.join_from(results, sites).where(results.c.case_id.in_(oldest.correlate(None)))
        with self._database.read() as connection:
            return list(map(OverdueResult._make, connection.execute(query.order_by(results.c.exam_date))))

    def overdue_counts(self) -> dict[str, int]:
        """By the site's name."""
        with self._database.read() as connection:
            query = self._overdue(sites.c.name, sa.func.count()).group_by(sites.c.id, sites.c.name)
            return dict(connection.execute(query.order_by(sites.c.name)).all())

    def overdue_summaries_json(self) -> str:
        """The summaries of the oldest `MAX_LISTED`, as a JSON array."""
        oldest = self._overdue(results.c.case_id).order_by(results.c.exam_date).limit(MAX_LISTED)
        query = sa.select(cases.c.summary).where(cases.c.id.in_(oldest))
        with self._database.read() as connection:
            return f"[{','.join(connection.scalars(query))}]"

    def outcomes(self, selection: Selection) -> dict[str, bool]:
        """For each of the period's cases that has a result, whether the final reader recalled the patient."""
        query = sa.select(results.c.case_id, results.c.category)
        query = query.join(cycles, cycles.c.case_id == results.c.case_id)
        recalls = {category.value: category.is_recall for category in BiRads}
        with self._database.read() as connection:
            rows = connection.execute(
                query.where(results.c.state == ResultState.RECORDED, *selection.conditions())
            )
            return {case_id: recalls[category] for case_id, category in rows}

    def upload(self, rows: Mapping[int, "ResultRow"], actor: str) -> UploadReport:
        """Record each row, by its line, that names exactly one exam. Uploading a table again changes nothing."""
        if len(rows) > MAX_ROWS:
            raise InputError(f"The table has over {MAX_ROWS:,} rows. Upload it in parts.")
        report, by_case = UploadReport(), defaultdict[str, dict[int, "ResultRow"]](dict)
        with self._database.read() as connection:
            exams_on = cache(partial(_exams_on, connection))
            for line, row in rows.items():
                try:
                    by_case[_match(connection, row, exams_on)][line] = row
                except RefusedError as error:
                    report.refused[line] = str(error)
        matched = list(by_case.items())
        for start in range(0, len(matched), _CASES_AT_ONCE):
            with self._database.write() as connection:
                for case_id, its_rows in matched[start : start + _CASES_AT_ONCE]:
                    try:
                        is_new = self._record(connection, case_id, list(its_rows.values()), actor)
                    except RefusedError as error:
                        report.refused |= dict.fromkeys(its_rows, str(error))
                    else:
                        report.recorded += is_new
                        report.unchanged += len(its_rows) - is_new
        report.refused = dict(sorted(report.refused.items()))
        return report

    def _record(self, connection: sa.Connection, case_id: str, rows: list["ResultRow"], actor: str) -> bool:
        """Log the latest of one exam's rows. False if the case has it already."""
        case, row = (
            event_log.load(connection, case_id),
            max(rows, key=lambda row: (row.date, bool(row.pathology))),
        )
        if any(each.date == row.date and not _says_the_same(each, row) for each in rows):
            raise RefusedError("Rows of one date give this exam different results. Keep one.")
        if not _agrees(row, case):
            raise RefusedError("The case has just been corrected.")
        held = case.result
        if held and row.date < held.interpreted_on:
            raise RefusedError("The exam has a later result already.")
        is_same = held is not None and held.category is row.category
        result = FinalResult(
            category=row.category,
            interpreted_on=row.date,
            interpreted_by=row.by,
            note=row.note or (held.note if held and is_same else ""),
            pathology=row.pathology or (held.pathology if held else None),
        )
        if result == held:
            return False
        event = event_log.new_event(ResultRecorded(result=result), Origin.READER, case=case_id, actor=actor)
        event_log.append(connection, self._signer.sign(event))
        return True

    def _overdue(self, *columns: sa.ColumnElement) -> sa.Select:
        known = results.alias()
        first = sa.select(sa.func.min(known.c.exam_date)).where(
            known.c.site_id == sites.c.id, known.c.state == ResultState.RECORDED
        )
        last = datetime.now(self._zone).date() - timedelta(OVERDUE_DAYS)
        return (
            sa.select(*columns)
            .select_from(sites.join(results))
            .where(results.c.state == ResultState.AWAITED)
            .where(results.c.exam_date >= first.scalar_subquery(), results.c.exam_date < str(last))
        )


def _match(connection: sa.Connection, row: "ResultRow", exams_on: _ExamsOn) -> str:
    """Return the id of the one case that a row names."""
    if row.patient_id and row.exam_date and not row.case:
        named = exams_on(row.exam_date).get(bare_id(row.patient_id), [])
    else:
        is_it = results.c.accession_key == row.accession.casefold()
        if row.case:
            is_it = results.c.case_id == row.case.removeprefix("#").casefold()
        named = list(connection.scalars(sa.select(results.c.case_id).where(is_it, _STANDS)))
    if not named:
        raise RefusedError("No exam matches.")
    agreeing = [each for each in named if _agrees(row, event_log.load(connection, each))]
    if not agreeing:
        raise RefusedError("The exam that it names has another site, patient, accession or exam date.")
    if len(agreeing) > 1:
        raise RefusedError("Several exams match. Add the site, the accession or the case.")
    return agreeing[0]


def _exams_on(connection: sa.Connection, day: date) -> dict[str, list[str]]:
    """That day's cases by patient id, less the leading zeros that a spreadsheet drops."""
    found = defaultdict(list)
    query = sa.select(results.c.patient_id, results.c.case_id).where(results.c.exam_date == str(day), _STANDS)
    for patient_id, case_id in connection.execute(query):
        found[bare_id(patient_id)].append(case_id)
    return found


def _agrees(row: "ResultRow", case: Case) -> bool:
    details = case.details
    ids = (row.patient_id, details.patient.id), (row.accession, details.accession)
    return (
        all(bare_id(said) == bare_id(held) for said, held in ids if said and held)
        and row.site.casefold() in ("", case.site_name.casefold())
        and row.exam_date in (None, details.exam_date)
        and not row.identity.conflicts_with(details.patient)
    )


def _says_the_same(row: "ResultRow", other: "ResultRow") -> bool:
    return row.category is other.category and row.pathology in (None, other.pathology)
