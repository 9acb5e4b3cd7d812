"""Follow-up items in the words that every screen uses."""

from datetime import date

from shared.cases.events import Outcome
from shared.cases.follow_up import Ending, FollowUpItem, FollowUpKind

OUTCOMES = {
    Outcome.DONE: "Done",
    Outcome.REFERRED: "Referred",
    Outcome.DECLINED: "Declined",
    Outcome.UNREACHABLE: "Unreachable",
    Outcome.CANCELLED: "No longer needed",
    Outcome.ARRIVED: "Arrived",
    Outcome.REPLACED: "Replaced by a later answer",
}
KINDS = {
    FollowUpKind.VIEW: "More views",
    FollowUpKind.ULTRASOUND: "Ultrasound",
    FollowUpKind.WORK_UP: "Prompt work-up",
    FollowUpKind.CANNOT_JUDGE: "Could not be judged",
    FollowUpKind.RESULT: "Act on the final result",
}


def format_item(item: FollowUpItem) -> str:
    """Return what an item asks for, such as `Retake RCC` or `Ultrasound`."""
    if item.view is None:
        return KINDS[item.kind]
    return f"Retake {item.view}" if item.retake else str(item.view)


def format_standing(item: FollowUpItem, today: date | None = None) -> str:
    """Return how an item stands, such as `Overdue since 2026-03-02 · 2 attempts`."""
    if item.ending:
        waits = " · for a radiologist to acknowledge" if item.awaits_acknowledgement else ""
        return format_ending(item.ending) + waits
    words = [f"Overdue since {item.due}" if item.is_overdue(today) else f"Due {item.due}"]
    if tries := len(item.attempts):
        words.append("1 attempt" if tries == 1 else f"{tries} attempts")
    if item.voided:
        words.append("voided by a correction")
    if item.closed_by_note:
        words.append("for review: a note with no outcome had closed it")
    return " · ".join(words)


def format_outcome(outcome: Outcome, where: str, when: date | None, note: str) -> str:
    """Return an outcome with its particulars, such as `Referred to St Mary's for 2026-03-02`."""
    words = [OUTCOMES[outcome], where and f"to {where}", when and f"for {when}"]
    return " ".join(each for each in words if each) + (f": {note}" if note else "")


def format_ending(ending: Ending) -> str:
    """Return an ending, and on whose word."""
    said = format_outcome(ending.outcome, ending.where, ending.when, ending.note)
    return f"{said} ({ending.by})" if ending.by else said
