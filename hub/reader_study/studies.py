"""Setting reader studies up, and ending them."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from hub.cases import event_log
from hub.reader_study.agreement import OutcomeRow, by_case
from hub.reader_study.blinding import screening_views
from hub.reader_study.design import MAX_MODES, Mode, Plan, Study, StudyImage
from hub.reader_study.results import Results
from hub.reader_study.standing import LESIONS, Standing, StudyState, load, load_lesions
from hub.reader_study.uploads import require_usable
from hub.tables import studies, study_cues, study_readings, users
from shared.cases.case import Case
from shared.cases.events import CadResult, CadState
from shared.cases.states import State
from shared.datasets.lesions import LesionRow, MarkRow
from shared.errors import InputError, RefusedError
from shared.imaging.marks import CadFindings, Mark
from shared.imaging.pictures import Stage
from shared.record import new_id
from shared.runtime.database import Database
from shared.wire.api import Role
from shared.wire.reader_study import ReaderTask

_Cues = Mapping[str, CadResult]
"""By case."""


class Studies:
    """The hub's reader studies, as an admin changes them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Standing]:
        """Newest first."""
        with self._database.read() as connection:
            found = map(Study.model_validate_json, connection.scalars(sa.select(studies.c.record)).all())
            return [
                Standing.of(connection, each) for each in sorted(found, key=lambda each: -each.created_at)
            ]

    def one(self, study_id: str) -> Study:
        with self._database.read() as connection:
            return load(connection, study_id)

    def results(self, study_id: str) -> Results:
        return Results(self._database, study_id)

    def cases_of(self, study: Study) -> dict[str, Case]:
        with self._database.read() as connection:
            return {case_id: event_log.load(connection, case_id) for case_id in study.cases}

    def create(self, plan: Plan, actor: str) -> Study:
        study = Study(**self._design(plan)[0], created_at=time.time())
        with self._database.write() as connection:
            connection.execute(
                studies.insert(), {"id": study.id, "record": study.model_dump_json(), "lesions": "[]"}
            )
            event_log.administer(connection, actor, "created a study", study.name)
        return study

    def revise(self, study_id: str, plan: Plan, actor: str) -> None:
        """Change a draft's plan. Its modes stay, and so do the cues and lesions on the images that it keeps."""
        design, cases = self._design(plan)
        with self._database.write() as connection:
            before = _draft(connection, study_id)
            study, modes = Study.model_validate(dict(before) | design), []
            for mode in before.modes:
                cues = _stored_cues(connection, study_id, mode.name)
                if mode.from_cad or any(each.algorithm for each in cues.values()):
                    cues = _cad_cues(study, cases)
                modes.append(_store_cues(connection, study, mode, None if mode.cues is None else cues))
            kept = {film.file for film in set(study.films) & set(before.films)}
            _store_lesions(
                connection, study, [each for each in load_lesions(connection, study_id) if each.file in kept]
            )
            _change(connection, study, actor, "changed a study's plan", modes=tuple(modes))

    def add_uncued_mode(self, study_id: str, name: str, actor: str) -> None:
        self._add_mode(study_id, Mode(name=name, cues=None), None, actor)

    def add_cad_mode(self, study_id: str, name: str, actor: str) -> None:
        """The marks as they stand now, whatever CAD says later."""
        study = self.one(study_id)
        self._add_mode(
            study_id, Mode(name=name, cues=0, from_cad=True), _cad_cues(study, self.cases_of(study)), actor
        )

    def add_table_mode(self, study_id: str, name: str, rows: Sequence[MarkRow], actor: str) -> None:
        study, marks = self.one(study_id), defaultdict(list)
        require_usable(study, rows)
        for row in sorted(rows, key=lambda row: -row.score):
            if row.shown:
                marks[row.file].append(Mark(**row.model_dump(exclude={"file"})))
        if not marks:
            raise InputError("None of the table's marks is shown, so the mode would have no cues.")
        found: dict[str, dict[str, CadFindings]] = defaultdict(dict)
        for film in study.films:
            found[film.case][film.image] = CadFindings(marks=tuple(marks[film.file]))
        cues = {case_id: _as_result(findings) for case_id, findings in found.items()}
        self._add_mode(study_id, Mode(name=name, cues=0), cues, actor)

    def remove_mode(self, study_id: str, name: str, actor: str) -> None:
        with self._database.write() as connection:
            study = _draft(connection, study_id)
            connection.execute(study_cues.delete().filter_by(study_id=study_id, mode=name))
            modes = tuple(mode for mode in study.modes if mode.name != name)
            _change(connection, study, actor, "removed a study's mode", name, modes=modes)

    def set_lesions(self, study_id: str, lesions: list[LesionRow], actor: str) -> None:
        """The truth may come, or be corrected, at any time: no reading depends on it."""
        with self._database.write() as connection:
            study = load(connection, study_id)
            require_usable(study, lesions)
            _store_lesions(connection, study, lesions)
            event_log.administer(connection, actor, "set a study's lesions", study.name)

    def set_outcomes(self, study_id: str, rows: Sequence[OutcomeRow], actor: str) -> int:
        """Add to a recall study's clinical outcomes, and return how many of its cases the rows name."""
        given = by_case(rows)
        with self._database.write() as connection:
            study = load(connection, study_id)
            if not (named := {case_id: given[case_id].recall for case_id in study.cases if case_id in given}):
                raise InputError(
                    "The table names none of the study's cases. Name them as its list of images does."
                )
            _change(connection, study, actor, "set a study's outcomes", outcomes=study.outcomes | named)
        return len(named)

    def start(self, study_id: str, actor: str) -> None:
        with self._database.write() as connection:
            study = _draft(connection, study_id)
            if not study.modes:
                raise RefusedError("Add a mode first.")
            _require_radiologists(connection, study.readers)
            rows = [
                {"id": new_id(), "study_id": study.id, "reader": reader, "place": place}
                | {"case_id": case_id, "mode": study.modes[mode].name}
                for number, reader in enumerate(study.readers)
                for place, (case_id, mode) in enumerate(study.order(number))
            ]
            connection.execute(study_readings.insert(), rows)
            _change(connection, study, actor, "started a study", started=True)

    def end(self, study_id: str, actor: str) -> None:
        """Offer no more readings, and keep those that are done."""
        with self._database.write() as connection:
            _change(connection, _being_read(connection, study_id).study, actor, "ended a study", ended=True)

    def drop_reader(self, study_id: str, reader: str, actor: str) -> None:
        """Let the study finish without a reader, whose ratings are kept and left out of the averages."""
        with self._database.write() as connection:
            standing = _being_read(connection, study_id)
            if reader not in standing.readers:
                raise RefusedError(f"{reader} is not reading this study.")
            if standing.readers == [reader]:
                raise RefusedError(f"{reader} is the last reader. End the study instead.")
            gone = (*standing.study.dropped_readers, reader)
            _change(
                connection, standing.study, actor, "dropped a study's reader", reader, dropped_readers=gone
            )

    def discard(self, study_id: str, actor: str) -> None:
        """Only while no reader's work would go with it."""
        with self._database.write() as connection:
            study = load(connection, study_id)
            if Standing.of(connection, study).has_ratings:
                raise RefusedError("This study has ratings, so it is kept. End it instead.")
            for table in (study_readings, study_cues):
                connection.execute(table.delete().filter_by(study_id=study_id))
            connection.execute(studies.delete().where(studies.c.id == study_id))
            event_log.administer(connection, actor, "discarded a study", study.name)

    def _design(self, plan: Plan) -> tuple[dict[str, Any], dict[str, Case]]:
        """The fields of a study that follow from its plan, and its cases."""
        if not (plan.cases and plan.readers):
            raise InputError("Choose at least one case and one reader.")
        with self._database.read() as connection:
            _require_radiologists(connection, plan.readers)
            cases = {case_id: event_log.load(connection, case_id) for case_id in plan.cases}
            seq = event_log.head(connection)
        women = Counter((case.site, case.details.patient.id.casefold()) for case in cases.values())
        for case in cases.values():
            if women[case.site, case.details.patient.id.casefold()] > 1:
                raise InputError(f"Two cases are of patient {case.details.patient.id}. Choose one of them.")
        films = tuple(film for case in cases.values() for film in _films(case, plan.task))
        once_each = {"cases": tuple(cases), "readers": tuple(dict.fromkeys(plan.readers))}
        return plan.model_dump() | once_each | {"seq": seq, "films": films}, cases

    def _add_mode(self, study_id: str, mode: Mode, cues: _Cues | None, actor: str) -> None:
        with self._database.write() as connection:
            study = _draft(connection, study_id)
            if len(study.modes) == MAX_MODES:
                raise RefusedError(f"A study may have at most {MAX_MODES} modes.")
            if any(each.name.casefold() == mode.name.casefold() for each in study.modes):
                raise RefusedError(f"There is a mode named {mode.name} already.")
            modes = (*study.modes, _store_cues(connection, study, mode, cues))
            _change(connection, study, actor, "added a study's mode", mode.name, modes=modes)


