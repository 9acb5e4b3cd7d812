"""Where an exam stands on its way, and the one thing to do next."""

from enum import StrEnum

from shared.cases.states import State
from spoke.station.model.snapshot import Snapshot


class ExamStep(StrEnum):
    """The steps of an exam, in order."""

    FILMS = "Films"
    DETAILS = "Details"
    CHECK = "Check"
    SENT = "Sent"
    ANSWER = "Answer"


class Sending(StrEnum):
    """What sending would do now, in the words of its button."""

    REGISTER = "Register"
    EXAM = "Send exam"
    REST = "Send and finish"
    FINISH = "Finish exam"


def steps_done(snapshot: Snapshot) -> set[ExamStep]:
    """Return the steps that are behind. An order for more views takes the exam back to its films."""
    case, row = snapshot.case, snapshot.row
    is_ready = is_done(snapshot)
    has_films = is_ready or (not snapshot.empty_slots and any(slot.picture for slot in snapshot.slots))
    done = {
        ExamStep.FILMS: has_films,
        ExamStep.DETAILS: case is not None or snapshot.form.is_complete,
        ExamStep.CHECK: is_ready or (has_films and not snapshot.held_slots),
        ExamStep.SENT: is_ready and row is not None and row.is_all_sent,
        ExamStep.ANSWER: is_ready and case is not None and case.verdict is not None,
    }
    return {step for step, is_behind in done.items() if is_behind}


def is_done(snapshot: Snapshot) -> bool:
    """Return whether the technologist has nothing left to send."""
    case = snapshot.case
    if case is None or snapshot.held_slots:
        return False
    return case.state is State.WITHDRAWN or (case.finished and not (case.wanted and not case.has_left))


def sending(snapshot: Snapshot) -> tuple[Sending, bool]:
    """Return what sending would do, and whether there is anything to do it to."""
    case, has_films = snapshot.case, bool(snapshot.held_slots)
    if case is None:
        receiver = snapshot.settings.receiver
        if receiver and receiver.worklist and not has_films:
            return Sending.REGISTER, True
        return Sending.EXAM, has_films
    if has_films or case.finished or case.state is State.WITHDRAWN:
        return Sending.REST, has_films
    return Sending.FINISH, bool(case.current_images)
