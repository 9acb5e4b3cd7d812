"""Setting a reader study up, following it, and taking its results."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import sqlalchemy as sa
from fastapi import Form, Request, Response, UploadFile
from fastapi.responses import RedirectResponse

from hub.access.accounts import User
from hub.auth import ActingAdmin, Admin, TheHub
from hub.cases import event_log
from hub.centre import Hub
from hub.dashboard import spreadsheet
from hub.dashboard.pages import Field, done, problem_with, render, section
from hub.dashboard.period import Period, ThePeriod
from hub.reader_study.design import MAX_CASES, Plan
from hub.reader_study.results import Results
from hub.tables import cases, cycles
from shared.cases.case import Summary
from shared.datasets.lesions import Lesion, MarkRow
from shared.record import Id
from shared.wire.api import Role

Ticks = Annotated[tuple[str, ...], Form()]

router = section("Studies", "studies")


@router.get("")
def listing(request: Request, hub: TheHub, user: Admin) -> Response:
    return render(request, user, "studies", studies=hub.studies.all())


@router.get("/new")
def blank(request: Request, hub: TheHub, user: Admin, period: ThePeriod) -> Response:
    defaults = {name: Plan.model_fields[name].default for name in ("gap_days", "seed")}
    return _form(
        request, hub, user, period, {"name": "", "task": "findings", "cases": (), "readers": ()} | defaults
    )


@router.post("/new")
def create(
    request: Request,
    hub: TheHub,
    user: ActingAdmin,
    period: ThePeriod,
    name: Field = "",
    task: Field = "",
    gap_days: Field = "",
    seed: Field = "",
    readers: Ticks = (),
    case: Ticks = (),
    every_case: Annotated[bool, Form()] = False,
) -> Response:
    chosen = [each.id for each in _candidates(hub, period)] if every_case else case
    typed = {
        "name": name,
        "task": task,
        "gap_days": gap_days,
        "seed": seed,
        "readers": readers,
        "cases": chosen,
    }
    made = []
    if problem := problem_with(
        lambda: made.append(hub.studies.create(Plan.model_validate(typed), user.name))
    ):
        return _form(request, hub, user, period, typed, problem=problem)
    return RedirectResponse(f"{router.prefix}/{made[0].id}", 303)


@router.get("/{study_id}")
def one(study_id: Id, request: Request, hub: TheHub, user: Admin) -> Response:
    return _page(request, hub, user, study_id)


@router.post("/{study_id}/modes")
def add_mode(
    study_id: Id,
    request: Request,
    hub: TheHub,
    user: ActingAdmin,
    cues: Annotated[Literal["none", "cad", "table"], Form()],
    name: Field = "",
    table: UploadFile | None = None,
) -> Response:
    def add() -> None:
        if cues == "none":
            hub.studies.add_uncued_mode(study_id, name or "No cues", user.name)
        elif cues == "cad":
            hub.studies.add_cad_mode(study_id, name or "CAD", user.name)
        else:
            rows = spreadsheet.uploaded(table, MarkRow)
            hub.studies.add_table_mode(study_id, name or "Cues", rows, user.name)

    return _try(request, hub, user, study_id, add)


@router.post("/{study_id}/modes/remove")
def remove_mode(study_id: Id, request: Request, hub: TheHub, user: ActingAdmin, name: Field = "") -> Response:
    return _try(request, hub, user, study_id, lambda: hub.studies.remove_mode(study_id, name, user.name))


@router.post("/{study_id}/lesions")
def set_lesions(
    study_id: Id, request: Request, hub: TheHub, user: ActingAdmin, table: UploadFile | None = None
) -> Response:
    def keep() -> None:
        hub.studies.set_lesions(study_id, spreadsheet.uploaded(table, Lesion), user.name)

    return _try(request, hub, user, study_id, keep)


@router.post("/{study_id}/start")
def start(study_id: Id, request: Request, hub: TheHub, user: ActingAdmin) -> Response:
    return _try(request, hub, user, study_id, lambda: hub.studies.start(study_id, user.name))


@router.post("/{study_id}/discard")
def discard(study_id: Id, hub: TheHub, user: ActingAdmin) -> Response:
    hub.studies.discard(study_id, user.name)
    return done(router.prefix)


@router.get("/{study_id}/images")
def images(study_id: Id, hub: TheHub, user: Admin) -> Response:
    """The key to the study: whose film each name stands for."""
    study = hub.studies.one(study_id)
    hub.audit(user.name, "exported a study's key", study.name)
    with hub.database.read() as connection:
        found = {case_id: event_log.load(connection, case_id) for case_id in study.cases}
    rows = []
    for film in study.films:
        case, details = found[film.case], found[film.case].details
        hers = [case.site_name, details.patient.id, details.accession, str(details.exam_date)]
        rows.append(
            [film.file, spreadsheet.case_cell(case.id), *hers, str(film.label), film.columns, film.rows]
        )
    headings = ["file", "case", "site", "patient_id", "accession", "exam_date", "view", "columns", "rows"]
    return spreadsheet.download(f"study-{study.id}-images", headings, rows)


@router.get("/{study_id}/results")
def results(study_id: Id, hub: TheHub, user: Admin) -> Response:
    found = Results(hub.database, study_id)
    hub.audit(user.name, "exported a study's results", found.study.name)
    return spreadsheet.download_all(f"study-{study_id}", found.tables())


def _candidates(hub: Hub, period: Period) -> list[Summary]:
    query = sa.select(cases.c.summary).join(cycles, cycles.c.case_id == cases.c.id)
    query = query.where(*period.selection.conditions(), cycles.c.complete_s.is_not(None))
    with hub.database.read() as connection:
        records = connection.scalars(query.order_by(cycles.c.opened_at.desc()).limit(MAX_CASES))
        return list(map(Summary.model_validate_json, records))


def _form(request: Request, hub: Hub, user: User, period: Period, typed: dict, **values: Any) -> Response:
    return render(
        request,
        user,
        "new_study",
        period=period,
        sites=hub.sites.all(),
        radiologists=[
            each.name for each in hub.accounts.all() if each.role is Role.RADIOLOGIST and not each.disabled
        ],
        found=_candidates(hub, period),
        most=MAX_CASES,
        typed=typed,
        **values,
    )


def _try(request: Request, hub: Hub, user: User, study_id: str, action: Callable[[], object]) -> Response:
    problem = problem_with(action)
    return (
        _page(request, hub, user, study_id, problem=problem)
        if problem
        else done(f"{router.prefix}/{study_id}")
    )


def _page(request: Request, hub: Hub, user: User, study_id: str, **values: Any) -> Response:
    found = Results(hub.database, study_id)
    return render(request, user, "study", study=found.study, results=found, **values)
