"""Setting a reader study up, following it, and taking its results."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Form, Response
from starlette.datastructures import FormData

from hub.cases.cycle_stats import Selection
from hub.cases.listing import CaseListing
from hub.dashboard import spreadsheet
from hub.dashboard.dependencies import TheAccounts, TheListing, TheStudies
from hub.dashboard.forms import Field, FormOutcome, TheForm, Ticks
from hub.dashboard.pages import TheView, section
from hub.dashboard.period import ThePeriod
from hub.reader_study.agreement import MEASURES, OUTCOME_COLUMNS, read_outcomes
from hub.reader_study.design import MAX_CASES, Plan
from hub.reader_study.studies import has_cad
from hub.reader_study.uploads import require_usable, summarise
from shared.cases.case import Summary
from shared.cases.formatting import count
from shared.datasets.lesions import LesionRow, MarkRow
from shared.datasets.tables import Table, parse_table
from shared.record import Id
from shared.wire.api import Role
from shared.wire.reader_study import ReaderTask

router = section("Studies", "studies")


@dataclass(frozen=True)
class PlanFields:
    """The form for a study's plan, as it was filled in."""

    listing: TheListing
    period: ThePeriod
    name: Field = ""
    task: Field = ""
    gap_days: Field = ""
    seed: Field = ""
    readers: Ticks = ()
    case: Ticks = ()
    every_case: Annotated[bool, Form()] = False

    def plan(self) -> Plan:
        every = _candidates(self.listing, self.period.selection) if self.every_case else []
        cases = tuple(dict.fromkeys([*self.case, *(each.id for each in every)]))
        return Plan.model_validate(vars(self) | {"cases": cases})


ThePlan = Annotated[PlanFields, Depends()]


@router.get("")
def overview(view: TheView, studies: TheStudies) -> Response:
    return view.render("studies", standings=studies.all())


@router.get("/new")
@router.get("/{study_id}/plan")
def plan_form(
    view: TheView,
    studies: TheStudies,
    accounts: TheAccounts,
    listing: TheListing,
    period: ThePeriod,
    study_id: Id | None = None,
) -> Response:
    plan = (
        studies.one(study_id)
        if study_id
        else Plan.model_construct(name="", task=ReaderTask.FINDINGS, cases=(), readers=())
    )
    stored = [
        ("name", plan.name),
        ("task", plan.task),
        ("gap_days", f"{plan.gap_days:g}"),
        ("seed", str(plan.seed)),
    ]
    stored += [*(("readers", each) for each in plan.readers), *(("case", each) for each in plan.cases)]
    of_period = _candidates(listing, period.selection)
    others = set(plan.cases) - {each.id for each in of_period}
    return view.render(
        "study_plan",
        study_id=study_id,
        stored=FormData([*stored]),
        period=period,
        radiologists=[
            each.name for each in accounts.all() if each.role is Role.RADIOLOGIST and not each.disabled
        ],
        of_period=of_period,
        others=[summary for summary, _ in listing.by_ids(others)],
        most=MAX_CASES,
    )


@router.post("/new")
def create(form: TheForm, studies: TheStudies, fields: ThePlan) -> Response:
    return form.act(
        f"{router.prefix}/new?{fields.period.query()}",
        lambda: FormOutcome(page=_page(studies.create(fields.plan(), form.actor).id)),
    )


@router.post("/{study_id}/plan")
def revise(study_id: Id, form: TheForm, studies: TheStudies, fields: ThePlan) -> Response:
    def act() -> FormOutcome:
        before, plan = studies.results(study_id), fields.plan()
        studies.revise(study_id, plan, form.actor)
        notice = "The plan is saved."
        if lost := len(before.lesions) - len(studies.results(study_id).lesions):
            notice += f" {count(lost, 'lesion')} went with the images that were taken out."
        tables = [mode.name for mode in before.study.modes if mode.cues is not None and not mode.from_cad]
        if tables and set(plan.cases) - set(before.study.cases):
            notice += f" The added cases have no cues in {', '.join(tables)}: add those modes again to give them some."
        return FormOutcome(notice=notice, page=_page(study_id))

    return form.act(f"{_page(study_id)}/plan?{fields.period.query()}", act)


@router.get("/{study_id}")
def one(study_id: Id, view: TheView, studies: TheStudies, accounts: TheAccounts) -> Response:
    results = studies.results(study_id)
    study, rates = results.study, []
    cases = studies.cases_of(study).values()
    if study.task is ReaderTask.RECALL:
        rates = results.recall_rates(
            {case.id: case.result.category.is_recall for case in cases if case.result}
        )
    return view.render(
        "study",
        study=study,
        standing=results.standing,
        results=results,
        rates=rates,
        measures=MEASURES,
        cases=[(case, has_cad(case, study.films)) for case in cases],
        disabled={each.name for each in accounts.all() if each.disabled},
    )


