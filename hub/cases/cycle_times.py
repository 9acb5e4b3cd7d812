"""How long each case took to reach each milestone, kept up as its events are logged.

Times count from when the clinic queued the case. They rest on the hub's clock and on the ages that a spoke
reports, never on a spoke's time of day.
"""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from hub.tables import cycles
from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import Event, Origin, Presence
from shared.cases.states import State
from shared.imaging.pictures import Stage, raw_bytes


class Milestone(StrEnum):
    """Each is a column of seconds."""

    ENTRY = "entry_s"
    QUEUED = "queued_s"
    FIRST_LOOK = "first_look_s"
    PREVIEW = "preview_s"
    READABLE = "readable_s"
    COMPLETE = "complete_s"
    OPENED = "opened_s"
    DECISION = "decision_s"
    SEEN = "seen_s"

    @property
    def words(self) -> str:
        special = {self.ENTRY: "Data entry", self.QUEUED: "Reached the hub", self.SEEN: "Decision seen"}
        return special.get(self) or self.name.replace("_", " ").capitalize()


_STAGES = {
    Milestone.FIRST_LOOK: Stage.FIRST_LOOK,
    Milestone.PREVIEW: Stage.PREVIEW,
    Milestone.READABLE: Stage.READABLE,
    Milestone.COMPLETE: Stage.COMPLETE,
}
_READ = cycles.select().where(cycles.c.case_id == sa.bindparam("key"))
_WRITE = cycles.update().where(cycles.c.case_id == sa.bindparam("key"))
_TIMED = (
    events.ImageAdded
    | events.LayerStored
    | events.FidelityMeasured
    | events.Withdrawn
    | events.Claimed
    | events.Decision
    | events.Receipt
)


def record(connection: sa.Connection, case: Case, event: Event) -> None:
    """`case` has taken in `event`."""
    if isinstance(event.fact, events.Opened):
        names = {"case_id": case.id, "number": event.seq, "seq": event.seq, "site_id": case.site}
        start = {"opened_at": case.opened_at.timestamp(), "waiting": case.presence is Presence.WAITING}
        times = {"entry_s": event.fact.entry_s, "queued_s": event.delay_s}
        nothing = {"withdrawn": False, "size_bytes": 0, "retries": 0}
        connection.execute(cycles.insert(), names | start | times | nothing)
    elif isinstance(event.fact, _TIMED):
        row = connection.execute(_READ, {"key": case.id}).mappings().one()
        connection.execute(_WRITE, {"key": case.id} | _changes(row, case, event))


def count_retry(connection: sa.Connection, connected: Event) -> None:
    """A site has dialled again, so its line broke under each case that is still on its way."""
    on_its_way = (cycles.c.site_id == connected.site, cycles.c.complete_s.is_(None), ~cycles.c.withdrawn)
    connection.execute(
        cycles.update().where(*on_its_way).values(retries=cycles.c.retries + 1, seq=connected.seq)
    )


def elapsed_s(case: Case, event: Event) -> float:
    """From the queueing of the case until the event happened, wherever that was."""
    return max(0.0, (event.at - case.opened_at).total_seconds() - event.delay_s)


def _changes(row: sa.RowMapping, case: Case, event: Event) -> dict[str, Any]:
    fact, now_s, transfer = event.fact, elapsed_s(case, event), case.transfer
    reached = {milestone: transfer.reaches(stage) for milestone, stage in _STAGES.items()}
    changes: dict[str, Any] = {}
    if not case.verdicts:
        # A stage is the whole exam's, so a later view takes it back. One that was ordered does not.
        changes = {milestone.value: None for milestone, holds in reached.items() if not holds}
    reached[Milestone.OPENED] = isinstance(fact, events.Claimed)
    reached[Milestone.DECISION] = isinstance(fact, events.Decision)
    if isinstance(fact, events.Receipt) and fact.seen and event.origin is Origin.CLINIC:
        reached[Milestone.SEEN] = any(verdict.id in fact.events for verdict in case.verdicts)
        now_s = max(now_s, row[Milestone.DECISION.value] or 0)
    changes |= {each.value: now_s for each, holds in reached.items() if holds and row[each.value] is None}
    return changes | _sizes(case) | {"seq": event.seq, "withdrawn": case.state is State.WITHDRAWN}


def _sizes(case: Case) -> dict[str, Any]:
    views = [each for each in case.current_images if case.held(each.id).stage.reaches(Stage.COMPLETE)]
    raw = sum(raw_bytes(view.rows * view.columns, view.greyscale.bits_stored) for view in views)
    return {
        "size_bytes": sum(held.size_bytes for held in case.received.values()),
        "ratio": raw / sum(case.held(view.id).size_bytes for view in views) if views else None,
        "least_psnr_db": min(case.tissue_psnr_db.values(), default=None),
    }
