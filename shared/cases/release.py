"""What a safe release needs, and what a case still lacks of it."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from shared.cases.case import Case
from shared.cases.events import CadState, Pin, ReleaseChecks
from shared.imaging.pictures import Stage
from shared.imaging.views import ViewLabel

CAD_WAIT_S = 60


class GapKind(StrEnum):
    """A reason why the patient cannot be released yet."""

    UNFINISHED = "unfinished"
    NO_VIEWS = "no_views"
    VIEW_MISSING = "view_missing"
    VIEW_ARRIVING = "view_arriving"
    VIEW_UNSEEN = "view_unseen"
    CAD_RUNNING = "cad_running"
    MARK_UNSEEN = "mark_unseen"
    SYMPTOMS = "symptoms"


@dataclass(frozen=True)
class Gap:
    """One thing that a release lacks, with what a window needs to take the reader to it."""

    kind: GapKind
    view: ViewLabel | None = None
    image: str | None = None
    mark: Pin | None = None
    seconds_left: int = 0
    """Until the reader may release without CAD."""
    stage: Stage = Stage.READABLE
    """What the view must reach."""

    def __str__(self) -> str:
        return _WORDS[self.kind].format(view=self.view, seconds=self.seconds_left, stage=self.stage.words)


_WORDS = {
    GapKind.UNFINISHED: "The technologist has not finished the exam.",
    GapKind.NO_VIEWS: "The exam has no views.",
    GapKind.VIEW_MISSING: "{view} is missing, and nobody has said why.",
    GapKind.VIEW_ARRIVING: "{view} is not {stage} yet.",
    GapKind.VIEW_UNSEEN: "{view} has not been seen large and {stage}.",
    GapKind.CAD_RUNNING: "CAD is still running. In {seconds} s you may release without it.",
    GapKind.MARK_UNSEEN: "A CAD mark on {view} has not been shown.",
    GapKind.SYMPTOMS: "The patient's symptoms have not been acknowledged.",
}


def gaps(
    case: Case, basis: dict[str, Stage], checks: ReleaseChecks | None = None, now: datetime | None = None
) -> list[Gap]:
    """Return all that "No further procedures" still lacks, in the order in which a reader would mend it.

    `basis` and `checks` are as in a decision, and `now` is by the hub's clock.
    """
    checks = checks or ReleaseChecks()
    found = [] if case.finished else [Gap(GapKind.UNFINISHED)]
    if not case.current_images:
        found.append(Gap(GapKind.NO_VIEWS))
    elif not checks.missing_views_reason:
        found += [Gap(GapKind.VIEW_MISSING, view) for view in case.unexplained_views]
    for image in case.current_images:
        was_large = checks.seen_large is None or image.id in checks.seen_large
        if not case.stage_of(image.id).reaches(case.release_stage):
            found.append(Gap(GapKind.VIEW_ARRIVING, image.label, image.id, stage=case.release_stage))
        elif not (was_large and basis.get(image.id, Stage.RECEIVING).reaches(case.release_stage)):
            found.append(Gap(GapKind.VIEW_UNSEEN, image.label, image.id, stage=case.release_stage))
    if seconds := cad_wait_s(case, now):
        found.append(Gap(GapKind.CAD_RUNNING, seconds_left=seconds))
    for mark in case.cad_marks:
        if checks.marks_shown is not None and mark not in checks.marks_shown:
            found.append(Gap(GapKind.MARK_UNSEEN, case.images[mark.image].label, mark.image, mark))
    if case.details.history.has_symptoms and not checks.symptoms_acknowledged:
        found.append(Gap(GapKind.SYMPTOMS))
    return found


def cad_wait_s(case: Case, now: datetime | None = None) -> int:
    """Return how long a release must still wait for CAD."""
    if case.cad.state is not CadState.RUNNING:
        return 0
    waited_s = ((now or datetime.now(UTC)) - (case.cad_started_at or case.opened_at)).total_seconds()
    return max(0, math.ceil(CAD_WAIT_S - waited_s))
