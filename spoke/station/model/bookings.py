"""The day's appointments as the station offers them."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from shared.cases.patients import search_words
from shared.cases.states import State
from spoke import lookup
from spoke.clinic import Clinic
from spoke.sources.appointments import Appointment, todays_appointments


class Booking(NamedTuple):
    """An appointment, and whether its patient has been seen today."""

    appointment: Appointment
    has_exam: bool


def todays_bookings(clinic: Clinic) -> list[Booking]:
    """Return the day's appointments, those still to come first. It may wait for a server."""
    appointments, cases = todays_appointments(clinic), lookup.cases_on(clinic.database, date.today())
    seen = [case.details.patient for case in cases if case.state is not State.WITHDRAWN]
    bookings = [Booking(each, any(one.has_id(each.patient.id) for one in seen)) for each in appointments]
    return sorted(bookings, key=lambda booking: booking.has_exam)


def matching(bookings: Sequence[Booking], typed: str) -> list[Booking]:
    """Return those in whose id, name or accession each typed word starts a word."""

    def matches(appointment: Appointment) -> bool:
        words = search_words(f"{appointment.patient.id} {appointment.patient.name} {appointment.accession}")
        return all(any(word.startswith(start) for word in words) for start in search_words(typed))

    return [booking for booking in bookings if matches(booking.appointment)]
