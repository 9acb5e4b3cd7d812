"""A case's details as the technologist types them."""

from dataclasses import dataclass
from datetime import date
from typing import Self

from pydantic import ValidationError

from shared.cases.events import Details, Presence
from shared.cases.patients import Identity, parse_past_date, tidy
from shared.errors import InputError
from shared.record import explain

UNKNOWN = "unknown"
_TYPED = "symptoms", "lump_site", "surgery"
_YOUNGEST_DAYS = 5 * 365  # anyone younger is a slip, such as today's date


@dataclass(frozen=True)
class Form:
    patient_id: str = ""
    name: str = ""
    birth_date: str = ""
    accession: str = ""
    exam_date: str = ""
    """Today, if left empty."""
    symptoms: str = ""
    lump_site: str = ""
    surgery: str = ""
    implants: bool | None = None
    presence: Presence = Presence.WAITING

    @classmethod
    def of(cls, details: Details) -> Self:
        patient = details.patient
        born = str(patient.birth_date or UNKNOWN)
        history = details.history.model_dump(include={*_TYPED, "implants"})
        return cls(patient.id, patient.name, born, details.accession, str(details.exam_date), **history)

    @classmethod
    def from_tags(cls, patient: Identity, accession: str) -> Self:
        return cls(patient.id, patient.display_name, str(patient.birth_date or ""), accession)

    def taken_on(self) -> date:
        return parse_past_date(self.exam_date, "exam date") if tidy(self.exam_date) else date.today()

    def details(self, study_uid: str = "") -> Details:
        needed = {"id": self.patient_id, "name": self.name, "birth date": self.birth_date}
        if missing := [what for what, typed in needed.items() if not tidy(typed)]:
            raise InputError(f"Type the patient's {' and '.join(missing)}.")
        is_unknown = tidy(self.birth_date).casefold() == UNKNOWN
        born = None if is_unknown else parse_past_date(self.birth_date, "birth date")
        if born and (self.taken_on() - born).days < _YOUNGEST_DAYS:
            raise InputError(f"The birth date {born} is too recent. Check the year.")
        history = {name: tidy(getattr(self, name)) for name in _TYPED}
        try:
            return Details.model_validate(
                {
                    "patient": {"id": tidy(self.patient_id), "name": tidy(self.name), "birth_date": born},
                    "exam_date": self.taken_on(),
                    "study_uid": study_uid,
                    "accession": tidy(self.accession),
                    "history": history | {"implants": self.implants},
                }
            )
        except ValidationError as error:
            raise InputError(f"Check the {explain(error)}.") from error
