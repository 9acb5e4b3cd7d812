"""Reading CSV tables into validated rows."""

import csv
import io
from pathlib import Path
from typing import TypeVar

from pydantic import BeforeValidator, ValidationError

from shared.errors import InputError
from shared.record import Record, explain

LOWER, UPPER = BeforeValidator(str.lower), BeforeValidator(str.upper)
"""For words that people type in any case."""

Row = TypeVar("Row", bound=Record)


def read_table(path: Path, row_type: type[Row]) -> list[Row]:
    """Empty cells take the field's default. Empty rows and unknown columns are passed over."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8. Save it as CSV UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    table = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    lines = ([cell.strip() for cell in line] for line in table if "".join(line).strip())
    rows = []
    try:
        names = [name.lower().replace(" ", "_") for name in next(lines, [])]
        for name, field in row_type.model_fields.items():
            if names.count(name) > 1 or (field.is_required() and name not in names):
                raise InputError(f"{path} needs one column named {name} in its first line.")
        for cells in lines:
            if any(cells[len(names) :]):
                raise InputError(
                    f"{path}, line {table.line_num}, has more cells than there are column names."
                )
            rows.append(
                row_type.model_validate(
                    {name: cell for name, cell in zip(names, cells, strict=False) if cell}
                )
            )
    except ValidationError as error:
        raise InputError(f"{path}, line {table.line_num}: {explain(error)}.") from None
    except csv.Error as error:
        raise InputError(f"{path}, line {table.line_num}: {error}.") from None
    return rows
