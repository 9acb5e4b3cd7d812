"""Who still needs something, across all sites, and how the programme does by its patients."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, tzinfo
from statistics import median
from typing import NamedTuple

import sqlalchemy as sa

from hub.cases.cycle_stats import Selection
from hub.tables import cases, cycles, follow_ups, sites
from shared.cases.events import Outcome
from shared.cases.follow_up import FollowUpKind
from shared.runtime.database import Database

_LISTED = follow_ups.c.listed == sa.true()
_OPEN = follow_ups.c.outcome.is_(None)
_MET = Outcome.ARRIVED, Outcome.DONE, Outcome.REFERRED
_LOST = tuple(outcome for outcome in Outcome if outcome.is_loss)


class ListedItem(NamedTuple):
    """An item that is open, or whose ending a radiologist has yet to acknowledge."""

    case: str
    site: str
    patient_id: str
    kind: str
    due: str
    overdue: bool
    needs_review: bool
    outcome: str | None
    """None while it is open."""
    view: str | None
    attempts: int
    voided: bool
    id: str

    @property
    def state(self) -> str:
        """Such as `overdue, voided` or `declined, for review`."""
        words = [self.outcome or ("overdue" if self.overdue else "open")]
        words += [
            word for word, holds in (("voided", self.voided), ("for review", self.needs_review)) if holds
        ]
        return ", ".join(words)


class ListedCase(NamedTuple):
    """One exam's listed items, taken together."""

    case: str
    site: str
    patient_id: str
    due: str
    """The earliest."""
    items: int
    overdue: bool
    needs_review: bool


class FollowUpCounts(NamedTuple):
    """One site's listed items."""

    site: str
    open: int
    overdue: int
    to_review: int


class ProgrammeFigures(NamedTuple):
    """How one site's recalls have ended. Each count is of exams."""

    site: str
    recalls: int
    """Triage asked for something, and no reader took that back."""
    settled_on_the_day: int
    """All of it was done on the day of the exam, so each is a second trip spared."""
    followed_up_later: int
    median_days: float | None
    """Of those followed up later: from the exam until the last item was done, or to its appointment."""
    still_open: int
    lost: int
    """The patient declined or could not be reached, whether triage or the final result had asked."""


