"""A case's conversation in words, the same at both ends. Nothing here needs Qt."""

from collections.abc import Sequence
from datetime import date, datetime
from enum import StrEnum
from typing import NamedTuple

from shared.cases.case import Case
from shared.cases.corrections import format_change
from shared.cases.events import (
    RELEASE_TEXT,
    Answer,
    Closed,
    Corrected,
    Decision,
    Details,
    Event,
    EventPayload,
    Finished,
    FollowedUp,
    FollowUpAcknowledged,
    FollowUpEnded,
    FollowUpReopened,
    HandedOver,
    ImageRelabelled,
    Message,
    Observation,
    Origin,
    Pin,
    Presence,
    PresenceChanged,
    Procedures,
    Receipt,
    Reopened,
    ResultRecorded,
    Unavailable,
    UnknownPayload,
    ViewsOmitted,
    Withdrawn,
)
from shared.cases.follow_up_words import format_item, format_outcome
from shared.cases.lesions import named_by
from shared.cases.losses import format_unavailable
from shared.cases.patients import History, Patient

ANSWERS = {
    Answer.AS_PROPOSED: "Do as proposed",
    Answer.INSTEAD: "Do these instead",
    Answer.NO_FURTHER: "No further procedures",
    Answer.WORK_UP: "Needs prompt work-up",
    Answer.CANNOT_JUDGE: "Cannot judge from these images",
}
PRESENCE = {Presence.WAITING: "waiting", Presence.GONE: "has left", Presence.NOT_URGENT: "not urgent"}


class Delivery(StrEnum):
    """How far a message or a decision has got."""

    QUEUED = "queued"
    SENT = "sent"
    """The hub has it."""
    DELIVERED = "delivered"
    SEEN = "seen"


class ChatEntry(NamedTuple):
    """One line of a conversation."""

    id: str
    origin: Origin
    author: str
    at: datetime
    text: str
    delivery: Delivery | None = None
    """None for a note of something that happened, which nobody wrote."""
    headline: str = ""
    """Set for a decision."""
    struck: str = ""
    """Why a decision no longer stands: amended or voided."""
    pin: Pin | None = None
    pin_words: str = ""


def entries(case: Case, events: Sequence[Event]) -> list[ChatEntry]:
    """Return a case's conversation, oldest first."""
    receipts: dict[tuple[str, Origin], Delivery] = {}
    struck = {verdict.id: "voided by a correction" for verdict in case.verdicts if verdict.voided}
    struck |= {each.id: "amended" for each in case.results[:-1]}
    struck |= {each.id: "voided by a correction" for each in case.results if each.voided}
    for event in events:
        if isinstance(fact := event.fact, Receipt):
            for event_id in fact.events:
                if receipts.get((event_id, event.origin)) is not Delivery.SEEN:
                    receipts[event_id, event.origin] = Delivery.SEEN if fact.seen else Delivery.DELIVERED
        elif isinstance(fact, Decision) and fact.amends:
            struck[fact.amends] = "amended"
    found = []
    for event in events:
        fact, other = event.fact, Origin.READER if event.origin is Origin.CLINIC else Origin.CLINIC
        delivery: Delivery | None = receipts.get(
            (event.id, other), Delivery.SENT if event.seq else Delivery.QUEUED
        )
        headline, pin = "", None
        if isinstance(fact, Message):
            text, pin = format_message(fact), fact.pin
        elif isinstance(fact, Decision):
            text = "\n".join(filter(None, [*map(str, named_by(case, fact)), fact.text]))
            headline = format_decision(fact)
        elif isinstance(fact, ResultRecorded):
            headline = f"Final result: {fact.result}" if fact.result else "The final result was taken back."
            text = fact.result.note if fact.result else ""
        elif text := _note(case, fact):
            delivery = None
        else:
            continue
        author = event.actor or ("Clinic" if event.origin is Origin.CLINIC else "Radiologist")
        at = event.happened_at
        why_struck, where = struck.get(event.id, ""), format_pin(case, pin) if pin else ""
        found.append(
            ChatEntry(event.id, event.origin, author, at, text, delivery, headline, why_struck, pin, where)
        )
    return found


def format_procedures(procedures: Procedures) -> str:
    """Return what is proposed or ordered, on one line."""
    steps = [*map(str, procedures.views), *(f"retake {label}" for label in procedures.retakes)]
    if procedures.more_views:
        steps.append("more views")
    if procedures.ultrasound:
        steps.append("ultrasound")
    return ", ".join(steps)


def format_decision(decision: Decision) -> str:
    """Return a decision's headline, as the clinic reads it."""
    if decision.answer is Answer.NO_FURTHER:
        return RELEASE_TEXT
    if decision.answer.is_order:
        start = "Do as proposed" if decision.answer is Answer.AS_PROPOSED else "Please do"
        return f"{start}: {format_procedures(decision.procedures)}."
    return f"{ANSWERS[decision.answer]}."


