"""What a correction of a case's details changed, and how to say so."""

from datetime import datetime

from shared.cases.events import Details
from shared.cases.patients import History, Patient
from shared.record import Record


class Correction(Record):
    """A change of a case's details, as it stands in the case."""

    at: datetime
    by: str
    before: Details
    same_patient: bool
    """True for a mended typo. False if the films are another woman's than the case said."""


def for_another_patient(before: Details, typed: Details, keep_history: bool) -> Details:
    """Return `typed` less what was only carried over from the first woman."""
    cleared: dict[str, object] = {"study_uid": ""}
    cleared |= {name: "" for name in ("accession", "phone") if getattr(typed, name) == getattr(before, name)}
    if typed.history == before.history and not keep_history:
        cleared["history"] = History()
    return typed.model_copy(update=cleared)


def rested_on_id(before: Patient, after: Patient) -> bool:
    """Return whether a mended id was all that tied the case to its DICOM priors, which may then be another woman's."""
    return not before.has_id(after.id) and not (before.name and before.may_be(after))


def format_change(before: Details, after: Details, same_patient: bool) -> str:
    """Return a correction in words, with each value before and after."""
    if not same_patient:
        return f"These films are of {after.patient}. They were sent as another patient's: {before.patient}."
    values = {
        "patient": (before.patient, after.patient),
        "exam date": (before.exam_date, after.exam_date),
        "accession": (before.accession, after.accession),
        "phone": (before.phone, after.phone),
    }
    changes = [
        f"the {name} from {old or 'nothing'} to {new or 'nothing'}"
        for name, (old, new) in values.items()
        if old != new
    ]
    if before.history != after.history:
        changes.append("the history")
    return f"Corrected {'; '.join(changes) or 'nothing'}."
