"""The final interpretation of an exam. It is made elsewhere, and only recorded here."""

from datetime import date
from enum import StrEnum
from typing import Annotated

from pydantic import StringConstraints

from shared.record import Record, one_line

OVERDUE_DAYS = 30  # the time that US rules (MQSA) allow for the report


class BiRads(StrEnum):
    """A BI-RADS assessment category."""

    INCOMPLETE = "0"
    NEGATIVE = "1"
    BENIGN = "2"
    PROBABLY_BENIGN = "3"
    SUSPICIOUS = "4"
    LOW_SUSPICION = "4A"
    MODERATE_SUSPICION = "4B"
    HIGH_SUSPICION = "4C"
    HIGHLY_SUGGESTIVE = "5"
    KNOWN_MALIGNANCY = "6"

    @property
    def is_normal(self) -> bool:
        return self in (BiRads.NEGATIVE, BiRads.BENIGN)

    @property
    def is_recall(self) -> bool:
        """Whether the final reader wants the patient back before the next routine screening."""
        return not self.is_normal

    @property
    def words(self) -> str:
        return f"BI-RADS {self.value} ({self.name.lower().replace('_', ' ')})"


class Pathology(StrEnum):
    """What a biopsy showed."""

    BENIGN = "benign"
    HIGH_RISK = "high_risk"
    MALIGNANT = "malignant"

    @property
    def words(self) -> str:
        return self.value.replace("_", " ")


class FinalResult(Record):
    """A final interpretation, and the pathology once there is any."""

    category: BiRads
    interpreted_on: date
    interpreted_by: Annotated[str, one_line(64, min_length=1)]
    note: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^[^\x00]*$")] = (
        ""
    )
    pathology: Pathology | None = None

    @property
    def demand(self) -> tuple[BiRads, Pathology | None]:
        """All that decides what is asked of the patient. A benign biopsy asks for nothing new."""
        return self.category, None if self.pathology is Pathology.BENIGN else self.pathology

    @property
    def calls_for_action(self) -> bool:
        return self.category.is_recall or self.demand[1] is not None

    @property
    def is_short_interval(self) -> bool:
        return self.demand == (BiRads.PROBABLY_BENIGN, None)

    @property
    def is_urgent(self) -> bool:
        return (
            self.calls_for_action and not self.is_short_interval and self.demand != (BiRads.INCOMPLETE, None)
        )

    def __str__(self) -> str:
        pathology = f" Pathology: {self.pathology.words}." if self.pathology else ""
        return f"{self.category.words}, by {self.interpreted_by} on {self.interpreted_on}.{pathology}"
