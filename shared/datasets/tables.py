"""Reading tables, as people save them, into validated rows. Every table that the product takes comes here."""

import re
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import Annotated, Self, TypeVar, get_args

from pydantic import AliasChoices, BeforeValidator, ValidationError

from shared.cases.patients import parse_past_date, tidy
from shared.datasets.numbers import decimal_mark, parse_number
from shared.datasets.sheets import Cell, read_sheets
from shared.errors import InputError
from shared.record import Record, explain

LOWER, UPPER = BeforeValidator(str.lower), BeforeValidator(str.upper)
"""For words that people type in any case."""

PastDate = Annotated[date, BeforeValidator(lambda cell: parse_past_date(str(cell), "date"))]
"""A workbook's date, or one as people type it. 01/02/2024 is questioned."""

_TITLE_LINES = 20  # the most that may stand above the column names

Row = TypeVar("Row", bound=Record)


class Table:
    """The rows under the column names in a workbook (.xlsx, .ods, .xls) or a text file.

    The names stand in the early row that has most of `looked_for`. They are compared in lower case, with an
    underscore for spaces and hyphens.
    """

    def __init__(self, title: str, data: bytes, looked_for: Collection[str]) -> None:
        headings = [
            (sum(name in names for name in looked_for), number, names, sheet)
            for sheet in read_sheets(title, data, _TITLE_LINES)
            for number, names in enumerate(([*map(_column_name, row)] for row in sheet.head), 1)
        ]
        if not headings:
            raise InputError(f"{title} is empty. It needs one column named {next(iter(looked_for))}.")
        score, self._start, self.columns, self._sheet = max(headings, key=lambda each: each[0])
        self.title = title
        if score and (others := {each[3].name for each in headings if each[0] == score} - {self._sheet.name}):
            raise InputError(
                f"{title} has these columns in two sheets, {self._sheet.name} and {min(others)}. Keep one."
            )

    @classmethod
    def read(cls, path: Path, looked_for: Collection[str]) -> Self:
        try:
            return cls(str(path), path.read_bytes(), looked_for)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None

    def where(self, line: int) -> str:
        """Name a row for a message."""
        return f"{self.title}, {'line' if self._sheet.delimiter else 'row'} {line}"

    def rows(self, row_type: type[Row]) -> dict[int, Row]:
        """By line. Empty cells take the field's default. Empty rows and unknown columns are passed over."""
        places = self._places(row_type)
        fields = row_type.model_fields
        numeric = [name for name in places if _is_number(fields[name].annotation)]
        required = required_columns(row_type)
        lines = {}
        for line, cells in self._sheet.lines(self._start):
            if any(cell != "" for cell in cells[len(self.columns) :]):
                raise InputError(f"{self.where(line)}, has more cells than there are column names.")
            if any(cell != "" for cell in cells):
                lines[line] = {
                    name: cells[at] for name, at in places.items() if at < len(cells) and cells[at] != ""
                }
        typed = (cell for row in lines.values() for name in numeric if isinstance(cell := row.get(name), str))
        mark = decimal_mark(typed, self._sheet.delimiter)
        found = {}
        for line, row in lines.items():
            if empty := [name for name in required if name not in row]:
                raise InputError(f"{self.where(line)}: {empty[0]} is empty. Fill it in, or delete the row.")
            try:
                values = {name: _value(name, cell, name in numeric, mark) for name, cell in row.items()}
                found[line] = row_type.model_validate(values, by_name=True)
            except (ValidationError, InputError) as error:
                reason = explain(error) if isinstance(error, ValidationError) else str(error)
                raise InputError(f"{self.where(line)}: {reason.removesuffix('.')}.") from None
        return found

    def _places(self, row_type: type[Record]) -> dict[str, int]:
        """The column of each field. A field's `AliasChoices` are other names for it."""
        places = {}
        for name, field in row_type.model_fields.items():
            aliases = (
                field.validation_alias.choices if isinstance(field.validation_alias, AliasChoices) else []
            )
            found = [at for at, column in enumerate(self.columns) if column in (name, *aliases)]
            if len(found) > 1 or (field.is_required() and not found):
                raise InputError(f"{self.title} needs one column named {name}, above its rows.")
            if found:
                places[name] = found[0]
        return places


def read_table(path: Path, row_type: type[Row]) -> list[Row]:
    """Read a file's rows. An InputError names the line that cannot be read."""
    return list(Table.read(path, column_names(row_type)).rows(row_type).values())


def parse_table(title: str, data: bytes, row_type: type[Row]) -> list[Row]:
    """Read the rows of a file that is in memory. `title` names it in messages."""
    return list(Table(title, data, column_names(row_type)).rows(row_type).values())


def column_names(row_type: type[Record]) -> list[str]:
    """Return the names by which a table of such rows is recognised."""
    return required_columns(row_type) or list(row_type.model_fields)


def required_columns(row_type: type[Record]) -> list[str]:
    """Return the columns that every row must fill."""
    return [name for name, field in row_type.model_fields.items() if field.is_required()]


def _column_name(cell: Cell) -> str:
    return re.sub(r"[ _-]+", "_", tidy(str(cell)[:100]).lower())


def _is_number(annotation: object) -> bool:
    return annotation in (int, float) or any(map(_is_number, get_args(annotation)))


def _value(name: str, cell: Cell, numeric: bool, mark: str | None) -> Cell:
    if isinstance(cell, float):
        return cell if numeric else str(cell).removesuffix(".0")
    try:
        return parse_number(cell, mark) if numeric else cell
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
