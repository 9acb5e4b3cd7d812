"""Numbers as people write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

from shared.cases.patients import tidy
from shared.errors import InputError

_TWO_WAYS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \u2019])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_PLAIN = re.compile(r"[+-]?(?:\d+|(?=[.,]\d))(?:([.,])\d*)?(?:[eE][+-]?\d+)?")


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """Return the decimal mark that a table's numbers are known to use, or None."""
    marks = {mark for cell in map(_clean, cells) if (mark := _mark_shown(cell))}
    if delimiter == "," and not marks:
        return "."
    # The spreadsheets that part cells with semicolons also group thousands with points.
    if len(marks) != 1 or (delimiter == ";" and "." in marks):
        return None
    return marks.pop()


def parse_number(cell: str, mark: str | None) -> float:
    """Read a number. One like 1.100 is read only if its mark is `mark`, the table's decimal mark."""
    text = _clean(cell)
    if found := _TWO_WAYS.fullmatch(text):
        whole, fraction = text.split(found[1])
        if found[1] != mark:
            decimal = f"{whole}{found[1]}{fraction}0"
            raise InputError(f"{text} can be read two ways. Write {whole}{fraction} or {decimal}")
    elif found := _GROUPED.fullmatch(text):
        text = text.replace(found[1], "")
    elif not _PLAIN.fullmatch(text):
        raise InputError(f"{cell[:20]!r} is not a number")
    return float(text.replace(",", "."))


def _clean(cell: str) -> str:
    return (cell if cell.isascii() else tidy(cell)).replace("\N{MINUS SIGN}", "-")


def _mark_shown(text: str) -> str | None:
    if _TWO_WAYS.fullmatch(text):
        return None
    if found := _GROUPED.fullmatch(text):
        return found[2]
    return found[1] if (found := _PLAIN.fullmatch(text)) else None
