"""What a study's readers said, in the tables that `cad evaluate` and `study agreement` read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import sqlalchemy as sa

from hub.reader_study.agreement import Agreement, DecisionRow, OutcomeRow, agreement
from hub.reader_study.design import StudyImage
from hub.reader_study.standing import Standing, load, load_lesions
from hub.tables import study_cues, study_readings
from shared.cases.events import CadResult
from shared.datasets.lesions import LesionRow, MarkRow
from shared.imaging.marks import Mark
from shared.runtime.database import Database
from shared.wire.reader_study import Rating, ReaderTask, StudyFinding

ResultsTable = tuple[list[str], list[list[object]]]
"""Headings and rows."""

_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)($|\.)", re.IGNORECASE)


class Rated(NamedTuple):
    """One reading that has been done."""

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


class RecallRates(NamedTuple):
    """One mode of a recall study."""

    mode: str
    readers: dict[str, tuple[int, int]]
    """Cases recalled and cases read, by each reader who has read any."""
    average: float | None
    """Of the rates of the readers who have finished."""
    agreement: Agreement | None
    """None while no case that has been read has an outcome."""


class Results:
    """A study's ratings. Only what has been rated counts, so a case that is still unread is no miss."""

    def __init__(self, database: Database, study_id: str) -> None:
        rated = sa.select(*study_readings.c["mode", "reader", "case_id", "rating"]).where(
            study_readings.c.study_id == study_id, study_readings.c.rating.is_not(None)
        )
        with database.read() as connection:
            self.study = load(connection, study_id)
            self.standing = Standing.of(connection, self.study)
            self.rated = [
                Rated(mode, reader, case_id, Rating.model_validate_json(rating))
                for mode, reader, case_id, rating in sorted(map(tuple, connection.execute(rated)))
                if case_id not in self.standing.dropped_cases
            ]
            self.lesions = load_lesions(connection, study_id)
            self._cues = {
                (row.mode, row.case_id): CadResult.model_validate_json(row.record)
                for row in connection.execute(study_cues.select().where(study_cues.c.study_id == study_id))
            }
        self._finished = self.standing.finished_readers
        self._films, self._lesions = defaultdict(list), defaultdict(list)
        for film in self.study.films:
            self._films[film.case].append(film)
        for lesion in self.lesions:
            self._lesions[lesion.file].append(lesion)

    def recall_rates(self, final_results: Mapping[str, bool]) -> list[RecallRates]:
        """For each mode that has been read. An uploaded outcome outranks a final result on file."""
        known = {**final_results, **self.study.outcomes}
        outcomes = [OutcomeRow(case=case, recall=known[case]) for case in self.study.cases if case in known]
        found = []
        for mode in self._modes_read():
            said = self._decisions(mode)
            read, recalled = (
                Counter(row.reader for row in said),
                Counter(row.reader for row in said if row.recall),
            )
            rates = [recalled[reader] / read[reader] for reader in self._finished]
            compared = agreement(said, outcomes) if any(row.case in known for row in said) else None
            counts = {
                reader: (recalled[reader], read[reader]) for reader in self.study.readers if read[reader]
            }
            found.append(RecallRates(mode, counts, fmean(rates) if rates else None, compared))
        return found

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

    def tables(self) -> dict[str, ResultsTable]:
        """By path: a folder for each mode that has been read, and who and what dropped out."""
        tables: dict[str, ResultsTable] = {}
        folders = _folder_names([mode.name for mode in self.study.modes])
        # Until someone has finished, the pool is of those who still may.
        pooled = self._finished or self.standing.readers
        others = [reader for reader in self.study.readers if reader not in pooled]
        for mode in self._modes_read():
            if self.study.task is ReaderTask.RECALL:
                said: list[list[object]] = [
                    [f"#{row.case}", row.reader, int(row.recall), int(row.finished)]
                    for row in self._decisions(mode)
                ]
                tables[f"{folders[mode]}/decisions.csv"] = ["case", "reader", "recall", "finished"], said
                continue
            for folder, readers in ((folders[mode], pooled), (f"{folders[mode]}/unfinished", others)):
                if (its := self._labelled_folder(mode, readers))["images.csv"][1]:
                    tables |= {f"{folder}/{name}": table for name, table in its.items()}
        if misses := self.misses():
            tables["misses.csv"] = list(Misses._fields), [list(each) for each in misses]
        if left_out := self.standing.left_out():
            tables["left_out.csv"] = ["what", "name", "reason"], [list(each) for each in left_out]
        return tables

    def _modes_read(self) -> list[str]:
        read = {each.mode for each in self.rated}
        return [mode.name for mode in self.study.modes if mode.name in read]

    def _decisions(self, mode: str) -> list[DecisionRow]:
        return [
            DecisionRow.model_construct(
                case=each.case,
                reader=each.reader,
                recall=bool(each.rating.recall),
                finished=each.reader in self._finished,
            )
            for each in self.rated
            if each.mode == mode
        ]

    def _labelled_folder(self, mode: str, readers: Sequence[str]) -> dict[str, ResultsTable]:
        """Readers are pooled: each reading of a film is an image, and its reader stands in `exam`."""
        images: list[list[object]] = []
        lesions: list[list[object]] = []
        marks: list[list[object]] = []
        for each, film in self._films_read():
            if each.mode == mode and each.reader in readers and film.spacing:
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
            "lesions.csv": (list(LesionRow.model_fields), lesions),
            "marks.csv": (list(MarkRow.model_fields), marks),
        }

    def _films_read(self) -> Iterator[tuple[Rated, StudyImage]]:
        return ((each, film) for each in self.rated for film in self._films[each.case])


def _is_hit(lesion: LesionRow, marks: Iterable[Mark | StudyFinding]) -> bool:
    return any(mark.kind is lesion.kind and lesion.holds((mark.x, mark.y)) for mark in marks)


def _folder_names(modes: list[str]) -> dict[str, str]:
    """Names that every file system takes, and that differ."""
    folders: dict[str, str] = {}
    for number, mode in enumerate(modes, 1):
        name = re.sub(r'[/:*?"<>|]', "_", mode).strip(". ")
        taken = {"", "misses.csv", "left_out.csv", *map(str.casefold, folders.values())}
        while name.casefold() in taken or _WINDOWS_DEVICE.match(name):
            name = f"{number} {name}".strip()
        folders[mode] = name
    return folders
