"""Setting reader studies up."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import sqlalchemy as sa
from pydantic import TypeAdapter

from hub.cases import event_log
from hub.reader_study.design import MAX_MODES, Mode, Plan, Study, StudyImage
from hub.tables import events, studies, study_cues, study_readings, users
from shared.cases.case import Case
from shared.cases.events import CadResult, CadState
from shared.cases.states import State
from shared.datasets.lesions import Lesion, MarkRow
from shared.errors import InputError, NotFoundError, RefusedError
from shared.imaging.marks import CadFindings, Mark
from shared.imaging.pictures import Stage
from shared.record import new_id
from shared.runtime.database import Database
from shared.wire.api import Role
from shared.wire.reader_study import ReaderTask

LESIONS = TypeAdapter(list[Lesion])


class Studies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Study]:
        """Newest first."""
        with self._database.read() as connection:
            found = map(Study.model_validate_json, connection.scalars(sa.select(studies.c.record)))
            return sorted(found, key=lambda study: -study.created_at)

    def one(self, study_id: str) -> Study:
        with self._database.read() as connection:
            return load(connection, study_id)

    def create(self, plan: Plan, actor: str) -> Study:
        if not (plan.cases and plan.readers):
            raise InputError("Choose at least one case and one reader.")
        with self._database.read() as connection:
            named = sa.select(users.c.name).where(users.c.role == Role.RADIOLOGIST.value)
            if strangers := set(plan.readers) - set(connection.scalars(named)):
                raise InputError(f"There is no radiologist named {min(strangers)}.")
            cases = [event_log.load(connection, case_id) for case_id in plan.cases]
            seq = event_log.head(connection)
        women = Counter((case.site, case.details.patient.id.casefold()) for case in cases)
        for case in cases:
            if women[case.site, case.details.patient.id.casefold()] > 1:
                raise InputError(f"Two cases are of patient {case.details.patient.id}. Choose one of them.")
        films = tuple(film for case in cases for film in _films(case, plan.task))
        chosen = plan.model_dump() | {"readers": dict.fromkeys(plan.readers).keys()}
        study = Study(**chosen, created_at=time.time(), seq=seq, films=films)
        with self._database.write() as connection:
            connection.execute(
                studies.insert(), {"id": study.id, "record": study.model_dump_json(), "lesions": "[]"}
            )
            event_log.administer(connection, actor, "created a study", study.name)
        return study

    def add_uncued_mode(self, study_id: str, name: str, actor: str) -> None:
        self._add_mode(study_id, name, None, actor)

    def add_cad_mode(self, study_id: str, name: str, actor: str) -> None:
        """The marks as they stand now, whatever CAD says later."""
        with self._database.read() as connection:
            study = load(connection, study_id)
            cues = {case_id: event_log.load(connection, case_id).cad for case_id in study.cases}
        for film in study.films:
            if cues[film.case].on(film.image) is None:
                raise RefusedError(f"CAD has not looked at {film.file}, so there are no marks to show on it.")
        self._add_mode(study_id, name, cues, actor)

    def add_table_mode(self, study_id: str, name: str, rows: Sequence[MarkRow], actor: str) -> None:
        study, marks = self.one(study_id), defaultdict(list)
        _require_images(study, rows)
        for row in sorted(rows, key=lambda row: -row.score):
            if row.shown:
                marks[row.file].append(Mark(**row.model_dump(exclude={"file"})))
        by_case: dict[str, dict[str, CadFindings]] = defaultdict(dict)
        for film in study.films:
            by_case[film.case][film.image] = CadFindings(marks=tuple(marks[film.file]))
        cues = {
            case_id: CadResult(state=CadState.DONE, images=tuple(found), findings=tuple(found.values()))
            for case_id, found in by_case.items()
        }
        self._add_mode(study_id, name, cues, actor)

    def remove_mode(self, study_id: str, name: str, actor: str) -> None:
        with self._database.write() as connection:
            study = _draft(connection, study_id)
            _change(connection, study, modes=tuple(mode for mode in study.modes if mode.name != name))
            its = study_cues.c.study_id == study_id, study_cues.c.mode == name
            connection.execute(study_cues.delete().where(*its))
            event_log.administer(connection, actor, "removed a study's mode", study.name)

    def set_lesions(self, study_id: str, lesions: list[Lesion], actor: str) -> None:
        """The truth may come, or be corrected, at any time: no reading depends on it."""
        with self._database.write() as connection:
            study = load(connection, study_id)
            _require_images(study, lesions)
            text = LESIONS.dump_json(lesions).decode()
            connection.execute(studies.update().where(studies.c.id == study_id).values(lesions=text))
            event_log.administer(connection, actor, "set a study's lesions", study.name)

    def start(self, study_id: str, actor: str) -> None:
        with self._database.write() as connection:
            study = _draft(connection, study_id)
            if not study.modes:
                raise RefusedError("Add a mode first.")
            rows = [
                {"id": new_id(), "study_id": study.id, "reader": reader, "place": place}
                | {"case_id": case_id, "mode": study.modes[mode].name}
                for number, reader in enumerate(study.readers)
                for place, (case_id, mode) in enumerate(study.order(number))
            ]
            connection.execute(study_readings.insert(), rows)
            _change(connection, study, started=True)
            event_log.administer(connection, actor, "started a study", study.name)

    def discard(self, study_id: str, actor: str) -> None:
        """Only while no reader's work would go with it."""
        with self._database.write() as connection:
            study, its = load(connection, study_id), study_readings.c.study_id == study_id
            if connection.scalar(sa.select(sa.func.count(study_readings.c.rated_at)).where(its)):
                raise RefusedError("This study has ratings, so it is kept.")
            connection.execute(study_readings.delete().where(its))
            connection.execute(study_cues.delete().where(study_cues.c.study_id == study_id))
            connection.execute(studies.delete().where(studies.c.id == study_id))
            event_log.administer(connection, actor, "discarded a study", study.name)

    def _add_mode(self, study_id: str, name: str, cues: dict[str, CadResult] | None, actor: str) -> None:
        with self._database.write() as connection:
            study = _draft(connection, study_id)
            count = sum(len(cues[film.case].shown_on(film.image)) for film in study.films) if cues else None
            mode = Mode(name=name, cues=count)
            if len(study.modes) == MAX_MODES:
                raise RefusedError(f"A study may have at most {MAX_MODES} modes.")
            if any(each.name.casefold() == mode.name.casefold() for each in study.modes):
                raise RefusedError(f"There is a mode named {mode.name} already.")
            for case_id, result in (cues or {}).items():
                row = {"study_id": study_id, "mode": mode.name, "case_id": case_id}
                connection.execute(study_cues.insert(), row | {"record": result.model_dump_json()})
            _change(connection, study, modes=(*study.modes, mode))
            event_log.administer(connection, actor, "added a study's mode", study.name)


