"""Putting an answer together: what may be chosen, what a release still lacks, and the decision that results."""

from collections.abc import Callable
from datetime import datetime

from hub.workstation.drafts import AnswerDraft, Procedure, ProcedureKind
from hub.workstation.reading import Reading
from shared.cases import release, rules
from shared.cases.conversation import format_symptoms
from shared.cases.events import MAX_ORDERED_VIEWS, Answer, Decision, Pin, Procedures, ReleaseChecks
from shared.cases.findings import MAX_FINDINGS, Target
from shared.cases.lesions import Lesion
from shared.cases.release import Gap, GapKind
from shared.errors import RefusedError
from shared.imaging.views import SIDES, Laterality, Modifier, View, ViewLabel

_AIMED = {Modifier.SPOT_COMPRESSION, Modifier.MAGNIFICATION}
_USUAL_VIEWS = (
    (View.CC, (Modifier.SPOT_COMPRESSION,)),
    (View.MLO, (Modifier.SPOT_COMPRESSION,)),
    (View.ML, ()),
    (View.CC, (Modifier.MAGNIFICATION,)),
    (View.ML, (Modifier.MAGNIFICATION,)),
    (View.XCCL, ()),
)
USUAL_ORDERS = len(_USUAL_VIEWS) + 2  # with ultrasound and a retake
_WAITS = {GapKind.UNFINISHED, GapKind.NO_VIEWS, GapKind.VIEW_ARRIVING, GapKind.CAD_RUNNING}


