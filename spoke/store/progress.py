"""How far a case has got to the hub, and what stands in its way."""

from dataclasses import dataclass, field
from functools import cached_property

import sqlalchemy as sa

from shared.cases.case import Case, Summary
from shared.cases.losses import losses
from shared.cases.states import State
from shared.imaging.pictures import Purpose
from spoke.store import case_store, jobs, outbox, ownership
from spoke.store.jobs import Task
from spoke.store.outbox import Priority
from spoke.store.state import LinkStatus
from spoke.tables import cases, parts
from spoke.tables import jobs as jobs_table


@dataclass(frozen=True)
class Progress:
    """A case, with what the hub has yet to confirm of it."""

    case: Case
    bytes_left: int
    """Of everything but originals."""
    seconds_left: float | None
    """At the line's present rate, if this case had it alone."""
    done: bool
    """The hub has confirmed everything but originals, and no work is left."""
    refusals: list[str]
    """The hub's reasons for the parts that it will not take."""
    failures: list[str]
    """Of jobs and parts that will be tried again."""
    bytes_to_release: int = 0
    """The part of `bytes_left` that the patient's release waits for."""
    blockers: list[str] = field(default_factory=list)
    """A sentence for each thing that will not reach the hub unless a person acts."""
    is_moving: bool = False
    """Something other than an original is being prepared or sent."""
    other_site: str | None = None
    """The site that the case was made for, if this computer is now enrolled as another."""
    oldest_queued_at: float | None = None
    """When the oldest part that the hub has not confirmed, originals apart, was queued."""

    @cached_property
    def summary(self) -> Summary:
        return self.case.summary()

    @property
    def problems(self) -> list[str]:
        return [*self.blockers, *self.failures]


def progress_of(connection: sa.Connection, case_id: str) -> Progress:
    """Return how a case stands, by what the hub has said and not by what has left."""
    case = case_store.load(connection, case_id)
    line = LinkStatus.read(connection) or LinkStatus()
    query = sa.select(parts).where(parts.c.case_id == case_id)
    unconfirmed = connection.execute(
        query.where(outbox.UNSENT | (parts.c.hub_number < outbox.CONFIRMED))
    ).all()
    owed = [row for row in unconfirmed if row.tier <= Priority.PRIOR]
    all_jobs = jobs.pending(connection, case_id)
    work = [job for job in all_jobs if job.task is not Task.CUT_WHOLE]

    uncompressed = [case.images[job.subject] for job in work if job.task is Task.COMPRESS]
    sizes = [(row.tier, row.size - line.sent.get(row.id, 0)) for row in owed]
    left = sum(size for _, size in sizes) + sum(image.budget_bytes for image in uncompressed)
    to_release = sum(size for tier, size in sizes if tier <= Priority.READABLE)
    to_release += sum(image.budget_bytes for image in uncompressed if not image.prior_date)

    refusals = _reasons([row for row in unconfirmed if row.hub_number == outbox.REFUSED])
    put_off = _reasons([row for row in unconfirmed if row.hub_number is None])
    failures = [job.failure for job in all_jobs if job.failure] + [
        f"{each} Trying again." for each in put_off
    ]
    in_hand = {row.picture_id for row in unconfirmed} | {job.subject for job in all_jobs}
    lost = losses(case)
    blockers = [f"The hub has not taken a part. {reason}" for reason in refusals]
    blockers += [loss.text for loss in lost if not loss.is_mending and loss.picture not in in_hand]
    other_site = ownership.other_site(connection, case_id)
    if other_site and owed and case.state is not State.WITHDRAWN:
        blockers.append(
            f"This case was made for {other_site}. It goes to no other site unless someone moves it."
        )
    originals = {region.id for region in case.regions.values() if region.purpose is Purpose.ORIGINAL}
    return Progress(
        case=case,
        bytes_left=left,
        seconds_left=left * 8 / line.rate_bps if line.connected and line.rate_bps else None,
        done=not (owed or work or any(loss.picture not in originals for loss in lost)),
        refusals=refusals,
        failures=failures,
        bytes_to_release=to_release,
        blockers=blockers,
        is_moving=bool(work) or any(row.hub_number is None for row in owed),
        other_site=other_site,
        oldest_queued_at=min((row.queued_at for row in owed), default=None),
    )


def cases_in_trouble(connection: sa.Connection) -> list[str]:
    """Return the ids of this site's cases that have problems, oldest first."""
    is_unconfirmed = outbox.UNSENT | (parts.c.hub_number == outbox.REFUSED)
    suspects = sa.or_(
        cases.c.id.in_(sa.select(parts.c.case_id).where(is_unconfirmed, parts.c.refusal.is_not(None))),
        cases.c.id.in_(sa.select(jobs_table.c.case_id).where(jobs_table.c.failure.is_not(None))),
        sa.func.json_extract(cases.c.record, "$.unavailable") != "{}",
    )
    query = sa.select(cases.c.id).where(suspects, outbox.IS_ELSEWHERE.is_not(True)).order_by(cases.c.number)
    return [
        case_id for case_id in connection.scalars(query).all() if progress_of(connection, case_id).problems
    ]


def _reasons(rows: list[sa.Row]) -> list[str]:
    return list(dict.fromkeys(row.refusal for row in rows if row.refusal))
