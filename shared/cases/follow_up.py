"""What was asked of a patient, item by item, and how each item ended. `Case.apply` keeps these up.

The rule: an item is on a list from the moment it is asked until its view arrives or a named person ends it.
Closing a case ends nothing, and a correction only marks an item as voided.
"""

import hashlib
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from enum import StrEnum

from pydantic import RootModel

from shared.cases import events
from shared.cases.events import Answer, Decision, Event, Origin, Outcome
from shared.cases.results import FinalResult
from shared.imaging.views import ViewLabel
from shared.record import Id, Record

PROMPT_DAYS = 7
ROUTINE_DAYS = 14
SHORT_INTERVAL_DAYS = 182  # the six months of BI-RADS 3, counted from the exam


class FollowUpKind(StrEnum):
    """What an item asks for."""

    VIEW = "view"
    ULTRASOUND = "ultrasound"
    WORK_UP = "work_up"
    CANNOT_JUDGE = "cannot_judge"
    RESULT = "result"
    """The final result calls for action."""


class Attempt(Record):
    """One try at reaching the patient."""

    at: datetime
    by: str
    note: str


class Ending(Record):
    """How an item ended, when, and on whose word."""

    outcome: Outcome
    at: datetime
    by: str
    note: str = ""
    where: str = ""
    when: date | None = None
    image: Id | None = None
    """The view whose arrival ended it."""
    acknowledged_by: str | None = None


class FollowUpItem(Record):
    """One thing that was asked of a patient."""

    id: Id
    kind: FollowUpKind
    source: Id
    """The decision or result that last asked for it."""
    asked_at: datetime
    asked_by: str
    due: date
    view: ViewLabel | None = None
    """None, in an item of a view, leaves the choice to the technologist."""
    retake: bool = False
    images_before: int = 0
    """How many images the case had when this was asked. None of those can end it."""
    attempts: tuple[Attempt, ...] = ()
    voided: bool = False
    """What it rested on was corrected. It stays in sight until the case is decided again."""
    closed_by_note: bool = False
    """A call-back note that names no outcome once took it off the lists."""
    ending: Ending | None = None

    @property
    def is_open(self) -> bool:
        return self.ending is None

    @property
    def is_lost(self) -> bool:
        """Whether it ended with the patient going without it."""
        return bool(self.ending and self.ending.outcome.is_loss)

    @property
    def awaits_acknowledgement(self) -> bool:
        return bool(self.ending and self.ending.outcome.is_loss and self.ending.acknowledged_by is None)

    @property
    def needs_review(self) -> bool:
        """Whether a radiologist must look at how it ended."""
        return self.awaits_acknowledgement or (self.is_open and self.closed_by_note)

    @property
    def is_listed(self) -> bool:
        return self.is_open or self.awaits_acknowledgement

    def is_overdue(self, today: date | None = None) -> bool:
        return self.is_open and self.due < (today or date.today())