def format_observation(observation: Observation) -> str:
    """Return what the technologist noticed, on one line."""
    side = f"{observation.side.name.lower()} breast" if observation.side else ""
    parts = [side, " and ".join(observation.views), observation.finding, observation.comparison]
    words = ", ".join(filter(None, parts))
    return words[:1].upper() + words[1:]


def format_message(message: Message) -> str:
    """Return a message's observation, proposal and text, a line each."""
    noticed = format_observation(message.observation) if message.observation else ""
    proposed = f"Proposes: {format_procedures(message.proposal)}" if message.proposal else ""
    return "\n".join(filter(None, [noticed, proposed, message.text]))


def format_holder(case: Case) -> str:
    """Return who has the case now, or nothing if no reader has."""
    if asked := case.second_opinion:
        return f"{asked.to} is giving a second opinion" if case.reader else f"Passed to {asked.to}"
    return f"{case.reader} is reading" if case.reader else ""


def format_pin(case: Case, pin: Pin) -> str:
    """Return which image a pin is on."""
    image = case.images.get(pin.image)
    if image is None or image.id in case.withdrawn:
        return "Pin on a withdrawn image"
    return f"Pin on {image.label}" + (f" of {image.prior_date}" if image.prior_date else "")


def format_identity(patient: Patient, on: date) -> str:
    """Return what stands under the patient's name: id, birth date and age."""
    if (born := patient.birth_date) is None:
        return f"{patient.id} · birth date not given"
    age = on.year - born.year - ((on.month, on.day) < (born.month, born.day))
    return f"{patient.id} · born {born} ({age})"


def format_history(history: History) -> str:
    """Return all that a history states, on one line."""
    parts = [history.purpose.capitalize()] if history.purpose else []
    parts.append(format_symptoms(history))
    if history.surgery:
        parts.append(f"Surgery: {history.surgery}")
    answers = {
        "earlier breast cancer": history.earlier_cancer,
        "family history": history.family_history,
        "hormones": history.hormones,
        "implants": history.implants,
    }
    parts += [what.capitalize() if yes else f"No {what}" for what, yes in answers.items() if yes is not None]
    return " · ".join(filter(None, parts)) or "No history given"


def format_symptoms(history: History) -> str:
    """Return the symptoms and lumps that a reader must acknowledge, or nothing."""
    lumps = ", ".join(filter(None, [*map(str, history.lumps), history.lump_site]))
    stated = {"Symptoms": history.symptoms, "Lump": lumps}
    return " · ".join(f"{name}: {text}" for name, text in stated.items() if text)


def _note(case: Case, fact: EventPayload) -> str:
    match fact:
        case Finished():
            return "Exam finished"
        case PresenceChanged():
            return f"Patient: {PRESENCE[fact.presence]}"
        case Corrected(before=Details() as before):
            return format_change(before, fact.details, bool(fact.same_patient))
        case Corrected():
            return "Patient details corrected"
        case ImageRelabelled() if fact.before == fact.label:
            return f"{fact.label} now hangs another way"
        case ImageRelabelled() if fact.before:
            return f"{fact.before} is now labelled {fact.label}"
        case ImageRelabelled():
            return f"An image is now labelled {fact.label}"
        case Withdrawn():
            image = case.images.get(fact.picture or "")
            what = image.label if image else "A page" if fact.picture else "Case"
            return f"{what} withdrawn" + (f": {fact.reason}" if fact.reason else "")
        case FollowedUp():
            return f"Call-back: {fact.outcome}"
        case HandedOver():
            return f"Passed to {fact.to} for a second opinion"
        case Closed():
            return "Case closed"
        case Unavailable():
            return format_unavailable(case, fact.picture, fact.reason)
        case UnknownPayload():
            return "Something happened that this version of telemammo cannot show. Ask for it to be upgraded."
        case Reopened():
            return "Closing undone"
        case ViewsOmitted():
            views = ", ".join(map(str, fact.views))
            return (
                f"{views} not taken: {fact.reason}"
                if fact.reason
                else f"Reason for omitting {views} taken back"
            )
        case FollowUpEnded() if item := case.follow_ups.get(fact.item):
            return f"{format_item(item)}. {format_outcome(fact.outcome, fact.where, fact.when, fact.note)}"
        case FollowUpAcknowledged() if item := case.follow_ups.get(fact.item):
            return f"{format_item(item)}. Outcome acknowledged"
        case FollowUpReopened() if item := case.follow_ups.get(fact.item):
            return f"{format_item(item)}. Open again"
    return ""
