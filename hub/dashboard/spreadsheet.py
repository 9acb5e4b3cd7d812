"""CSV that a spreadsheet shows as it is."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence

from fastapi.responses import StreamingResponse

_ROWS_AT_ONCE = 2000
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # and their full-width forms


def download(name: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> StreamingResponse:
    disposition = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(
        _pieces(itertools.chain([headings], rows)), headers=disposition, media_type="text/csv"
    )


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