def load(connection: sa.Connection, study_id: str) -> Study:
    if (record := connection.scalar(sa.select(studies.c.record).where(studies.c.id == study_id))) is None:
        raise NotFoundError("There is no such study.")
    return Study.model_validate_json(record)


def dropped(connection: sa.Connection, study: Study) -> set[str]:
    """The cases that the clinic has since taken back, or taken back or relabelled a film of."""
    kinds, images = events.c.kind.in_(("withdrawn", "relabelled")), {film.image for film in study.films}
    return {
        str(event.case)
        for event in event_log.read(
            connection, kinds, events.c.seq > study.seq, events.c.case_id.in_(study.cases)
        )
        if getattr(event.fact, "image", getattr(event.fact, "picture", None)) in (None, *images)
    }


def _draft(connection: sa.Connection, study_id: str) -> Study:
    if (study := load(connection, study_id)).started:
        raise RefusedError("The study has started, so its design is fixed.")
    return study


def _change(connection: sa.Connection, study: Study, **changes: object) -> None:
    record = study.model_copy(update=changes).model_dump_json()
    connection.execute(studies.update().where(studies.c.id == study.id).values(record=record))


def _films(case: Case, task: ReaderTask) -> Iterator[StudyImage]:
    hers, views = f"The case of patient {case.details.patient.id}", Counter[str]()
    is_whole = case.current_images and all(
        case.held(image.id).stage.reaches(Stage.COMPLETE) for image in case.current_images
    )
    if case.state is State.WITHDRAWN or not (case.finished and is_whole):
        raise RefusedError(f"{hers} is withdrawn, or has not all arrived. Leave it out.")
    for image in case.current_images:
        if task is ReaderTask.FINDINGS and image.spacing is None:
            raise RefusedError(f"{hers} has no pixel size, which the results must state. Leave it out.")
        views[view := str(image.label)] += 1
        yield StudyImage(
            case=case.id,
            image=image.id,
            file=f"#{case.id}/{view}" + f" {views[view]}" * (views[view] > 1),
            **{name: getattr(image, name) for name in ("label", "spacing", "rows", "columns")},
        )


def _require_images(study: Study, rows: Sequence[MarkRow | Lesion]) -> None:
    films = {film.file: film for film in study.films}
    for row in rows:
        if row.file not in films:
            raise InputError(f"The study has no image named {row.file}. Use the names in its list of images.")
        if not films[row.file].holds(row.x, row.y):
            raise InputError(f"x {row.x:g}, y {row.y:g} is not on {row.file}. Give places in its own pixels.")
