"""What the radiologist's word means for the technologist now, and how loudly to say it."""

from enum import IntEnum
from typing import NamedTuple

from shared.cases import formatting
from shared.cases.case import Case, RecordedDecision
from shared.cases.conversation import ANSWERS, format_decision
from shared.cases.events import Answer
from shared.cases.follow_up import FollowUpItem, FollowUpKind
from shared.cases.follow_up_words import format_item, format_standing
from shared.cases.lesions import Lesion, aimed_at
from shared.cases.states import State

NOTE_CHARACTERS = 240
"""A longer note is cut short in the banner, and read in the chat."""


class Severity(IntEnum):
    """How much a thing asks of the technologist, from least to most."""

    PLAIN = 0
    CLEAR = 1
    WARNING = 2
    URGENT = 3


class Guidance(NamedTuple):
    """The words of a case's banner."""

    severity: Severity
    headline: str
    note: str
    gist: str
    """A few words, for a row in a list."""


def guidance(case: Case) -> Guidance | None:
    """Return what to tell the technologist. Nothing reads as an all-clear while anything is open."""
    found = _from_triage(case)
    if (result := case.result) is None:
        return found
    said = " ".join(filter(None, [f"Final result: {result}", _shortened(result.note)]))
    if any(item.kind is FollowUpKind.RESULT for item in case.open_items):
        return Guidance(
            items_severity(case), "The final result calls for action.", said, "Act on the final result"
        )
    if found and case.open_items:
        return found._replace(note=f"{found.note}\n{said}".strip())
    severity = Severity.PLAIN if result.calls_for_action else Severity.CLEAR
    return Guidance(severity, "The final result has come.", said, result.category.words)


def items_severity(case: Case) -> Severity:
    """Return the severity of the most pressing open item."""
    return max((item_severity(case, item) for item in case.open_items), default=Severity.PLAIN)


def item_severity(case: Case, item: FollowUpItem) -> Severity:
    """Return how pressing a follow-up item is."""
    if not item.is_open:
        return Severity.PLAIN
    is_bad_result = item.kind is FollowUpKind.RESULT and case.result is not None and case.result.is_urgent
    is_urgent = item.kind is FollowUpKind.WORK_UP or is_bad_result or item.is_overdue()
    return Severity.URGENT if is_urgent else Severity.WARNING


def items_to_show(case: Case) -> list[FollowUpItem]:
    """Return the open items and those that a person ended, less the views that wait in a slot for the patient."""
    in_slots = (
        [] if case.needs_call_back else [each for each in case.open_items if each.view and not each.voided]
    )
    return [
        item
        for item in case.follow_ups
        if item not in in_slots and (item.ending is None or item.ending.outcome.is_chosen)
    ]


def format_progress(item: FollowUpItem) -> str:
    """Return how an item stands and, while it is open, the last attempt at it."""
    last = item.attempts[-1] if item.attempts and item.is_open else None
    tried = f"last {formatting.moment(last.at)}, {last.by}: {_shortened(last.note)}" if last else ""
    return formatting.joined([format_standing(item), tried])


def format_phone(case: Case) -> str:
    """Return the patient's number. That there is none is said once the patient must be called back."""
    if case.details.phone:
        return f"Phone: {case.details.phone}"
    return "No phone number is on file" if case.needs_call_back else ""


def source_of(case: Case, item: FollowUpItem) -> RecordedDecision | None:
    """Return the decision that asked for an item. One that a final result asked for has none."""
    return next((verdict for verdict in case.verdicts if verdict.id == item.source), None)


def lesions_for(case: Case, item: FollowUpItem) -> list[Lesion]:
    """Return the findings that an item is aimed at. A voided item's may be on the wrong side, so it has none."""
    source = source_of(case, item)
    return aimed_at(case, source.decision, item.view) if source and not item.voided else []


def _from_triage(case: Case) -> Guidance | None:
    last = case.verdicts[-1] if case.verdicts else None
    todo = ", ".join(map(format_item, case.open_items))
    pressing = max(Severity.WARNING, items_severity(case))
    if last and case.state is State.OPEN and (reason := _why_unsettled(case, last)):
        keep = (
            "Wait for the new one." if case.has_left else "Keep the patient here, and wait for the new one."
        )
        asked = f" Asked for before: {todo}." if todo else ""
        return Guidance(
            pressing, "The answer no longer stands.", f"{reason} {keep}{asked}", "Answer no longer stands"
        )
    verdict = case.verdict
    signed = _signed(case, verdict) if verdict else ""
    if todo:
        own = [item for item in case.follow_ups if verdict and item.source == verdict.id]
        headline = (
            format_decision(verdict.decision)
            if verdict and own == case.open_items
            else f"Still to do: {todo}."
        )
        return Guidance(pressing, headline, signed, todo)
    if verdict is None:
        return None
    if verdict.decision.answer is Answer.NO_FURTHER:
        return Guidance(Severity.CLEAR, format_decision(verdict.decision), signed, "No more images today")
    lost = any(item.ending and item.ending.outcome.is_loss for item in case.follow_ups)
    gist = "Follow-up ended, not done" if lost else "Follow-up ended"
    return Guidance(Severity.PLAIN, f"{gist}.", f"{format_decision(verdict.decision)} {signed}", gist)


def _why_unsettled(case: Case, last: RecordedDecision) -> str:
    if last.voided:
        return "Something that it rested on was corrected."
    if case.late_marks:
        return "CAD's marks came after it, and the radiologist is looking again."
    return "A film was added after it." if last.decision.answer is Answer.NO_FURTHER else ""


def _signed(case: Case, verdict: RecordedDecision) -> str:
    signed = f"{verdict.reader}, {formatting.moment(verdict.at)}"
    if earlier := next((each for each in case.verdicts if each.id == verdict.decision.amends), None):
        signed += f", in place of “{ANSWERS[earlier.decision.answer]}”"
    return f"{signed}: {_shortened(verdict.decision.text)}" if verdict.decision.text else signed


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= NOTE_CHARACTERS else f"{text[:NOTE_CHARACTERS]}…"
