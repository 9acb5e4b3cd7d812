"""Events in an admin's words. What was said about a patient, and what was decided, is left out."""

from shared.cases.case import Case
from shared.cases.events import (
    Accessed,
    Administered,
    CadResult,
    Claimed,
    Decision,
    Event,
    ImageAdded,
    LayerStored,
    Origin,
    PresenceChanged,
    Receipt,
    RegionAdded,
    Withdrawn,
)

_PLAIN = {
    "opened": "queued the case",
    "corrected": "corrected the patient's details",
    "relabelled": "changed an image's side or view",
    "page": "added a page of a document",
    "finished": "finished the exam",
    "followed_up": "recorded a call-back",
    "message": "sent a message",
    "claimed": "opened the case",
    "unclaimed": "left the case",
    "prior_opened": "opened a prior",
    "closed": "closed the case",
    "connected": "connected",
}


def format_event(event: Event) -> str | None:
    """What the event's actor did, or None for the machinery's own business."""
    match fact := event.fact:
        case Administered():
            return fact.action if fact.subject == event.actor else f"{fact.action}: {fact.subject}"
        case Accessed():
            return f"{fact.how} the case" if fact.how in ("viewed", "exported") else fact.how
        case Decision():
            return "amended the decision" if fact.amends else "decided"
        case Withdrawn():
            return "withdrew a picture" if fact.picture else "withdrew the case"
        case PresenceChanged():
            return f"marked the patient as {fact.presence.replace('_', ' ')}"
        case ImageAdded(image=image):
            return f"added {'prior ' if image.prior_date else ''}{image.label}"
        case RegionAdded() if event.origin is Origin.READER:
            return "asked for more detail"
    return _PLAIN.get(fact.kind)


def timeline(events: list[Event]) -> list[tuple[Event, str, bool]]:
    """Each event worth a line, its words, and whether it is a milestone."""
    case, lines = Case.open(events[0]), [(events[0], str(format_event(events[0])), True)]
    for event in events[1:]:
        fact, before, unseen = event.fact, case.transfer, set(case.unseen)
        case.apply(event)
        if isinstance(fact, LayerStored) and case.transfer.rank > before.rank:
            lines.append(
                (event, f"every view at {case.transfer.words}".replace("at complete", "complete"), True)
            )
        elif isinstance(fact, Receipt) and any(
            each.id in unseen - set(case.unseen) for each in case.verdicts
        ):
            lines.append((event, "saw the decision", True))
        elif isinstance(fact, CadResult):
            lines.append((event, f"CAD {fact.state.replace('_', ' ')}", False))
        elif words := format_event(event):
            lines.append((event, words, isinstance(fact, Claimed | Decision)))
    return lines
