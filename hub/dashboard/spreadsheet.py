"""Downloads that a spreadsheet shows as they are."""

import csv
import io
import itertools
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Literal

from fastapi import Response
from fastapi.responses import StreamingResponse

from shared.errors import InputError

Format = Literal["csv", "xlsx"]

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_MAX_WORKBOOK_ROWS = 150_000  # a workbook is built in memory
_ROWS_AT_ONCE = 2000
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # and their full-width forms


def download(
    name: str, headings: Sequence[str], rows: Iterable[Sequence[object]], form: Format = "csv"
) -> Response:
    """Return a table as a file. Only a workbook keeps a spreadsheet from turning the id 00201 into 201."""
    disposition = {"Content-Disposition": f'attachment; filename="{name}.{form}"'}
    if form == "xlsx":
        return Response(_workbook(headings, rows), headers=disposition, media_type=_XLSX)
    return StreamingResponse(
        _pieces(itertools.chain([headings], rows)), headers=disposition, media_type="text/csv"
    )


def download_all(
    name: str, tables: Mapping[str, tuple[Sequence[str], Iterable[Sequence[object]]]]
) -> Response:
    """A ZIP of tables, by path. They are for other programs, so no number is rounded."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, (headings, rows) in tables.items():
            exact = (
                [Decimal(str(each)) if isinstance(each, float) else each for each in row] for row in rows
            )
            archive.writestr(path, "".join(_pieces(itertools.chain([headings], exact))))
    disposition = {"Content-Disposition": f'attachment; filename="{name}.zip"'}
    return Response(data.getvalue(), headers=disposition, media_type="application/zip")


def case_cell(case_id: str | None) -> str:
    """Without the sign, an id such as 12e4567890123456 would be read as a number."""
    return f"#{case_id}" if case_id else ""


def _pieces(rows: Iterator[Sequence[object]]) -> Iterator[str]:
    yield "\ufeff"  # without it, Excel does not read UTF-8
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in batch)
        yield text.getvalue()


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return round(cell, 1) if isinstance(cell, float) else cell
    # Where the list separator is a semicolon, a spreadsheet starts a new cell at each one.
    return ";".join(
        f"'{part}" if part.lstrip().startswith(_FORMULA_STARTS) else part for part in cell.split(";")
    )


def _workbook(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    import xlsxwriter

    if len(rows := list(itertools.islice(rows, _MAX_WORKBOOK_ROWS + 1))) > _MAX_WORKBOOK_ROWS:
        raise InputError(f"That is over {_MAX_WORKBOOK_ROWS:,} rows. Choose fewer days, or download the CSV.")
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"in_memory": True}) as book:  # or ids would lie in temporary files
        sheet, as_text = book.add_worksheet(), book.add_format({"num_format": "@"})
        sheet.write_row(0, 0, headings, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(headings) - 1, 20)
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row):
                if isinstance(cell, int | float):
                    sheet.write_number(number, column, cell)
                elif cell:
                    sheet.write_string(number, column, str(cell), as_text)
    return data.getvalue()