@router.post("/{study_id}/modes")
def add_mode(
    study_id: Id,
    form: TheForm,
    studies: TheStudies,
    cues: Annotated[Literal["none", "cad", "table"], Form()],
    name: Field = "",
) -> Response:
    def act() -> str:
        if cues == "none":
            studies.add_uncued_mode(study_id, name.strip() or "No cues", form.actor)
            return "Added a mode with no cues."
        if cues == "cad":
            studies.add_cad_mode(study_id, name.strip() or "CAD", form.actor)
            return "Added a mode with CAD's marks."
        upload = form.upload("table")
        rows = parse_table(upload.name, upload.data, MarkRow)
        studies.add_table_mode(study_id, name.strip() or "Cues", rows, form.actor)
        return f"Added a mode with {summarise([row for row in rows if row.shown], 'cue')}."

    return form.act(_page(study_id), act)


@router.post("/{study_id}/modes/remove")
def remove_mode(study_id: Id, form: TheForm, studies: TheStudies, name: Field = "") -> Response:
    def act() -> str:
        studies.remove_mode(study_id, name, form.actor)
        return f"Removed the mode {name}."

    return form.act(_page(study_id), act)


@router.post("/{study_id}/lesions")
def set_lesions(study_id: Id, form: TheForm, studies: TheStudies) -> Response:
    def act() -> FormOutcome | str:
        upload, held = form.upload("table"), studies.results(study_id)
        rows = parse_table(upload.name, upload.data, LesionRow)
        require_usable(held.study, rows)
        if held.lesions and not form.is_confirmed:
            old, new = (summarise(each, "lesion") for each in (held.lesions, rows))
            return FormOutcome(question=f"Replace the study's {old} with the {new} in {upload.name}?")
        studies.set_lesions(study_id, rows, form.actor)
        return f"The study now has {summarise(rows, 'lesion')}."

    return form.act(_page(study_id), act)


@router.post("/{study_id}/outcomes")
def set_outcomes(study_id: Id, form: TheForm, studies: TheStudies) -> Response:
    def act() -> str:
        upload = form.upload("table")
        rows = read_outcomes(Table(upload.name, upload.data, OUTCOME_COLUMNS))
        return f"Took the outcomes of {count(studies.set_outcomes(study_id, rows, form.actor), 'case')}."

    return form.act(_page(study_id), act)


@router.post("/{study_id}/start")
def start(study_id: Id, form: TheForm, studies: TheStudies) -> Response:
    def act() -> str:
        studies.start(study_id, form.actor)
        return "The study has started. Within a minute it is offered under each reader's worklist."

    return form.act(_page(study_id), act)


@router.post("/{study_id}/end")
def end(study_id: Id, form: TheForm, studies: TheStudies) -> Response:
    def act() -> str:
        studies.end(study_id, form.actor)
        return "The study has ended. Its ratings are kept."

    return form.act(_page(study_id), act)


@router.post("/{study_id}/readers/drop")
def drop_reader(study_id: Id, form: TheForm, studies: TheStudies, name: Field = "") -> Response:
    def act() -> str:
        studies.drop_reader(study_id, name, form.actor)
        return f"{name} is dropped. The ratings are kept, and left out of the averages."

    return form.act(_page(study_id), act)


@router.post("/{study_id}/discard")
def discard(study_id: Id, form: TheForm, studies: TheStudies) -> Response:
    def act() -> FormOutcome:
        studies.discard(study_id, form.actor)
        return FormOutcome(notice="The study is discarded.", page=router.prefix)

    return form.act(_page(study_id), act)


@router.get("/{study_id}/images")
def images(study_id: Id, view: TheView, studies: TheStudies, form: spreadsheet.Format = "csv") -> Response:
    """The key to the study: whose film each name stands for."""
    study = studies.one(study_id)
    view.log_export("a study's key", f"{study.name}, {count(len(study.cases), 'case')}")
    found, rows = studies.cases_of(study), []
    for film in study.films:
        case, details = found[film.case], found[film.case].details
        exam = [case.site_name, details.patient.id, details.accession, str(details.exam_date)]
        rows.append(
            [film.file, spreadsheet.case_cell(case.id), *exam, str(film.label), film.columns, film.rows]
        )
    headings = ["file", "case", "site", "patient_id", "accession", "exam_date", "view", "columns", "rows"]
    return spreadsheet.download(f"study-{study.id}-images", headings, rows, form)


@router.get("/{study_id}/results")
def download_results(study_id: Id, view: TheView, studies: TheStudies) -> Response:
    found = studies.results(study_id)
    view.log_export("a study's results", f"{found.study.name}, {count(len(found.rated), 'reading')}")
    return spreadsheet.download_all(f"study-{study_id}", found.tables())


def _candidates(listing: CaseListing, selection: Selection) -> list[Summary]:
    return [summary for summary, _ in listing.newest(selection, MAX_CASES, complete_only=True)]


def _page(study_id: str) -> str:
    return f"{router.prefix}/{study_id}"
