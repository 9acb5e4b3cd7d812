"""CSV that a spreadsheet shows as it is, and CSV that an admin uploads."""

import csv
import io
import itertools
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

from fastapi import Response, UploadFile
from fastapi.responses import StreamingResponse

from shared.datasets.tables import Row, parse_table
from shared.errors import InputError

_ROWS_AT_ONCE = 2000
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # and their full-width forms


def download(name: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> StreamingResponse:
    disposition = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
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


def uploaded(file: UploadFile | None, row_type: type[Row]) -> list[Row]:
    if not (file and file.filename):
        raise InputError("Choose a CSV file.")
    return parse_table(file.filename, file.file.read(), row_type)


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
