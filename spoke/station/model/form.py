"""A case's details as the technologist types them."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Self

from pydantic import ValidationError

from shared.cases.case import Case
from shared.cases.events import Details, FollowUpEnded, Outcome, Presence
from shared.cases.follow_up import FollowUpItem
from shared.cases.patients import ExamPurpose, History, Identity, Lump, parse_date, parse_past_date, tidy
from shared.errors import InputError
from shared.record import explain
from spoke.sources.appointments import Appointment

UNKNOWN = "unknown"
_FURTHEST_APPOINTMENT = timedelta(2 * 365)
_YOUNGEST_DAYS = 5 * 365  # anyone younger is a slip, such as today's date


@dataclass(frozen=True)
class Form:
    """What is typed for an exam, unchecked. It has a field of the same name for each of History's."""

    patient_id: str = ""
    name: str = ""
    birth_date: str = ""
    accession: str = ""
    exam_date: str = ""
    """Today, if left empty."""
    phone: str = ""
    presence: Presence = Presence.WAITING
    symptoms: str = ""
    lump_site: str = ""
    surgery: str = ""
    implants: bool | None = None
    purpose: ExamPurpose | None = None
    earlier_cancer: bool | None = None
    family_history: bool | None = None
    hormones: bool | None = None
    lumps: tuple[Lump, ...] = ()
    booked: Appointment | None = None
    """The appointment that it was filled from."""

    @classmethod
    def of(cls, details: Details) -> Self:
        patient = details.patient
        who = patient.id, patient.display_name, str(patient.birth_date or UNKNOWN)
        return cls(*who, details.accession, str(details.exam_date), details.phone, **dict(details.history))

    @classmethod
    def from_tags(cls, patient: Identity, accession: str) -> Self:
        return cls(patient.id, patient.display_name, str(patient.birth_date or ""), accession)

    def for_appointment(self, appointment: Appointment) -> "Form":
        """Return the form of a booked patient. Nothing that was typed for another patient stays."""
        patient = appointment.patient
        is_same = not tidy(self.patient_id) or patient.has_id(tidy(self.patient_id))
        tagged = Form.from_tags(patient, appointment.accession)
        who = {name: getattr(tagged, name) for name in ("patient_id", "name", "birth_date", "accession")}
        kept = self if is_same else Form()
        return replace(kept, **who, phone=appointment.phone or kept.phone, booked=appointment)

    def less_lapsed_booking(self) -> "Form":
        """Return the form with nothing of its appointment's order or phone, if its id is now another."""
        booked = self.booked
        if booked is None or not booked.patient.id or booked.patient.has_id(tidy(self.patient_id)):
            return self
        return replace(
            self,
            accession="" if self.accession == booked.accession else self.accession,
            phone="" if self.phone == booked.phone else self.phone,
            booked=None,
        )

    @property
    def is_complete(self) -> bool:
        try:
            self.details()
        except InputError:
            return False
        return True

    def taken_on(self) -> date:
        return parse_past_date(self.exam_date, "exam date") if tidy(self.exam_date) else date.today()

    def history(self) -> History:
        stated = {name: getattr(self, name) for name in History.model_fields}
        try:
            return History.model_validate(
                {name: tidy(value) if isinstance(value, str) else value for name, value in stated.items()}
            )
        except ValidationError as error:
            raise InputError(f"Check the {explain(error)}.") from error

    def details(self, study_uid: str = "") -> Details:
        """Return the form as a case holds it, or raise InputError naming the slip."""
        needed = {"id": self.patient_id, "name": self.name, "birth date": self.birth_date}
        if missing := [what for what, typed in needed.items() if not tidy(typed)]:
            raise InputError(f"Type the patient's {' and '.join(missing)}.")
        is_unknown = tidy(self.birth_date).casefold() == UNKNOWN
        born = None if is_unknown else parse_past_date(self.birth_date, "birth date")
        if born and (self.taken_on() - born).days < _YOUNGEST_DAYS:
            raise InputError(f"The birth date {born} is too recent. Check the year.")
        try:
            return Details.model_validate(
                {
                    "patient": {"id": tidy(self.patient_id), "name": tidy(self.name), "birth_date": born},
                    "exam_date": self.taken_on(),
                    "study_uid": study_uid,
                    "accession": tidy(self.accession),
                    "phone": tidy(self.phone),
                    "history": self.history(),
                }
            )
        except ValidationError as error:
            raise InputError(f"Check the {explain(error)}.") from error

    def correction_of(self, before: Details) -> Details:
        """Return the form as a correction. A name that was not touched keeps the form that its file gave it."""
        is_untouched = tidy(self.name) == before.patient.display_name
        return replace(self, name=before.patient.name if is_untouched else self.name).details(
            before.study_uid
        )


def format_whose(case: Case | None, form: Form) -> str:
    """Return the patient as the case or else the form has it, to compare with a film's label."""
    if case:
        return str(case.details.patient)
    return ", ".join(filter(None, map(tidy, (form.patient_id, form.name, form.birth_date))))


def parse_ending(item: FollowUpItem, outcome: Outcome, note: str, where: str, when: str) -> FollowUpEnded:
    """Return an item's outcome as it was typed. Only a referral has a place and a date."""
    typed: dict[str, object] = {"item": item.id, "outcome": outcome, "note": tidy(note)}
    if outcome is Outcome.REFERRED:
        span = item.asked_at.date() - timedelta(1), date.today() + _FURTHEST_APPOINTMENT
        typed |= {
            "where": tidy(where),
            "when": parse_date(when, "appointment", *span) if tidy(when) else None,
        }
    try:
        return FollowUpEnded.model_validate(typed)
    except ValidationError as error:
        raise InputError(f"Check the {explain(error)}.") from error


def parse_prior_date(text: str, exam_date: date) -> date:
    """Return the typed date of an earlier exam."""
    if (taken_on := parse_past_date(text, "date")) >= exam_date:
        raise InputError("A prior is from before this exam. Check the date.")
    return taken_on
