"""Checking a table of lesions or marks against a study's images."""

from collections.abc import Sequence

from hub.reader_study.design import Study
from shared.cases.formatting import count
from shared.datasets.lesions import LesionRow, MarkRow
from shared.errors import InputError


def require_usable(study: Study, rows: Sequence[MarkRow] | Sequence[LesionRow]) -> None:
    """Raise unless there are rows, each lies wholly on one of the study's images, and none is repeated."""
    if not rows:
        raise InputError("The table has headings and no rows, so nothing was changed.")
    films, seen = {film.file: film for film in study.films}, set()
    for row in rows:
        if (film := films.get(row.file)) is None:
            raise InputError(f"The study has no image named {row.file}. Use the names in its list of images.")
        size = (row.width, row.height) if isinstance(row, LesionRow) else (0, 0)
        where = f"x {row.x:g}, y {row.y:g}" + (", {:g} by {:g}".format(*size) if any(size) else "")
        if not (film.holds(row.x, row.y) and film.holds(row.x + size[0], row.y + size[1])):
            raise InputError(
                f"{where} is not on {row.file}, which is {film.columns} by {film.rows}. "
                "Give places in its own pixels."
            )
        if (key := (row.file, row.kind, row.x, row.y, size)) in seen:
            raise InputError(f"The table has the {row.kind} at {where} on {row.file} twice. Keep one row.")
        seen.add(key)


def summarise(rows: Sequence[MarkRow] | Sequence[LesionRow], noun: str) -> str:
    """Say how much a table holds, such as "4 lesions on 3 images"."""
    return f"{count(len(rows), noun)} on {count(len({row.file for row in rows}), 'image')}"
