"""What may be said of a follow-up item or a final result. `rules.check` asks here."""

from datetime import datetime, timedelta

from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import Outcome
from shared.cases.follow_up import FollowUpItem, FollowUpKind
from shared.cases.results import FinalResult
from shared.cases.states import State
from shared.errors import RefusedError


def outcomes_for(item: FollowUpItem, by_reader: bool = False) -> list[Outcome]:
    """Return the outcomes to choose from. A view is done only by arriving, and only a reader cancels."""
    barred = set() if by_reader else {Outcome.CANCELLED}
    if item.kind is FollowUpKind.VIEW:
        barred.add(Outcome.DONE)
    return [outcome for outcome in Outcome if outcome.is_chosen and outcome not in barred]


def check_ending(case: Case, fact: events.FollowUpEnded, actor: str, by_reader: bool) -> None:
    """Raise RefusedError unless the item may end so. It may have ended already, since words cross on the line."""
    item = _item(case, fact.item)
    if not actor:
        raise RefusedError("Only a named person can end a follow-up item. Sign in first.")
    if fact.outcome not in outcomes_for(item, by_reader):
        choices = ", ".join(outcomes_for(item, by_reader))
        raise RefusedError(f"This item cannot end as {fact.outcome}. Choose from: {choices}.")
    if fact.outcome is Outcome.REFERRED and not (fact.where and fact.when):
        raise RefusedError("Say where the patient was referred, and for which date.")
    if fact.outcome is Outcome.CANCELLED and not fact.note:
        raise RefusedError("Say why it is no longer needed.")


def check_attempt(case: Case, fact: events.FollowedUp) -> None:
    """Raise RefusedError unless the case has each item that the attempt names."""
    for item_id in fact.items or ():
        _item(case, item_id)


def check_acknowledgement(case: Case, item_id: str) -> None:
    """Raise RefusedError unless the item ended as declined or unreachable, and nobody has acknowledged it."""
    if not _item(case, item_id).awaits_acknowledgement:
        raise RefusedError("That item does not wait to be acknowledged.")


def check_reopening(case: Case, item_id: str) -> None:
    """Raise RefusedError unless the item is open, or a person chose its outcome."""
    if (ending := _item(case, item_id).ending) and not ending.outcome.is_chosen:
        raise RefusedError("That item ended with its view or a later answer, and cannot be opened again.")


def check_result(case: Case, result: FinalResult | None, now: datetime) -> None:
    """Raise RefusedError unless the result may be recorded or, with None, the case's be taken back."""
    if result is None:
        if case.result is None:
            raise RefusedError("The case has no final result.")
    elif case.state is State.WITHDRAWN:
        raise RefusedError("The clinic has withdrawn this case.")
    elif result.interpreted_on < case.details.exam_date:
        raise RefusedError(f"The result's date is before the exam's, {case.details.exam_date}.")
    elif result.interpreted_on > now.date() + timedelta(1):  # it is tomorrow already in some time zone
        raise RefusedError("The result's date is in the future.")


def _item(case: Case, item_id: str) -> FollowUpItem:
    if (item := case.follow_ups.get(item_id)) is None:
        raise RefusedError("The case has no such follow-up item.")
    return item
