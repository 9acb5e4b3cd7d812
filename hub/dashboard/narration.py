"""Events in an admin's words. Names, what was said about a patient, and what was decided are left out."""

from hub.cases.service import FETCHED_AHEAD, OPENED
from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import Details, Event, Origin
from shared.imaging.pictures import Stage

_PLAIN = {
    "opened": "queued the case",
    "page": "added a page of a document",
    "finished": "finished the exam",
    "omitted": "gave a reason for a missing view",
    "unavailable": "could not supply a picture",
    "layer_lost": "a stored picture was found damaged",
    "followed_up": "recorded a call-back",
    "follow_up_ended": "ended a follow-up item",
    "follow_up_reopened": "reopened a follow-up item",
    "follow_up_acknowledged": "acknowledged how a follow-up item ended",
    "message": "sent a message",
    "claimed": "took the case",
    "unclaimed": "left the case",
    "prior_opened": "opened a prior",
    "closed": "closed the case",
    "reopened": "reopened the case",
    "connected": "connected",
}
_ACCESSES = {
    OPENED: "opened the case",
    FETCHED_AHEAD: "fetched ahead, without opening",
    "viewed": "opened the case, or fetched it ahead",  # stored before the two were told apart
    "exported": "exported the case",
}


def format_event(event: Event, before: Details | None = None) -> str | None:
    """Return what the event's actor did, or None for the machinery's own business.

    `before` is the case's details as the event found them.
    """
    match fact := event.fact:
        case events.Administered():
            return fact.action if fact.subject in ("", event.actor) else f"{fact.action}: {fact.subject}"
        case events.Accessed():
            return _ACCESSES.get(fact.how, fact.how)
        case events.Corrected():
            return _correction(before or fact.details, fact)
        case events.ImageRelabelled():
            if fact.before == fact.label:
                return f"turned {fact.label}"
            return f"relabelled {fact.before or 'an image'} as {fact.label}"
        case events.Decision():
            return "amended the decision" if fact.amends else "decided"
        case events.ResultRecorded():
            return "recorded a final result" if fact.result else "took the final result back"
        case events.HandedOver():
            return f"asked {fact.to} for a second opinion"
        case events.ReleaseStageSet():
            return f"release needs every view {fact.stage.words}, by the site's policy"
        case events.Withdrawn():
            return "withdrew a picture" if fact.picture else "withdrew the case"
        case events.PresenceChanged():
            return f"marked the patient as {fact.presence.replace('_', ' ')}"
        case events.ImageAdded(image=image):
            return f"added {'prior ' if image.prior_date else ''}{image.name}"
        case events.RegionAdded() if event.origin is Origin.READER:
            return "asked for more detail"
    return _PLAIN.get(fact.kind)


def timeline(log: list[Event]) -> list[tuple[Event, str, bool]]:
    """Return each of a case's events that is worth a line, its words, and whether it is a milestone."""
    case, lines = Case.open(log[0]), [(log[0], str(format_event(log[0])), True)]
    for event in log[1:]:
        fact, details, transfer, unseen = event.fact, case.details, case.transfer, set(case.unseen)
        case.apply(event)
        if isinstance(fact, events.LayerStored) and case.transfer.rank > transfer.rank:
            at = "" if case.transfer.reaches(Stage.READABLE) else "at "
            lines.append((event, f"every view {at}{case.transfer.words}", True))
        elif isinstance(fact, events.Receipt) and any(
            each.id in unseen - set(case.unseen) for each in case.verdicts
        ):
            lines.append((event, "saw the decision", True))
        elif isinstance(fact, events.CadResult):
            lines.append((event, f"CAD {fact.state.replace('_', ' ')}", False))
        elif words := format_event(event, details):
            lines.append(
                (event, words, isinstance(fact, events.Claimed | events.Decision | events.Corrected))
            )
    return lines


def _correction(before: Details, fact: events.Corrected) -> str:
    after = fact.details
    values = {
        "patient id": (before.patient.id, after.patient.id),
        "accession": (before.accession, after.accession),
        "exam date": (before.exam_date, after.exam_date),
    }
    private = {
        "name": before.patient.name != after.patient.name,
        "birth date": before.patient.birth_date != after.patient.birth_date,
        "phone": before.phone != after.phone,
        "history": before.history != after.history,
    }
    changes = [
        f"{name} from {old or 'nothing'} to {new or 'nothing'}"
        for name, (old, new) in values.items()
        if old != new
    ]
    changes += [name for name, is_changed in private.items() if is_changed]
    deed = "moved the case to another patient" if fact.same_patient is False else "corrected the details"
    return f"{deed}: {', '.join(changes)}" if changes else deed