class FollowUps(RootModel[list[FollowUpItem]]):
    """A case's items, oldest first, and what each event does to them."""

    root: list[FollowUpItem] = []

    def __iter__(self) -> Iterator[FollowUpItem]:  # type: ignore[override]
        return iter(self.root)

    def get(self, item_id: str) -> FollowUpItem | None:
        return next((item for item in self if item.id == item_id), None)

    def decide(self, event: Event, decision: Decision, images: int) -> None:
        """Add what a decision asks for, and end what it replaces. What it asks for again keeps its item."""
        asked = list(_asked_by(event, decision, images))
        for item in self._open():
            again = next((new for new in asked if _is_same(item, new)), None)
            if again and not item.voided:
                asked.remove(again)
                self._change(item, source=event.id)
            elif _replaces(decision, item):
                self._change(item, ending=_ending(event, Outcome.REPLACED))
        self.root += asked

    def add_voided(self, event: Event, decision: Decision, images: int) -> None:
        """Add the items of a decision that came back, after a restore, behind a change to the case."""
        self.root += [each.model_copy(update={"voided": True}) for each in _asked_by(event, decision, images)]

    def void(self) -> None:
        """Mark what triage has asked for as resting on something that was corrected."""
        for item in self._open():
            if item.kind is not FollowUpKind.RESULT:
                self._change(item, voided=True)

    def change_patient(self) -> None:
        """Open again all that was settled by speaking to, or about, the wrong woman."""
        for item in self:
            if item.ending is None or item.ending.outcome.is_chosen:
                self._change(item, voided=True, ending=None)

    def take_view(self, event: Event, image: str, label: ViewLabel, position: int) -> None:
        """End the item that a view answers, even one for which the patient had been given up.

        `position` is the image's place among the case's.
        """
        views = [item for item in self if item.kind is FollowUpKind.VIEW and item.images_before <= position]
        owed = [item for item in views if item.view in (label, None) and (item.is_open or item.is_lost)]
        if owed:
            first = min(owed, key=lambda item: (not item.is_open, item.view is None, item.voided))
            self._change(first, ending=_ending(event, Outcome.ARRIVED, image=image))

    def lose_view(self, image: str) -> None:
        """Open again the item that a view had ended, now that it is withdrawn or is another view."""
        for item in self:
            if item.ending and item.ending.image == image:
                self._change(item, ending=None)

    def take_result(
        self, event: Event, result: FinalResult | None, before: FinalResult | None, exam_date: date
    ) -> None:
        """Ask for what a final result calls for, in place of what the one before it did."""
        if result and before and result.demand == before.demand:
            return
        for item in self._open():
            if item.kind is FollowUpKind.RESULT:
                self._change(item, ending=_ending(event, Outcome.REPLACED))
        if result and result.calls_for_action:
            item = _item(event, 0, FollowUpKind.RESULT, PROMPT_DAYS if result.is_urgent else ROUTINE_DAYS)
            if result.is_short_interval:
                item = item.model_copy(update={"due": exam_date + timedelta(SHORT_INTERVAL_DAYS)})
            self.root.append(item)

    def apply(self, event: Event) -> None:
        """Take in what a person says of an item. One that has ended meanwhile stays as it is."""
        match fact := event.fact:
            case events.FollowedUp():
                attempt = Attempt(at=event.happened_at, by=event.actor, note=fact.outcome)
                for item in self._open():
                    if fact.items is None or item.id in fact.items:
                        by_note = item.closed_by_note or fact.items is None
                        self._change(item, attempts=(*item.attempts, attempt), closed_by_note=by_note)
            case events.FollowUpEnded() if (found := self.get(fact.item)) and found.is_open:
                reader = event.actor if event.origin is Origin.READER else None
                said = {"note": fact.note, "where": fact.where, "when": fact.when, "acknowledged_by": reader}
                self._change(found, ending=_ending(event, fact.outcome, **said))
            case events.FollowUpAcknowledged() if (found := self.get(fact.item)) and found.ending:
                self._change(found, ending=found.ending.model_copy(update={"acknowledged_by": event.actor}))
            case events.FollowUpReopened() if found := self.get(fact.item):
                self._change(found, ending=None, closed_by_note=False)

    def _open(self) -> list[FollowUpItem]:
        return [item for item in self if item.is_open]

    def _change(self, item: FollowUpItem, **values: object) -> None:
        self.root = [each.model_copy(update=values) if each.id == item.id else each for each in self]


def _replaces(decision: Decision, item: FollowUpItem) -> bool:
    """Ultrasound and work-up outlast a later decision, unless that amends theirs or theirs is void."""
    if item.kind is FollowUpKind.RESULT:
        return False
    if item.voided or item.source == decision.amends or item.kind is FollowUpKind.CANNOT_JUDGE:
        return True
    return item.kind is FollowUpKind.VIEW and not decision.answer.is_order


def _is_same(item: FollowUpItem, other: FollowUpItem) -> bool:
    return (item.kind, item.view, item.retake) == (other.kind, other.view, other.retake)


def _asked_by(event: Event, decision: Decision, images: int) -> Iterator[FollowUpItem]:
    todo = decision.procedures
    views: list[tuple[ViewLabel | None, bool]] = [(label, False) for label in todo.views]
    views += [(label, True) for label in todo.retakes]
    if todo.more_views:
        views.append((None, False))
    for number, (label, retake) in enumerate(views, 1):
        yield _item(event, number, FollowUpKind.VIEW, view=label, retake=retake, images_before=images)
    if todo.ultrasound:
        yield _item(event, 0, FollowUpKind.ULTRASOUND)
    elif decision.answer is Answer.WORK_UP:
        yield _item(event, 0, FollowUpKind.WORK_UP, PROMPT_DAYS)
    elif decision.answer is Answer.CANNOT_JUDGE:
        yield _item(event, 0, FollowUpKind.CANNOT_JUDGE)


def _item(
    event: Event, number: int, kind: FollowUpKind, days: int = ROUTINE_DAYS, **values: object
) -> FollowUpItem:
    """The id and the due date follow from the event alone, so both ends and a restored hub agree on them."""
    item_id = hashlib.sha256(f"{event.id}/{number}".encode()).hexdigest()[:16]
    asked = {"source": event.id, "asked_at": event.at, "asked_by": event.actor}
    due = event.at.date() + timedelta(days)
    return FollowUpItem.model_validate({"id": item_id, "kind": kind, "due": due, **asked, **values})


def _ending(event: Event, outcome: Outcome, **values: object) -> Ending:
    return Ending.model_validate({"outcome": outcome, "at": event.happened_at, "by": event.actor, **values})
