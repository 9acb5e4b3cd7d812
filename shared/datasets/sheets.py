"""The cells of a workbook or a text file, before any column has a meaning."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial

import charset_normalizer
import python_calamine as calamine

from shared.errors import InputError

MAX_BYTES = 200 * 10**6
"""Of a file, and of a workbook once unpacked."""
_MAX_CELLS = 10**7
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods; .xls
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Excel's "CSV UTF-8", "Unicode text" and plain "CSV"

Cell = str | float
"""A float only where a workbook holds a number."""
Lines = Iterator[tuple[int, list[Cell]]]
"""Each row's number, from 1, and its cells."""


@dataclass(frozen=True)
class Grid:
    """One way to read a file as a grid: a workbook's sheet, or a text cut at one delimiter."""

    lines: Callable[[int], Lines]
    """Gives the rows below the given number."""
    head: list[list[Cell]]
    """The first rows, among which the column names are."""
    name: str = ""
    delimiter: str = ""


def read_sheets(title: str, data: bytes, head_rows: int) -> list[Grid]:
    """Return a workbook's visible sheets, or a text as each usual delimiter would cut it."""
    _require_small(title, len(data))
    if data.startswith(_WORKBOOK_SIGNATURES):
        return list(_workbook_sheets(title, data, head_rows))
    # No threshold: a table of ids and codes looks like noise to a judge of prose.
    text = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    ).best()
    if text is None:
        raise InputError(f"{title} is not a table. Save it as .xlsx or as CSV UTF-8.")
    lines = list(io.StringIO(str(text), newline=None))
    return [
        Grid(
            partial(_text_lines, title, lines, delimiter),
            [_cut(line, delimiter) for line in lines[:head_rows]],
            delimiter=delimiter,
        )
        for delimiter in ",;\t|"
    ]


def _require_small(title: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{title} holds over {MAX_BYTES // 10**6} MB. Keep only the columns that are needed."
        )


def _cut(line: str, delimiter: str) -> list[Cell]:
    return [*next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))]


def _text_lines(title: str, lines: list[str], delimiter: str, start: int) -> Lines:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start + 1
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = start + reader.line_num + 1
    except csv.Error:
        raise InputError(f"{title}, line {number}, has a quotation mark out of place.") from None


def _workbook_sheets(title: str, data: bytes, head_rows: int) -> Iterator[Grid]:
    try:
        if data.startswith(b"PK"):
            _require_small(title, sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(data)).filelist))
        book = calamine.load_workbook(io.BytesIO(data))
        for each in book.sheets_metadata:
            if (each.typ, each.visible) != (
                calamine.SheetTypeEnum.WorkSheet,
                calamine.SheetVisibleEnum.Visible,
            ):
                continue
            sheet = book.get_sheet_by_name(each.name, load_merged_cells=False)
            bottom, right = sheet.end or (0, 0)
            if bottom * right > _MAX_CELLS:
                raise InputError(f"{title} has a cell in row {bottom + 1}, column {right + 1}: too far out.")
            grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            rows = [list(map(_cell, row)) for row in grid]
            yield Grid(partial(_sheet_lines, rows), rows[:head_rows], name=each.name)
    except (calamine.CalamineError, zipfile.BadZipFile):
        raise InputError(
            f"{title} cannot be read as a workbook: it is damaged, too large or has a password. "
            "Save a copy as .xlsx or as CSV."
        ) from None


def _sheet_lines(rows: list[list[Cell]], start: int) -> Lines:
    return enumerate(rows[start:], start + 1)


def _cell(value: object) -> Cell:
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            return float(value)
        case datetime():
            return value.isoformat(" ")
        case date():
            return value.isoformat()
        case calamine.CellError():  # as an empty cell, #N/A would take the column's default
            return value.value
    return str(value).strip()
