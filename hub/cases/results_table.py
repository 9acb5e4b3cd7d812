"""A table of final results, as an admin uploads it."""

import re
from typing import Annotated, Any, Self

from pydantic import AliasChoices, BeforeValidator, Field, model_validator

from shared.cases.events import Text
from shared.cases.patients import Identity, tidy
from shared.cases.results import BiRads, Pathology
from shared.datasets.tables import PastDate
from shared.record import Record, one_line

_CATEGORY = re.compile(
    r"(?:bi[ -]?rads®?)?\W*(?:category|cat)?\W*([0-6])(?:[.,]0+)? ?([abc])?(?:\s*[(:-]\D*)?"
)


def _category(cell: str) -> BiRads:
    """Such as `2`, `4a`, `BI-RADS 4 B` or `Category 1: Negative`."""
    found = _CATEGORY.fullmatch(tidy(cell[:200]).casefold())
    if found is None or (found[2] and found[1] != "4"):
        raise ValueError(f"{cell[:20]!r} is not one BI-RADS category, from 0 to 6")
    return BiRads(found[1] + (found[2] or "").upper())


def _named(*names: str, **options: Any) -> Any:
    return Field(validation_alias=AliasChoices(*names), **options)


_Word = Annotated[str, one_line(194), BeforeValidator(tidy)]
_Pathology = Annotated[Pathology, BeforeValidator(lambda cell: re.sub("[ -]", "_", tidy(cell).casefold()))]


class ResultRow(Record):
    """One final result. It names its exam by case, by accession, or by patient id and exam date.

    Whatever else it says of the exam must agree with the case.
    """

    category: Annotated[BiRads, BeforeValidator(_category)] = _named(
        "category", "bi_rads", "birads", "bi_rads_category", "assessment"
    )
    date: PastDate = _named("date", "result_date", "report_date", "interpreted_on")
    by: Annotated[str, one_line(64, min_length=1), BeforeValidator(tidy)] = _named(
        "by", "by_whom", "radiologist", "interpreted_by"
    )
    note: Text = _named("note", "notes", "comment", default="")
    pathology: _Pathology | None = None
    case: _Word = _named("case", "case_id", default="")
    accession: _Word = _named("accession", "accession_number", default="")
    patient_id: Annotated[str, one_line(64), BeforeValidator(tidy)] = _named("patient_id", "mrn", default="")
    exam_date: PastDate | None = _named("exam_date", "study_date", default=None)
    site: _Word = ""
    patient_name: _Word = ""
    birth_date: PastDate | None = None

    @model_validator(mode="after")
    def _names_an_exam(self) -> Self:
        if not (self.case or self.accession or (self.patient_id and self.exam_date)):
            raise ValueError("name the exam by case, by accession, or by patient_id and exam_date")
        return self

    @property
    def identity(self) -> Identity:
        """Without the id, which a spreadsheet may have changed."""
        return Identity(name=self.patient_name, birth_date=self.birth_date)