def has_cad(case: Case, films: Sequence[StudyImage]) -> bool:
    """Return whether CAD has looked at each of a case's images that a study shows."""
    return all(case.cad.on(film.image) is not None for film in films if film.case == case.id)


def _draft(connection: sa.Connection, study_id: str) -> Study:
    if (study := load(connection, study_id)).started:
        raise RefusedError("The study has started, so its design is fixed.")
    return study


def _being_read(connection: sa.Connection, study_id: str) -> Standing:
    if (standing := Standing.of(connection, load(connection, study_id))).state is not StudyState.READING:
        raise RefusedError("The study is not being read.")
    return standing


def _change(
    connection: sa.Connection, study: Study, actor: str, action: str, detail: str = "", **changes: object
) -> None:
    record = study.model_copy(update=changes).model_dump_json()
    connection.execute(studies.update().where(studies.c.id == study.id).values(record=record))
    event_log.administer(connection, actor, action, ", ".join(filter(None, [study.name, detail])))


def _require_radiologists(connection: sa.Connection, readers: Sequence[str]) -> None:
    able = sa.select(users.c.name).where(users.c.role == Role.RADIOLOGIST.value, ~users.c.disabled)
    if strangers := set(readers) - set(connection.scalars(able)):
        raise InputError(f"There is no radiologist named {min(strangers)} who can sign in.")


