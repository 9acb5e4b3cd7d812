"""Reading CSV tables, as people save them, into validated rows."""

import csv
import io
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BeforeValidator, ValidationError

from shared.cases.patients import tidy
from shared.errors import InputError
from shared.record import Record, explain

LOWER, UPPER = BeforeValidator(str.lower), BeforeValidator(str.upper)
"""For words that people type in any case."""

_TITLE_LINES = 20  # the most that may stand above the column names

Row = TypeVar("Row", bound=Record)


def read_table(path: Path, row_type: type[Row]) -> list[Row]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    return parse_table(str(path), data, row_type)


def parse_table(title: str, data: bytes, row_type: type[Row]) -> list[Row]:
    """Empty cells take the field's default. Title rows, empty rows and unknown columns are passed over."""
    try:
        lines = list(io.StringIO(data.decode("utf-8-sig"), newline=None))
    except UnicodeDecodeError:
        raise InputError(f"{title} is not in UTF-8. Save it as CSV UTF-8.") from None
    required = [name for name, field in row_type.model_fields.items() if field.is_required()]
    start, delimiter, names = max(_headings(lines), key=lambda each: _matches(each[2], required))
    for name in row_type.model_fields:
        if names.count(name) > 1 or (name in required and name not in names):
            raise InputError(f"{title} needs one column named {name}, above its rows.")
    table = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for line in table:
            cells = [cell.strip() for cell in line]
            where = f"{title}, line {start + table.line_num}"
            if any(cells[len(names) :]):
                raise InputError(f"{where}, has more cells than there are column names.")
            if any(cells):
                filled = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
                if empty := [name for name in required if name not in filled]:
                    raise InputError(f"{where}: {empty[0]} is empty. Fill it in, or delete the row.")
                rows.append(row_type.model_validate(filled))
    except (ValidationError, csv.Error) as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise InputError(f"{title}, line {start + table.line_num}: {reason}.") from None
    return rows


def _headings(lines: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    """Each way to read an early line as the column names: its number, the delimiter and the names."""
    yield 0, ",", []
    for (number, line), delimiter in itertools.product(enumerate(lines[:_TITLE_LINES], 1), ",;\t|"):
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
        yield number, delimiter, [tidy(cell).lower().replace(" ", "_") for cell in cells]


def _matches(names: list[str], required: Collection[str]) -> int:
    return sum(name in names for name in required)
