"""A reader's turns in a study. Nothing here adds to a case's log, so nothing can reach a clinic."""

import contextlib
import threading
import time
from collections import defaultdict

import sqlalchemy as sa

from hub.archive.blobs import Blobs, DamagedLayerError, read_checked
from hub.archive.parts import Archive
from hub.cases import event_log
from hub.reader_study.blinding import alias, blinded, without_labels
from hub.reader_study.design import Study
from hub.reader_study.standing import dropped, load
from hub.tables import notes, study_cues, study_readings
from shared.cases.events import CadResult
from shared.errors import NotFoundError, RefusedError, TelemammoError
from shared.runtime.database import Database
from shared.wire.reader_study import Assignment, Rating, ReaderTask, StudyProgress

_DAY_S = 86_400
_ROW = study_readings.c


class Assignments:
    """Hands each reader the next case of a study, and takes the rating."""

    def __init__(self, database: Database, archive: Archive, blobs: Blobs) -> None:
        self._database, self._archive, self._blobs = database, archive, blobs
        self._making: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def offers(self, reader: str) -> list[StudyProgress]:
        """The studies in which the reader has cases left."""
        query = sa.select(_ROW.study_id).where(_ROW.reader == reader, _ROW.rated_at.is_(None)).distinct()
        with self._database.read() as connection:
            studies = [load(connection, study_id) for study_id in connection.scalars(query).all()]
            found = [_standing(connection, study, reader)[0] for study in studies]
        return sorted((each for each in found if each.done < each.total), key=lambda each: each.name)

    def take(self, study_id: str, reader: str) -> Assignment:
        """The same case, until it is rated."""
        with self._database.write() as connection:
            study = load(connection, study_id)
            offer, due = _standing(connection, study, reader)
            if not due:
                return Assignment(offer=offer, case=None)
            row = due[0]
            if row.opened_at is None:
                opened = study_readings.update().where(_ROW.id == row.id).values(opened_at=time.time())
                connection.execute(opened)
                event_log.administer(
                    connection, reader, "read in a study", f"{study.name}, case #{row.case_id}"
                )
            which = study_cues.c.study_id, study_cues.c.mode, study_cues.c.case_id
            record = connection.scalar(
                sa.select(study_cues.c.record).where(sa.tuple_(*which) == (study_id, row.mode, row.case_id))
            )
            case = event_log.load(connection, row.case_id)
        images = [film.image for film in study.films if film.case == case.id]
        cues = CadResult.model_validate_json(record) if record else None
        return Assignment(offer=offer, case=blinded(case, images, cues, row.id))

    def rate(self, reading_id: str, reader: str, rating: Rating) -> None:
        """The first rating stands, so sending one again is safe."""
        with self._database.write() as connection:
            row = _opened(connection, reading_id, reader)
            study = load(connection, row.study_id)
            if not (row.rated_at or study.is_open_to(reader)):
                raise RefusedError("The admin has ended this study, or your part in it.")
            is_recall = study.task is ReaderTask.RECALL
            if is_recall != (rating.recall is not None) or (is_recall and rating.findings):
                raise RefusedError(f"This study asks for {study.task} alone.")
            films = {alias(row.id, film.image): film for film in study.films if film.case == row.case_id}
            findings = []
            for each in rating.findings:
                if not (each.image in films and films[each.image].holds(each.x, each.y)):
                    raise RefusedError("A finding is not on one of this case's images.")
                findings.append(each.model_copy(update={"image": films[each.image].image}))
            record = Rating(findings=tuple(findings), recall=rating.recall).model_dump_json()
            unrated = study_readings.update().where(_ROW.id == row.id, _ROW.rated_at.is_(None))
            connection.execute(unrated.values(rated_at=time.time(), rating=record))

    def picture(self, reading_id: str, picture_id: str, reader: str) -> bytes:
        with self._database.read() as connection:
            row = _opened(connection, reading_id, reader)
            films = load(connection, row.study_id).films
        images = {alias(row.id, film.image): film.image for film in films if film.case == row.case_id}
        if row.rated_at or picture_id not in images:
            raise NotFoundError("The reading has no such picture.")
        return self._unlabelled(row.case_id, images[picture_id])

    def prepare(self, study_id: str, reader: str) -> None:
        """Covering a film's label takes seconds, so the next case's is done while this one is read."""
        with self._database.read() as connection:
            study = load(connection, study_id)
            coming = [row.case_id for row in _standing(connection, study, reader)[1][:2]]
        for case_id in coming:
            for film in reversed(study.films):  # the workstation asks from the other end
                if film.case == case_id:
                    with contextlib.suppress(TelemammoError, OSError):  # told when the picture is asked for
                        self._unlabelled(film.case, film.image)

    def _unlabelled(self, case_id: str, image_id: str) -> bytes:
        """Kept beside the layers. A backup leaves it out, since it can be made again."""
        name = f"unlabelled/{case_id}/{image_id}"
        with self._making[name]:
            with self._database.read() as connection:
                digest = connection.scalar(sa.select(notes.c.value).where(notes.c.name == name))
                case = event_log.load(connection, case_id)
            if digest:
                with contextlib.suppress(FileNotFoundError, DamagedLayerError):
                    return read_checked(self._blobs, digest)
            sent = self._archive.codestream(case, image_id)
            data = without_labels(case.images[image_id], sent)
            self._archive.require_room(len(data))
            digest = self._blobs.put(data)
            with self._database.write() as connection:
                connection.execute(notes.delete().where(notes.c.name == name))
                connection.execute(notes.insert(), {"name": name, "value": digest})
            return data


def _standing(connection: sa.Connection, study: Study, reader: str) -> tuple[StudyProgress, list[sa.Row]]:
    """With the readings that the gap allows now: one that is open, then the rest in their order."""
    columns = _ROW["id", "case_id", "mode", "opened_at", "rated_at"]
    query = sa.select(*columns).where(_ROW.study_id == study.id, _ROW.reader == reader).order_by(_ROW.place)
    if not (every_row := connection.execute(query).all()):
        raise NotFoundError("There is no such study.")
    gone, now = dropped(connection, study), time.time()
    rows = [
        row for row in every_row if row.case_id not in gone and (row.rated_at or study.is_open_to(reader))
    ]
    free_at = {row.case_id: row.rated_at + study.gap_days * _DAY_S for row in rows if row.rated_at}
    coming: dict[str, sa.Row] = {}
    for row in rows:
        if not row.rated_at:
            coming.setdefault(row.case_id, row)
    waits_s = {case_id: max(0, free_at.get(case_id, now) - now) for case_id in coming}
    offer = StudyProgress(
        study=study.id,
        name=study.name,
        task=study.task,
        done=sum(bool(row.rated_at) for row in rows),
        total=len(rows),
        wait_s=min(waits_s.values(), default=0),
    )
    due = [row for row in coming.values() if not waits_s[row.case_id]]
    return offer, sorted(due, key=lambda row: row.opened_at is None)


def _opened(connection: sa.Connection, reading_id: str, reader: str) -> sa.Row:
    own = _ROW.id == reading_id, _ROW.reader == reader, _ROW.opened_at.is_not(None)
    if (row := connection.execute(study_readings.select().where(*own)).first()) is None:
        raise NotFoundError("There is no such reading.")
    return row
