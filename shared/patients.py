"""Who a case is about."""

import re
from datetime import date, datetime
from typing import Annotated

from dateutil import parser

from shared.errors import InputError
from shared.record import Record, one_line


class Patient(Record):
    id: Annotated[str, one_line(64, min_length=1)]
    """Unique within her site only."""
    name: Annotated[str, one_line(194)] = ""
    """As typed, or in DICOM's form, Family^Given."""
    birth_date: date | None = None

    @property
    def display_name(self) -> str:
        family, *given = next((form for form in self.name.split("=") if form), "").split("^")
        return ", ".join(filter(None, [family, " ".join(filter(None, given))]))

    def conflicts_with(self, other: "Patient") -> bool:
        """Whether the two differ in something that both state. Case, order and punctuation are no difference."""
        names = [set(re.findall(r"\w+", patient.display_name.casefold())) for patient in (self, other)]
        births = [self.birth_date, other.birth_date]
        return (
            self.id.casefold() != other.id.casefold()
            or (all(names) and names[0] != names[1])
            or (all(births) and births[0] != births[1])
        )

    def __str__(self) -> str:
        born = f"born {self.birth_date}" if self.birth_date else ""
        return ", ".join(filter(None, [self.id, self.display_name, born]))


class History(Record):
    symptoms: Annotated[str, one_line(500)] = ""
    lump_site: Annotated[str, one_line(200)] = ""
    surgery: Annotated[str, one_line(500)] = ""
    implants: bool | None = None


def parse_past_date(text: str, what: str) -> date:
    """A date as people type it. One that can be read two ways is questioned, not guessed."""
    text = text.strip()
    example = "Write it as year-month-day, like 1962-03-24."
    if not re.search(r"\d{4}", text):
        raise InputError(f"The {what} {text!r} has no four-digit year. {example}")
    year_first = re.match(r"(18|19|20)\d\d", text) is not None
    # Wherever dots part the numbers, the day comes first.
    orders = [False] if year_first else [True] if re.fullmatch(r"[\d. ]+", text) else [True, False]
    # Two defaults that differ in every field expose a missing day or month.
    defaults = [datetime(2000, 1, 1), datetime(2004, 3, 2)]
    try:
        readings = {parser.parse(text, dayfirst=o, default=d).date() for o in orders for d in defaults}
    except (ValueError, OverflowError) as error:
        raise InputError(f"The {what} {text!r} is not a date. {example}") from error
    if len(readings) > 1:
        raise InputError(f"The {what} {text!r} can be read in more than one way. {example}")
    (reading,) = readings
    if not date(1890, 1, 1) <= reading <= date.today():
        raise InputError(f"The {what} {text!r} is not possible. Check the year.")
    return reading
