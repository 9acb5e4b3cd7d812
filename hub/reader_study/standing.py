"""How far a study has got, and who and what has dropped out of it."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import sqlalchemy as sa
from pydantic import TypeAdapter

from hub.cases import event_log
from hub.reader_study.design import Study
from hub.tables import events, studies, study_readings
from shared.cases.events import ImageRelabelled, Withdrawn
from shared.datasets.lesions import LesionRow
from shared.errors import NotFoundError

LESIONS = TypeAdapter(list[LesionRow])


class StudyState(StrEnum):
    """Where a study is in its life."""

    DRAFT = "Draft"
    READING = "Being read"
    FINISHED = "Finished"
    ENDED = "Ended early"


@dataclass(frozen=True)
class Standing:
    """A study's state and counts, as every page shows them."""

    study: Study
    dropped_cases: dict[str, str]
    """With the reason for each."""
    rated: Counter[tuple[str, str]]
    """By reader and mode, of the cases that remain."""
    has_ratings: bool
    """Those of dropped cases included."""

    @classmethod
    def of(cls, connection: sa.Connection, study: Study) -> Self:
        gone, row = dropped(connection, study), study_readings.c
        query = sa.select(row.reader, row.mode, sa.func.count().filter(row.case_id.not_in(gone)))
        query = query.where(row.study_id == study.id, row.rated_at.is_not(None)).group_by(
            row.reader, row.mode
        )
        counts = {(reader, mode): count for reader, mode, count in connection.execute(query)}
        return cls(study, gone, Counter(counts), bool(counts))

    @property
    def cases(self) -> int:
        return len(self.study.cases) - len(self.dropped_cases)

    @property
    def readers(self) -> list[str]:
        """Those who have not been dropped."""
        return [reader for reader in self.study.readers if reader not in self.study.dropped_readers]

    @property
    def finished_readers(self) -> list[str]:
        """Those who have read every case in every mode. Averages are of these alone."""
        return [reader for reader in self.readers if 0 < self.done_by(reader) == self.readings_each]

    @property
    def readings_each(self) -> int:
        return self.cases * len(self.study.modes)

    @property
    def readings(self) -> int:
        return self.readings_each * len(self.readers)

    @property
    def readings_done(self) -> int:
        return sum(map(self.done_by, self.readers))

    @property
    def state(self) -> StudyState:
        if not self.study.started:
            return StudyState.DRAFT
        if self.finished_readers == self.readers:
            return StudyState.FINISHED
        return StudyState.ENDED if self.study.ended or not self.cases else StudyState.READING

    def done_by(self, reader: str) -> int:
        return sum(self.rated[reader, mode.name] for mode in self.study.modes)

    def left_out(self) -> list[tuple[str, str, str]]:
        """Return the kind, name and reason of each case, and of each reader who is not in the averages."""
        found = [("case", f"#{case_id}", reason) for case_id, reason in self.dropped_cases.items()]
        for reader in self.study.readers:
            how_far = f"{self.done_by(reader)} of {self.readings_each} readings"
            if reader in self.study.dropped_readers:
                found.append(("reader", reader, f"dropped after {how_far}"))
            elif self.study.started and reader not in self.finished_readers:
                found.append(("reader", reader, f"unfinished, with {how_far}"))
        return found


def load(connection: sa.Connection, study_id: str) -> Study:
    """Return a study, or raise NotFoundError."""
    if (record := connection.scalar(sa.select(studies.c.record).where(studies.c.id == study_id))) is None:
        raise NotFoundError("There is no such study.")
    return Study.model_validate_json(record)


def load_lesions(connection: sa.Connection, study_id: str) -> list[LesionRow]:
    """Return a study's true lesions."""
    truth = sa.select(studies.c.lesions).where(studies.c.id == study_id)
    return LESIONS.validate_json(connection.execute(truth).scalar_one())


def dropped(connection: sa.Connection, study: Study) -> dict[str, str]:
    """Return the cases that the clinic has since taken back or changed a film of, with the reason for each."""
    kinds, images = events.c.kind.in_(("withdrawn", "relabelled")), {film.image for film in study.films}
    found = {}
    for event in event_log.read(
        connection, kinds, events.c.seq > study.seq, events.c.case_id.in_(study.cases)
    ):
        match event.fact:
            case Withdrawn(picture=None):
                found[str(event.case)] = "the clinic withdrew it"
            case Withdrawn(picture=picture) if picture in images:
                found[str(event.case)] = "the clinic withdrew one of its films"
            case ImageRelabelled(image=image) if image in images:
                found[str(event.case)] = "the clinic relabelled one of its films"
    return found