class Answering:
    """The reader's answer to the open case, from the first choice to the decision."""

    def __init__(self, reading: Reading, now: Callable[[], datetime]) -> None:
        """`now` is by the hub's clock."""
        self._reading, self._now = reading, now
        self.keep_in_step()

    @property
    def draft(self) -> AnswerDraft:
        return self._reading.draft.answer

    def keep_in_step(self) -> None:
        """An answer that was chosen for one state of the case is not carried to another. Its note is."""
        case, kept = self._reading.case, self._reading.draft
        if len(case.verdicts) != kept.decisions:
            # A colleague's decision leaves the reader's own words alone.
            is_own = not case.verdicts or case.verdicts[-1].reader == self._reading.reader
            kept.answer = AnswerDraft(note="" if is_own else self.draft.note)
        elif kept.state not in (None, (case.revision, case.proposal)):
            problem = "The clinic has just changed this case. Look again." if self.draft.answer else ""
            kept.answer = AnswerDraft(
                note=self.draft.note, symptoms_read=self.draft.symptoms_read, problem=problem
            )
        kept.state, kept.decisions = (case.revision, case.proposal), len(case.verdicts)

    @property
    def is_theirs(self) -> bool:
        """Whether a colleague has the case, or has been passed it."""
        case = self._reading.case
        holder = case.reader or (case.second_opinion and case.second_opinion.to)
        return holder not in (None, self._reading.reader)

    @property
    def is_free(self) -> bool:
        return not (self._reading.case.state.is_over or self.is_theirs)

    @property
    def is_deciding(self) -> bool:
        return self.is_free and (self._reading.case.verdict is None or self.draft.amending)

    @property
    def is_answered(self) -> bool:
        """Whether an answer stands that this reader may amend, or close the case on."""
        return self.is_free and self._reading.case.verdict is not None

    @property
    def can_take_over(self) -> bool:
        return self.is_theirs and not self._reading.case.state.is_over

    # Choosing

    def offers(self, answer: Answer) -> bool:
        return answer is not Answer.AS_PROPOSED or self._reading.case.proposal is not None

    def choose(self, answer: Answer | None) -> None:
        """Any answer but an order of the reader's own drops the procedures that were chosen."""
        if not self.is_deciding:
            raise RefusedError("This case is not yours to answer just now.")
        self.draft.answer = answer
        if answer is not Answer.INSTEAD:
            self.draft.orders.clear()

    def usual_orders(self) -> list[Procedure]:
        """Return those for the breast of the finding in hand, or else of the selected view."""
        lesion, sheet = self._reading.marking.lesion, self._reading.viewer.selected
        side = lesion.side if lesion else sheet and sheet.side
        side = side if side in SIDES else Laterality.RIGHT
        views = (ViewLabel(side=side, view=view, modifiers=modifiers) for view, modifiers in _USUAL_VIEWS)
        retake = sheet.image.label if sheet and sheet.image and sheet.is_current else None
        return [
            *(Procedure(ProcedureKind.VIEW, view) for view in views),
            Procedure(ProcedureKind.ULTRASOUND),
            Procedure(ProcedureKind.RETAKE, retake),
        ]

    def is_ordered(self, procedure: Procedure) -> bool:
        """Whether it is chosen, for the finding in hand if there is one."""
        aims, lesion = self.draft.orders.get(procedure), self._in_hand_for(procedure)
        if aims is None:
            return False
        return not aims or lesion is None or any(finding.id in aims for finding in lesion.findings)

    def toggle(self, procedure: Procedure) -> None:
        """Order a procedure for the finding in hand, or take that back."""
        if not procedure.is_whole:
            raise RefusedError("Select the view to retake.")
        orders, lesion = dict(self.draft.orders), self._in_hand_for(procedure)
        own = {finding.id for finding in lesion.findings} if lesion else set()
        if not self.is_ordered(procedure):
            if (
                procedure not in orders
                and sum(each.kind is procedure.kind for each in orders) == MAX_ORDERED_VIEWS
            ):
                raise RefusedError(f"An order takes at most {MAX_ORDERED_VIEWS} views.")
            orders[procedure] = orders.get(procedure, set()) | own
        elif lesion and (rest := orders[procedure] - own):
            orders[procedure] = rest
        else:
            del orders[procedure]
        self.choose(Answer.INSTEAD if orders else None)
        self.draft.orders = orders

    def aims(self, procedure: Procedure) -> list[Lesion]:
        """Return the lesions that a procedure was chosen for or, failing that, all that it can be for."""
        if procedure.kind is ProcedureKind.RETAKE:
            return []
        lesions = [each for each in self._reading.marking.lesions if _suits(procedure, each)]
        chosen = self.draft.orders.get(procedure, set())
        return [each for each in lesions if any(finding.id in chosen for finding in each.findings)] or lesions

    def _in_hand_for(self, procedure: Procedure) -> Lesion | None:
        lesion = self._reading.marking.lesion
        return (
            lesion
            if lesion and procedure.kind is not ProcedureKind.RETAKE and _suits(procedure, lesion)
            else None
        )

    # A safe release

    @property
    def symptoms(self) -> str:
        return format_symptoms(self._reading.case.details.history)

    def acknowledge_symptoms(self, is_read: bool) -> None:
        self.draft.symptoms_read = self.symptoms if is_read else ""

    @property
    def was_cued(self) -> bool:
        return self._reading.draft.seen.was_cued

    @property
    def checks(self) -> ReleaseChecks:
        reading = self._reading
        seen = reading.draft.seen
        large = (
            sheet for sheet in reading.viewer.sheets.values() if sheet.is_current and seen.is_done(sheet)
        )
        cues = (cue for cue in reading.cues if cue.key in seen.cues)
        return ReleaseChecks(
            seen_large=tuple(sheet.picture.id for sheet in large),
            marks_shown=tuple(Pin(image=cue.sheet.picture.id, x=cue.mark.x, y=cue.mark.y) for cue in cues),
            symptoms_acknowledged=bool(self.symptoms) and self.draft.symptoms_read == self.symptoms,
            missing_views_reason=self.draft.missing_views_reason,
        )

    @property
    def gaps(self) -> list[Gap]:
        return release.gaps(self._reading.case, self._reading.basis, self.checks, self._now())

    def go_to_gap(self) -> Gap | None:
        """Hang the first thing that a release lacks and the reader can mend, and return it for a window to ask about.

        With nothing lacking, choose the release. With only waiting left, raise RefusedError.
        """
        reading, gaps = self._reading, self.gaps
        if not gaps:
            self.choose(Answer.NO_FURTHER)
            return None
        mendable = [each for each in gaps if each.kind not in _WAITS]
        # Looking comes before explaining, and a view may be missing only because it is still to be taken.
        mendable = [
            each for each in mendable if each.kind is not GapKind.VIEW_MISSING or reading.case.finished
        ]
        if not mendable:
            raise RefusedError(str(gaps[0]))
        gap = min(mendable, key=lambda each: each.kind is GapKind.VIEW_MISSING)
        if gap.kind is GapKind.VIEW_UNSEEN:
            reading.viewer.reveal(reading.viewer.sheets[reading.case.id, str(gap.image)])
        elif gap.kind is GapKind.MARK_UNSEEN:
            reading.show_marks()
        return gap

    # Deciding

    @property
    def is_early(self) -> bool:
        return rules.is_early(self._reading.case, self._reading.basis)

    def decision(self) -> Decision:
        """Return one that the rules allow. CAD marks not seen yet are shown instead, and the reader asks again."""
        reading, draft = self._reading, self.draft
        case, answer, text = reading.marking.case, draft.answer, draft.note.replace("\0", "").strip()
        if answer is None:
            raise RefusedError("Choose an answer first.")
        procedures = {Answer.AS_PROPOSED: case.proposal, Answer.INSTEAD: draft.procedures}.get(answer)
        if answer.is_order and not procedures:
            raise RefusedError(
                "Choose what is to be done." if answer is Answer.INSTEAD else "Nothing is proposed."
            )
        for each in draft.orders:
            if _needs_aim(each) and not (self.aims(each) or text):
                raise RefusedError(f"Mark the finding for {each.view}, or say in the note where to aim.")
        decision = Decision(
            answer=answer,
            procedures=procedures or Procedures(),
            text=text,
            basis=reading.basis,
            revision=case.revision,
            amends=case.verdict.id if case.verdict else None,
            confirmed_early=draft.confirmed_early,
            default_window=reading.viewer.has_default_windows,
            targets=self._targets(answer, procedures or Procedures()),
            checks=self.checks,
        )
        lacking = {gap.kind for gap in self.gaps} if answer is Answer.NO_FURTHER else set()
        if lacking - {
            GapKind.MARK_UNSEEN
        }:  # the rules' own refusal would tell an unaided reader of the marks
            raise RefusedError("The patient cannot be released yet.")
        if not lacking:
            rules.check(case, decision, reading.reader, now=self._now())
        if lacking or reading.unseen_cues:
            reading.show_marks()
            raise RefusedError("The CAD marks are now shown. Look at them, then send again.")
        return decision

    def _targets(self, answer: Answer, procedures: Procedures) -> tuple[Target, ...]:
        asked = [Procedure(ProcedureKind.VIEW, view) for view in procedures.views]
        if procedures.ultrasound or answer is Answer.WORK_UP:
            asked.append(Procedure(ProcedureKind.ULTRASOUND))
        if procedures.more_views:
            asked.append(Procedure(ProcedureKind.MORE_VIEWS))
        targets = (
            Target(finding=lesion.findings[0].id, view=each.view)
            for each in asked
            for lesion in self.aims(each)
        )
        return tuple(dict.fromkeys(targets))[:MAX_FINDINGS]


def _suits(procedure: Procedure, lesion: Lesion) -> bool:
    return procedure.view is None or procedure.view.side is lesion.side


def _needs_aim(procedure: Procedure) -> bool:
    modifiers = procedure.view.modifiers if procedure.view else ()
    return procedure.kind is ProcedureKind.VIEW and not _AIMED.isdisjoint(modifiers)
