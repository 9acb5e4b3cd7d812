"""Who a case is about."""

import re
import unicodedata
from datetime import date, datetime
from enum import StrEnum
from typing import Annotated, Self

from dateutil import parser
from pydantic import Field

from shared.errors import InputError
from shared.imaging.views import Laterality
from shared.record import Record, one_line


class Identity(Record):
    """As much as a file or a form says about a patient."""

    id: Annotated[str, one_line(64)] = ""
    name: Annotated[str, one_line(194)] = ""
    """As typed, or in DICOM's form, Family^Given."""
    birth_date: date | None = None

    @property
    def display_name(self) -> str:
        family, *given = next((form for form in self.name.split("=") if form), "").split("^")
        return ", ".join(filter(None, [family, " ".join(filter(None, given))]))

    def conflicts_with(self, other: "Identity") -> bool:
        """Whether the two differ in something that both state.

        A name's case, order, accents and punctuation are no difference, and nor is a part that one leaves out.
        """
        ids = [each.id.casefold() for each in (self, other)]
        shorter, longer = sorted((_name_words(each.display_name) for each in (self, other)), key=len)
        births = [self.birth_date, other.birth_date]
        return (
            (all(ids) and ids[0] != ids[1])
            or not shorter <= longer
            or (all(births) and births[0] != births[1])
        )

    def has_id(self, patient_id: str) -> bool:
        return self.id.casefold() == patient_id.casefold()

    def may_be(self, other: "Identity") -> bool:
        """Whether the two agree in name and birth date as far as both state them, whatever their ids."""
        return not self.conflicts_with(other.model_copy(update={"id": self.id}))

    def completed_by(self, other: "Identity") -> Self:
        """Return this identity with the birth date, and any part of the name, that only `other` states."""
        is_fuller = _name_words(self.display_name) < _name_words(other.display_name)
        name = other.name if is_fuller else self.name
        return self.model_copy(update={"name": name, "birth_date": self.birth_date or other.birth_date})

    def __str__(self) -> str:
        born = f"born {self.birth_date}" if self.birth_date else ""
        return ", ".join(filter(None, [self.id, self.display_name, born]))


class Patient(Identity):
    """An identity with an id, as every case has."""

    id: Annotated[str, one_line(64, min_length=1)]
    """Unique within the patient's site only."""


def search_words(text: str) -> list[str]:
    """What a search compares: the words of a name or an id, whatever their case and accents."""
    return re.findall(r"[^\W_]+", _bare(text))


def indexed_words(patient: Patient) -> str:
    """Return the words by which a patient is found, each after a space."""
    return "".join(f" {word}" for word in search_words(f"{patient.id} {patient.name}"))


def _name_words(name: str) -> set[str]:
    return set(re.findall(r"[^\s,.;()_-]+", _bare(name)))


def _bare(text: str) -> str:
    # Only the accents of European alphabets go: in other scripts a mark makes another letter.
    return re.sub("[\u0300-\u036f'\u2019]", "", unicodedata.normalize("NFKD", text.casefold()))


def tidy(typed: str) -> str:
    """Typed or pasted text, less invisible characters, odd spaces and full-width forms."""
    visible = (
        char for char in unicodedata.normalize("NFKC", typed) if char not in "\u200b\u200e\u200f\ufeff"
    )
    return " ".join("".join(visible).split())


def bare_id(patient_id: str) -> str:
    """What is left of an id however it is typed: no case, separators or leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"[\W_]", "", patient_id.casefold()))


class ExamPurpose(StrEnum):
    """Why an exam was taken."""

    SCREENING = "screening"
    DIAGNOSTIC = "diagnostic"


class Lump(Record):
    """Where the patient or the technologist feels a lump."""

    side: Laterality
    clock: int | None = Field(None, ge=1, le=12)
    """As seen facing the patient."""
    reach: float | None = Field(None, ge=0, le=1)
    """From the nipple (0) to the edge of the breast (1)."""

    def __str__(self) -> str:
        breast = f"{self.side.name.lower()} breast"
        if self.clock:
            return f"{breast} at {self.clock} o'clock"
        return breast if self.reach is None else f"{breast} behind the nipple"


class History(Record):
    """What the patient told the technologist. None is a question that was not asked."""

    symptoms: Annotated[str, one_line(500)] = ""
    lump_site: Annotated[str, one_line(200)] = ""
    surgery: Annotated[str, one_line(500)] = ""
    implants: bool | None = None
    purpose: ExamPurpose | None = None
    earlier_cancer: bool | None = None
    """Of the breast."""
    family_history: bool | None = None
    hormones: bool | None = None
    lumps: tuple[Lump, ...] = Field((), max_length=8)

    @property
    def has_symptoms(self) -> bool:
        return bool(self.symptoms or self.lump_site or self.lumps)


def parse_past_date(text: str, what: str) -> date:
    """Return a typed date that is not after today."""
    return parse_date(text, what, date(1890, 1, 1), date.today())


def parse_date(text: str, what: str, earliest: date, latest: date) -> date:
    """Return a date as people type it. One that can be read two ways is questioned, not guessed."""
    text = tidy(text)
    example = "Write it as year-month-day, like 1962-03-24."
    if not re.search(r"\d{4}", text):
        raise InputError(f"The {what} {text!r} has no four-digit year. {example}")
    # Eight bare digits may start or end with the year.
    bare = re.fullmatch(r"(\d\d)(\d\d)(\d{4})", text)
    spellings = [text, "/".join(bare.groups())] if bare else [re.sub("[\u2010-\u2015]", "-", text)]
    readings = {reading for spelling in spellings for reading in _readings(spelling)}
    if not readings:
        raise InputError(f"The {what} {text!r} is not a date. {example}")
    readings = {reading for reading in readings if earliest <= reading <= latest}
    if not readings:
        raise InputError(f"The {what} {text!r} is not possible. Check the year.")
    if len(readings) > 1:
        raise InputError(f"The {what} {text!r} can be read in more than one way. {example}")
    return readings.pop()


def _readings(text: str) -> set[date]:
    # After a year the month comes first; wherever dots part the numbers, the day does.
    orders = (
        [False]
        if re.match(r"\d{4}", text)
        else [True]
        if re.fullmatch(r"[\d ]+\.[\d. ]+", text)
        else [True, False]
    )
    # Two defaults that differ in every field expose a missing day or month.
    defaults = [datetime(2000, 1, 1), datetime(2004, 3, 2)]
    try:
        return {
            parser.parse(text, dayfirst=o, default=d, ignoretz=True).date() for o in orders for d in defaults
        }
    except (ValueError, ArithmeticError):
        return set()
