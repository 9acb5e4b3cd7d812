"""Who is expected today, from a worklist server or a table, so that the technologist need not type a name."""

from datetime import date, time, timedelta
from typing import Annotated

from dateutil import parser
from pydantic import AliasChoices, BeforeValidator, Field

from shared.cases.patients import Identity, parse_date, tidy
from shared.datasets.tables import PastDate, Table
from shared.errors import InputError
from shared.imaging.pictures import Uid
from shared.record import Record, one_line
from spoke.clinic import Clinic

_BOOKED_WITHIN = timedelta(20 * 365)
_HEADINGS = ("patient_id", "id", "name", "patient_name")


class Appointment(Record):
    """A patient who is expected today."""

    patient: Identity
    accession: Annotated[str, one_line(16)] = ""
    study_uid: Uid = ""
    phone: Annotated[str, one_line(64)] = ""
    starts: time | None = None
    procedure: Annotated[str, one_line(200)] = ""


def has_appointments(clinic: Clinic) -> bool:
    """Return whether the clinic has set a worklist server or a table of appointments."""
    return bool(clinic.settings.worklist_server or clinic.settings.appointments)


def todays_appointments(clinic: Clinic) -> list[Appointment]:
    """Return the day's appointments, earliest first. It may wait for the server, and raise a TelemammoError."""
    found = tabled_appointments(clinic)
    if server := clinic.settings.worklist_server:
        from spoke.sources.worklist_client import ask_worklist_server  # pynetdicom takes 0.3 s to import

        found += ask_worklist_server(clinic, server)
    return sorted(dict.fromkeys(found), key=lambda each: (each.starts or time.max, each.patient.name))


def tabled_appointments(clinic: Clinic) -> list[Appointment]:
    """Return the rows of the clinic's table that are for today, or that have no date."""
    if (path := clinic.settings.appointments) is None:
        return []
    return [
        Appointment(
            patient=Identity(id=row.patient_id, name=row.name, birth_date=row.birth_date),
            accession=row.accession,
            phone=row.phone,
            starts=row.starts,
            procedure=row.procedure,
        )
        for row in Table.read(clinic.folder / path.expanduser(), _HEADINGS).rows(_Row).values()
        if row.day in (None, date.today())
    ]


def _parse_day(cell: object) -> date:
    today = date.today()
    return parse_date(str(cell), "date", today - _BOOKED_WITHIN, today + _BOOKED_WITHIN)


def _parse_time(cell: object) -> time:
    text = tidy(str(cell))
    try:
        if ":" not in text:  # a bare 9 would be read as a day of the month
            raise ValueError
        return parser.parse(text, ignoretz=True).time()
    except (ValueError, ArithmeticError):
        raise InputError(f"The time {text!r} cannot be read. Write it like 09:30.") from None


_TIDY = BeforeValidator(tidy)


class _Row(Record):
    patient_id: Annotated[str, one_line(64, min_length=1), _TIDY] = Field(validation_alias=AliasChoices("id"))
    name: Annotated[str, one_line(194), _TIDY] = Field(validation_alias=AliasChoices("patient_name"))
    birth_date: PastDate | None = Field(None, validation_alias=AliasChoices("date_of_birth", "dob"))
    day: Annotated[date, BeforeValidator(_parse_day)] | None = Field(
        None, validation_alias=AliasChoices("date", "appointment_date", "exam_date")
    )
    starts: Annotated[time, BeforeValidator(_parse_time)] | None = Field(
        None, validation_alias=AliasChoices("time", "appointment_time")
    )
    accession: Annotated[str, one_line(16), _TIDY] = Field(
        "", validation_alias=AliasChoices("accession_number")
    )
    phone: Annotated[str, one_line(64), _TIDY] = ""
    procedure: Annotated[str, one_line(200), _TIDY] = ""
