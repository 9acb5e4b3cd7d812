"""What a study's readers said, in the tables that `cad evaluate` and `study agreement` read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import sqlalchemy as sa

from hub.reader_study.design import StudyImage
from hub.reader_study.studies import LESIONS, dropped, load
from hub.tables import studies, study_cues, study_readings
from shared.cases.events import CadResult
from shared.datasets.lesions import Lesion, MarkRow
from shared.imaging.marks import Mark
from shared.runtime.database import Database
from shared.wire.reader_study import Rating, ReaderTask, StudyFinding

Table = tuple[list[str], list[list[object]]]
"""Headings and rows."""


class Rated(NamedTuple):
    mode: str
    reader: str
    case: str
    rating: Rating

    def findings_on(self, film: StudyImage) -> list[StudyFinding]:
        return [each for each in self.rating.findings if each.image == film.image]


class Misses(NamedTuple):
    """Counts of lesions, as in tables 3 and 4 of the cueing paper."""

    mode: str
    reader: str
    cued: int = 0
    cued_missed: int = 0
    cued_missed_found_without_cues: int = 0
    uncued: int = 0
    uncued_missed: int = 0
    uncued_missed_found_without_cues: int = 0


class Results:
    """Only what has been rated counts, so a case that is still unread is no miss."""

    def __init__(self, database: Database, study_id: str) -> None:
        rated = sa.select(*study_readings.c["mode", "reader", "case_id", "rating"]).where(
            study_readings.c.study_id == study_id, study_readings.c.rating.is_not(None)
        )
        with database.read() as connection:
            self.study = load(connection, study_id)
            self.dropped = dropped(connection, self.study)
            self.rated = [
                Rated(mode, reader, case_id, Rating.model_validate_json(rating))
                for mode, reader, case_id, rating in sorted(map(tuple, connection.execute(rated)))
                if case_id not in self.dropped
            ]
            truth = sa.select(studies.c.lesions).where(studies.c.id == study_id)
            self.lesions = LESIONS.validate_json(connection.execute(truth).scalar_one())
            self._cues = {
                (row.mode, row.case_id): CadResult.model_validate_json(row.record)
                for row in connection.execute(study_cues.select().where(study_cues.c.study_id == study_id))
            }
        self._films, self._lesions = defaultdict(list), defaultdict(list)
        for film in self.study.films:
            self._films[film.case].append(film)
        for lesion in self.lesions:
            self._lesions[lesion.file].append(lesion)

    def progress(self) -> Counter[tuple[str, str]]:
        """How many cases each reader has rated in each mode."""
        return Counter((each.reader, each.mode) for each in self.rated)

    def misses(self) -> list[Misses]:
        """A lesion is cued, or found, by a mark of its kind inside its box."""
        plain = {mode.name for mode in self.study.modes if mode.cues is None}
        trials = [
            (each, film, lesion, _is_hit(lesion, each.findings_on(film)))
            for each, film in self._films_read()
            for lesion in self._lesions[film.file]
            if lesion.needs_mark
        ]
        unaided = {(each.reader, lesion) for each, _, lesion, found in trials if found and each.mode in plain}
        counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for each, film, lesion, found in trials:
            cues, count = self._cues.get((each.mode, each.case)), counts[each.mode, each.reader]
            area = "cued" if cues and _is_hit(lesion, cues.shown_on(film.image)) else "uncued"
            count[area] += 1
            count[f"{area}_missed"] += not found
            count[f"{area}_missed_found_without_cues"] += not found and (each.reader, lesion) in unaided
        every = ((mode.name, reader) for mode in self.study.modes for reader in self.study.readers)
        return [Misses(key[0], key[1], **counts[key]) for key in every if key in counts]

    def tables(self) -> dict[str, Table]:
        """By path: a folder for each mode that has been read."""
        tables: dict[str, Table] = {}
        for mode in dict.fromkeys(each.mode for each in self.rated):
            if self.study.task is ReaderTask.RECALL:
                said = [
                    [f"#{e.case}", e.reader, int(bool(e.rating.recall))] for e in self.rated if e.mode == mode
                ]
                tables[f"{mode}/decisions.csv"] = ["case", "reader", "recall"], said
            else:
                tables |= {f"{mode}/{name}": table for name, table in self._labelled_folder(mode).items()}
        if misses := self.misses():
            tables["misses.csv"] = list(Misses._fields), [list(each) for each in misses]
        return tables

    def _labelled_folder(self, mode: str) -> dict[str, Table]:
        """Readers are pooled: each reading of a film is an image, and its reader stands in `exam`."""
        images: list[list[object]] = []
        lesions: list[list[object]] = []
        marks: list[list[object]] = []
        for each, film in self._films_read():
            if each.mode == mode and film.spacing:
                file, label, spacing = f"{film.file}/{each.reader}", film.label, film.spacing
                images.append(
                    [
                        file,
                        f"#{film.case}",
                        label.side,
                        label.view,
                        spacing.row_mm,
                        spacing.column_mm,
                        each.reader,
                    ]
                )
                lesions += ([*(dict(one) | {"file": file}).values()] for one in self._lesions[film.file])
                marks += ([file, one.kind, one.x, one.y, one.score, 1] for one in each.findings_on(film))
        return {
            "images.csv": (["file", "patient", "laterality", "view", "row_mm", "column_mm", "exam"], images),
            "lesions.csv": (list(Lesion.model_fields), lesions),
            "marks.csv": (list(MarkRow.model_fields), marks),
        }

    def _films_read(self) -> Iterator[tuple[Rated, StudyImage]]:
        return ((each, film) for each in self.rated for film in self._films[each.case])


def _is_hit(lesion: Lesion, marks: Iterable[Mark | StudyFinding]) -> bool:
    return any(mark.kind is lesion.kind and lesion.holds((mark.x, mark.y)) for mark in marks)
