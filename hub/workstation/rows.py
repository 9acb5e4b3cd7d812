"""A case as one row of the worklist."""

from typing import NamedTuple

from hub.workstation.display.cues import format_cad
from hub.workstation.tone import Phrase, Tone
from hub.workstation.worklist import Worklist
from shared.cases import formatting
from shared.cases.case import Summary
from shared.cases.conversation import PRESENCE
from shared.cases.events import Answer, CadState
from shared.cases.follow_up_words import format_item
from shared.cases.states import State

_ANSWERS = {
    Answer.AS_PROPOSED: "more asked for",
    Answer.INSTEAD: "more asked for",
    Answer.NO_FURTHER: "released",
    Answer.WORK_UP: "prompt work-up",
    Answer.CANNOT_JUDGE: "cannot judge",
}


class WorklistRow(NamedTuple):
    """Three lines, each with a phrase on the left and one on the right."""

    name: Phrase
    status: Phrase
    identity: Phrase
    flags: Phrase
    progress: Phrase
    attention: Phrase

    @property
    def words(self) -> str:
        return formatting.joined(phrase.text for phrase in self)


def row_of(worklist: Worklist, case: Summary) -> WorklistRow:
    """Return a case's row. It never says what CAD found, which a reader must not know before looking."""
    flags = {"Symptoms": case.has_symptoms, "Late CAD marks": case.late_marks}
    former = "".join(f"was sent as {each.display_name or each.id}" for each in case.former_patients[-1:])
    return WorklistRow(
        Phrase(case.patient.display_name or case.patient.id),
        _status(worklist, case),
        Phrase(formatting.joined([case.site, case.patient.id, former]), Tone.WARNING if former else Tone.DIM),
        Phrase(formatting.joined(words for words, holds in flags.items() if holds), Tone.URGENT),
        _progress(worklist, case),
        _attention(worklist, case),
    )


def _status(worklist: Worklist, case: Summary) -> Phrase:
    if case.state is State.OPEN:
        waited = formatting.duration(worklist.waited_s(case))
        if worklist.is_overdue(case):
            return Phrase(f"overdue · {waited}", Tone.URGENT)
        if case.id in worklist.new:
            return Phrase(f"new, {PRESENCE[case.presence]} · {waited}", Tone.ACCENT)
        return Phrase(f"{PRESENCE[case.presence]} · {waited}")
    if case.state is State.WITHDRAWN:
        return Phrase("withdrawn", Tone.DIM)
    words, tone = (_ANSWERS[case.answer], Tone.of(case.answer)) if case.answer else ("answered", Tone.DIM)
    if case.follow_ups and tone in (Tone.CLEAR, Tone.DIM):
        words, tone = "follow-up owed", Tone.WARNING
    return Phrase(f"closed · {words}" if case.state is State.CLOSED else words, tone)


def _progress(worklist: Worklist, case: Summary) -> Phrase:
    if unheard := worklist.format_unheard(case):
        return Phrase(unheard, Tone.WARNING)
    if case.follow_ups and (case.state is not State.OPEN or not case.bytes_left):
        item = min(case.follow_ups, key=lambda item: (not item.needs_review, item.due))
        more = f" (+{len(case.follow_ups) - 1})" if len(case.follow_ups) > 1 else ""
        when = f"overdue since {item.due}" if item.is_overdue() else f"due {item.due}"
        if item.needs_review:
            when = f"{item.ending.outcome}, to review" if item.ending else "to review"
        return Phrase(
            f"{format_item(item)}{more}: {when}", Tone.URGENT if item.is_overdue() else Tone.WARNING
        )
    if case.result:
        return Phrase(case.result.category.words, Tone.DIM)
    return Phrase(worklist.format_transfer(case), Tone.DIM)


def _attention(worklist: Worklist, case: Summary) -> Phrase:
    words = [f"{case.unread} unread" if case.unread else ""]
    if case.reader not in (None, worklist.reader):
        words.append(f"with {case.reader}")
    elif case.passed_to:
        words.append(
            "your second opinion" if case.passed_to == worklist.reader else f"passed to {case.passed_to}"
        )
    if any(words):
        return Phrase(formatting.joined(words), Tone.ACCENT)
    if case.state is not State.OPEN:
        return Phrase()
    return Phrase(format_cad(case.cad), Tone.WARNING if case.cad is CadState.FAILED else Tone.DIM)
