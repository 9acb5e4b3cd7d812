"""What the decision panel says of the open case."""

from collections import defaultdict

from hub.workstation.answering import Answering
from hub.workstation.desk import Desk
from hub.workstation.drafts import Procedure, ProcedureKind
from hub.workstation.tone import Phrase, Tone
from shared.cases import formatting
from shared.cases.case import Case
from shared.cases.conversation import format_decision, format_procedures
from shared.cases.events import Answer, Decision
from shared.cases.follow_up_words import format_item, format_standing
from shared.cases.losses import losses
from shared.cases.release import Gap, GapKind
from shared.cases.states import State

_OF_VIEWS = {
    GapKind.VIEW_MISSING: "a reason for the missing {views}",
    GapKind.VIEW_ARRIVING: "{views} to arrive",
    GapKind.VIEW_UNSEEN: "a closer look at {views}",
}
_OF_CASE = {
    GapKind.UNFINISHED: "the end of the exam",
    GapKind.NO_VIEWS: "the exam's views",
    GapKind.CAD_RUNNING: "CAD to end, or {seconds} s more",
    GapKind.MARK_UNSEEN: "a look at CAD's marks",
    GapKind.SYMPTOMS: "your tick for the symptoms",
}


def standing_of(desk: Desk) -> list[Phrase]:
    """Return what the reader should know before answering, or of the answer given, the most pressing first."""
    if not (desk.reading and (answering := desk.answering)):
        return []
    case, draft = desk.reading.case, answering.draft
    lines = [Phrase(draft.problem, Tone.WARNING), *_holder(case, answering)]
    if desk.is_pending(Decision):
        lines.append(Phrase("Sending the decision…"))
    elif answering.is_deciding:
        lines += _choosing(case, answering)
    if verdict := case.verdict:
        lines.append(
            Phrase(f"{verdict.reader}: {format_decision(verdict.decision)}", Tone.of(verdict.decision.answer))
        )
        lines.append(Phrase(desk.worklist.format_unheard(case.summary()), Tone.WARNING))
    for item in case.follow_ups:
        if item.is_listed:
            tone = Tone.URGENT if item.is_overdue() else Tone.WARNING
            lines.append(Phrase(f"{format_item(item)}: {format_standing(item)}", tone))
    if case.result:
        lines.append(Phrase(f"Final result: {case.result}"))
    return [each for each in lines if each.text]


def format_gaps(gaps: list[Gap], was_cued: bool) -> str:
    """Return what a release lacks in one sentence. It tells an unaided reader nothing of what CAD has found."""
    views: defaultdict[GapKind, list[str]] = defaultdict(list)
    for gap in gaps:
        views[gap.kind].append(str(gap.view))
    if not was_cued and views.keys() & {GapKind.VIEW_UNSEEN, GapKind.VIEW_ARRIVING}:
        views.pop(GapKind.MARK_UNSEEN, None)
    seconds = max(gap.seconds_left for gap in gaps)
    parts = (
        (_OF_VIEWS | _OF_CASE)[kind].format(views=", ".join(names), seconds=seconds)
        for kind, names in views.items()
    )
    return f"A release needs {'; '.join(parts)}."


def _holder(case: Case, answering: Answering) -> list[Phrase]:
    over = {State.CLOSED: "This case is closed.", State.WITHDRAWN: "The clinic withdrew this case."}
    lines = [Phrase(over.get(case.state, ""))]
    if asked := case.second_opinion:
        words = f"{asked.by} asks {asked.to} for a second opinion" + (
            f": {asked.note}" if asked.note else "."
        )
        lines.append(Phrase(words, Tone.ACCENT))
    if answering.is_theirs and case.reader:
        lines.append(Phrase(f"{case.reader} is reading this case."))
    lines += [Phrase(loss.text, Tone.WARNING) for loss in losses(case)]
    if case.late_marks:
        lines.append(Phrase("CAD marked this exam after the patient was released.", Tone.URGENT))
    return lines


def _choosing(case: Case, answering: Answering) -> list[Phrase]:
    draft, lines = answering.draft, []
    if case.proposal:
        lines.append(Phrase(f"Proposed: {format_procedures(case.proposal)}", Tone.ACCENT))
    for procedure in draft.orders:
        numbers = ", ".join(str(lesion.number) for lesion in answering.aims(procedure))
        lines.append(Phrase(f"{procedure}" + (f", for finding {numbers}" if numbers else ""), Tone.WARNING))
    if draft.answer is Answer.WORK_UP:
        numbers = ", ".join(str(each.number) for each in answering.aims(Procedure(ProcedureKind.ULTRASOUND)))
        words = f"for finding {numbers}" if numbers else "with the reason in the note, or a finding marked"
        lines.append(Phrase(f"Prompt work-up, {words}", Tone.URGENT))
    if draft.answer in (None, Answer.NO_FURTHER):
        gaps = answering.gaps
        lines.append(
            Phrase(format_gaps(gaps, answering.was_cued))
            if gaps
            else Phrase("Ready for a release.", Tone.DIM)
        )
        reasons = {
            str(view): case.omitted.get(str(view)) or draft.missing_views_reason
            for view in case.missing_views
        }
        lines.append(Phrase(formatting.joined(why and f"No {view}: {why}" for view, why in reasons.items())))
    return lines