def _cad_cues(study: Study, cases: Mapping[str, Case]) -> _Cues:
    if lacking := [case.details.patient.id for case in cases.values() if not has_cad(case, study.films)]:
        raise RefusedError(
            f"CAD has not looked at the case of {', '.join(lacking[:10])}, so a mode with its marks "
            "has none to show there. Leave out the cases that are marked No CAD."
        )
    return {case_id: case.cad for case_id, case in cases.items()}


def _as_result(findings: Mapping[str, CadFindings]) -> CadResult:
    return CadResult(state=CadState.DONE, images=tuple(findings), findings=tuple(findings.values()))


def _stored_cues(connection: sa.Connection, study_id: str, mode: str) -> _Cues:
    rows = connection.execute(study_cues.select().filter_by(study_id=study_id, mode=mode))
    return {row.case_id: CadResult.model_validate_json(row.record) for row in rows}


def _store_cues(connection: sa.Connection, study: Study, mode: Mode, cues: _Cues | None) -> Mode:
    """Return the mode with its cues counted. A case that `cues` lacks gets a result with no marks."""
    if cues is None:
        return mode
    blank: dict[str, dict[str, CadFindings]] = defaultdict(dict)
    for film in study.films:
        blank[film.case][film.image] = CadFindings()
    results = {case_id: cues.get(case_id) or _as_result(blank[case_id]) for case_id in study.cases}
    its = {"study_id": study.id, "mode": mode.name}
    connection.execute(study_cues.delete().filter_by(**its))
    rows = [its | {"case_id": case_id, "record": each.model_dump_json()} for case_id, each in results.items()]
    connection.execute(study_cues.insert(), rows)
    return mode.model_copy(
        update={"cues": sum(len(results[film.case].shown_on(film.image)) for film in study.films)}
    )


def _store_lesions(connection: sa.Connection, study: Study, lesions: list[LesionRow]) -> None:
    text = LESIONS.dump_json(lesions).decode()
    connection.execute(studies.update().where(studies.c.id == study.id).values(lesions=text))


def _films(case: Case, task: ReaderTask) -> Iterator[StudyImage]:
    named, images, views = (
        f"The case of patient {case.details.patient.id}",
        screening_views(case),
        Counter[str](),
    )
    is_whole = all(case.held(image.id).stage.reaches(Stage.COMPLETE) for image in images)
    if case.state is State.WITHDRAWN or not (case.finished and is_whole):
        raise RefusedError(f"{named} is withdrawn, or has not all arrived. Leave it out.")
    if not images:
        raise RefusedError(f"{named} has no screening view. Leave it out.")
    for image in images:
        if task is ReaderTask.FINDINGS and image.spacing is None:
            raise RefusedError(f"{named} has no pixel size, which the results must state. Leave it out.")
        views[view := str(image.label)] += 1
        yield StudyImage(
            case=case.id,
            image=image.id,
            file=f"#{case.id}/{view}" + (f" {views[view]}" if views[view] > 1 else ""),
            **{name: getattr(image, name) for name in ("label", "spacing", "rows", "columns")},
        )
