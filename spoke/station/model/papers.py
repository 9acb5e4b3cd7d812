"""What the station's two papers say: the day's log and a referral slip."""

from datetime import date
from typing import NamedTuple

from shared.cases import formatting
from shared.cases.case import Case
from shared.cases.conversation import ANSWERS, format_history, format_identity
from shared.cases.events import Outcome
from shared.cases.follow_up import FollowUpItem
from shared.cases.follow_up_words import format_item, format_standing
from shared.cases.lesions import Lesion
from shared.cases.states import State
from shared.errors import InputError
from spoke import lookup
from spoke.clinic import Clinic
from spoke.station.model.answer import Severity, item_severity, lesions_for, source_of
from spoke.station.model.worklist import ClinicWorklist


class Paper(NamedTuple):
    """A page to print, as plain text."""

    title: str
    subtitle: str
    rows: list[tuple[str, ...]]
    headings: tuple[str, ...] = ()
    """Without any, each row's first cell heads it."""
    lesions: tuple[Lesion, ...] = ()
    """To show on a diagram."""
    footer: str = ""


def day_log(clinic: Clinic, day: date) -> Paper:
    """Return every exam that was opened on a day, with its answer and what became of its follow-up."""
    line, worklist = clinic.line(), ClinicWorklist(clinic)
    cases = [worklist.row(case.id, line) for case in lookup.cases_on(clinic.database, day)]
    rows: list[tuple[str, ...]] = [
        (
            f"{row.case.opened_at.astimezone():%H:%M}",
            _who(row.case),
            "\n".join([", ".join(image.name for image in row.case.current_images), row.format_transfer]),
            _answer(row.case),
            "\n".join(f"{format_item(item)}: {format_standing(item)}" for item in row.case.follow_ups),
        )
        for row in cases
    ]
    still_open = sum(row.case.follow_up for row in cases)
    counts = f"{formatting.count(len(cases), 'exam')}, {still_open} with follow-up still open."
    headings = "Time", "Patient", "Views", "Answer", "Follow-up"
    return Paper(f"Log of {day}", formatting.joined([_site(clinic), counts]), rows, headings)


def referral_slip(clinic: Clinic, case_id: str) -> Paper:
    """Return what the patient takes along: what is asked, for which finding and side, and whom to ring."""
    case = clinic.case(case_id)
    items = [item for item in case.follow_ups if _is_owed(item)]
    if not (standing := [item for item in items if not item.voided]):
        why = "The answer that asked for it no longer stands. Wait for the new one."
        raise InputError(why if items else "Nothing is asked of this patient.")
    lesions = tuple(dict.fromkeys(lesion for item in standing for lesion in lesions_for(case, item)))
    decisions = {source.id: source for item in standing if (source := source_of(case, item))}.values()
    phone = clinic.line().hub.phone
    askers = ", ".join(dict.fromkeys(item.asked_by for item in standing))
    rows = {
        "Patient": _who(case),
        "Phone": case.details.phone,
        "Mammogram": formatting.joined([str(case.details.exam_date), case.details.accession]),
        "History": format_history(case.details.history),
        "What is asked": "\n".join(_asked(case, item) for item in standing),
        "Finding and side": "\n".join(map(str, lesions)) or "None was marked on the films.",
        "Radiologist's note": "\n".join(filter(None, (each.decision.text for each in decisions))),
        "Final result": str(case.result or ""),
        "Whom to ring": f"{askers}, on {phone}"
        if phone
        else f"{askers}, through {_site(clinic) or 'the clinic'}",
    }
    footer = (
        "" if case.result else "This request comes from triage of compressed images. It is not a diagnosis."
    )
    filled: list[tuple[str, ...]] = [(heading, text) for heading, text in rows.items() if text]
    return Paper(
        "Referral", formatting.joined([_site(clinic), str(date.today())]), filled, (), lesions, footer
    )


def _is_owed(item: FollowUpItem) -> bool:
    return item.ending is None or item.ending.outcome is Outcome.REFERRED


def _asked(case: Case, item: FollowUpItem) -> str:
    aims = ", ".join(
        f"finding {each.number}, {each.side.name.lower()} breast" for each in lesions_for(case, item)
    )
    urgent = (
        "URGENT" if item_severity(case, item.model_copy(update={"ending": None})) is Severity.URGENT else ""
    )
    return formatting.joined([urgent, format_item(item), aims, format_standing(item)])


def _who(case: Case) -> str:
    patient = case.details.patient
    return f"{patient.display_name}\n{format_identity(patient, case.details.exam_date)}".strip()


def _answer(case: Case) -> str:
    if case.state is State.WITHDRAWN:
        return "Withdrawn"
    verdict = case.verdict
    answer = f"{ANSWERS[verdict.decision.answer]} ({verdict.reader})" if verdict else "No answer yet"
    return f"{answer}\n{case.result}" if case.result else answer


def _site(clinic: Clinic) -> str:
    enrolment = clinic.enrolment()
    return enrolment.name if enrolment else ""