class FollowUpLists:
    """The hub's lists of follow-up items. A day is one in `zone`, or else in this machine's."""

    def __init__(self, database: Database, zone: tzinfo | None) -> None:
        self._database, self._zone = database, zone

    def today(self) -> date:
        return datetime.now(self._zone).date()

    def listed(self, site_id: str | None = None) -> list[ListedItem]:
        """Earliest due first."""
        made = {"case": follow_ups.c.case_id, "site": sites.c.name, "overdue": self._overdue()}
        columns = [made[name] if name in made else follow_ups.c[name] for name in ListedItem._fields]
        query = sa.select(*columns).join_from(follow_ups, sites).where(_LISTED)
        if site_id:
            query = query.where(follow_ups.c.site_id == site_id)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(follow_ups.c.due, follow_ups.c.asked_at))
            return list(map(ListedItem._make, rows))

    def listed_cases(self, limit: int) -> list[ListedCase]:
        """Earliest due first."""
        exam, due = (
            (follow_ups.c.case_id, sites.c.name, follow_ups.c.patient_id),
            sa.func.min(follow_ups.c.due),
        )
        flags = (sa.func.count().filter(flag) > 0 for flag in (self._overdue(), follow_ups.c.needs_review))
        query = sa.select(*exam, due, sa.func.count(), *flags).join_from(follow_ups, sites).where(_LISTED)
        with self._database.read() as connection:
            return list(
                map(ListedCase._make, connection.execute(query.group_by(*exam).order_by(due).limit(limit)))
            )

    def counts(self) -> list[FollowUpCounts]:
        """For each site that has any, by name."""
        flags = _OPEN, self._overdue(), follow_ups.c.needs_review
        query = sa.select(sites.c.name, *(sa.func.count().filter(flag) for flag in flags))
        query = query.join_from(follow_ups, sites).where(_LISTED).group_by(sites.c.name)
        with self._database.read() as connection:
            return sorted(map(FollowUpCounts._make, connection.execute(query)))

    def call_backs(self, asked_since: float) -> Sequence[sa.Row]:
        """Rows of case, site and the time of asking, for patients who left before something was done.

        As in `Case.has_left`, a patient of an earlier day has left, though no event has said so.
        """
        midnight = datetime.combine(self.today(), time(), self._zone).timestamp()
        has_left = follow_ups.c.call_back | (_OPEN & (follow_ups.c.opened_at < midnight))
        query = sa.select(follow_ups.c.case_id, sites.c.name, follow_ups.c.asked_at).distinct()
        recent = has_left, follow_ups.c.asked_at > asked_since
        with self._database.read() as connection:
            return connection.execute(query.join_from(follow_ups, sites).where(_LISTED, *recent)).all()

    def summaries_json(self) -> str:
        """The summary of every case that has a listed item, as a JSON array. None is left out for length."""
        having = sa.select(follow_ups.c.case_id).where(_LISTED)
        query = sa.select(cases.c.summary).where(cases.c.id.in_(having))
        with self._database.read() as connection:
            return f"[{','.join(connection.scalars(query))}]"

    def figures(self, selection: Selection) -> list[ProgrammeFigures]:
        """For each site that asked something of a patient in the period, by name."""
        by_site = defaultdict(list)
        with self._database.read() as connection:
            names = dict(connection.execute(sa.select(sites.c.id, sites.c.name)).all())
            for site_id, *exam in connection.execute(_exams(selection)):
                by_site[names[site_id]].append(exam)
        return [self._figures(name, exams) for name, exams in sorted(by_site.items())]

    def _figures(self, site: str, exams: list[list]) -> ProgrammeFigures:
        recalls = still_open = lost = 0
        days = []
        for opened_at, asked, met, unended, losses, ended_at, done_on in exams:
            recalls += asked > 0
            still_open += unended > 0
            lost += losses > 0
            if asked and met == asked:
                ends = [self._day(ended_at)] if ended_at else []
                ends += [date.fromisoformat(done_on)] if done_on else []
                days.append(max(0, (max(ends) - self._day(opened_at)).days))
        later = [each for each in days if each]
        middle = median(later) if later else None
        return ProgrammeFigures(site, recalls, len(days) - len(later), len(later), middle, still_open, lost)

    def _day(self, at: float) -> date:
        return datetime.fromtimestamp(at, self._zone).date()

    def _overdue(self) -> sa.ColumnElement[bool]:
        return _OPEN & (follow_ups.c.due < str(self.today()))


def _exams(selection: Selection) -> sa.Select:
    """One row for each exam that has items, in the order that `_figures` unpacks."""
    item = follow_ups.c
    of_triage = item.kind != FollowUpKind.RESULT
    stands = _OPEN | item.outcome.in_([*_MET, *_LOST])
    flags = of_triage, of_triage & item.outcome.in_(_MET), of_triage & _OPEN, item.outcome.in_(_LOST)
    query = sa.select(
        sa.func.min(item.site_id),
        sa.func.min(item.opened_at),
        *(sa.func.count().filter(flag) for flag in flags),
        sa.func.max(item.ended_at).filter(of_triage, item.done_on.is_(None)),
        sa.func.max(item.done_on).filter(of_triage),
    ).where(stands, ~item.withdrawn, item.opened_at >= selection.since, item.opened_at < selection.until)
    if selection.site_id:
        query = query.where(item.site_id == selection.site_id)
    if selection.waiting_only:
        query = query.where(sa.exists().where(cycles.c.case_id == item.case_id, cycles.c.waiting))
    return query.group_by(item.case_id)
