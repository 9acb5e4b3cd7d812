"""What is still owed to patients, the programme's own figures, and the final results."""

from fastapi import Response

from hub.cases.results_table import ResultRow
from hub.dashboard import spreadsheet
from hub.dashboard.dependencies import TheFollowUps, TheResults
from hub.dashboard.forms import FormOutcome, TheForm
from hub.dashboard.pages import TheView, section
from hub.dashboard.period import ThePeriod
from shared.cases.formatting import count
from shared.cases.results import OVERDUE_DAYS
from shared.datasets.tables import Table, column_names

_SHOWN = 100

router = section("Follow-up", "follow-up")


@router.get("")
def lists(view: TheView, follow_ups: TheFollowUps, results: TheResults, period: ThePeriod) -> Response:
    """The period narrows the figures alone: what is owed is listed however old it is."""
    return view.render(
        "follow_up",
        period=period,
        counts=follow_ups.counts(),
        owed=follow_ups.listed_cases(_SHOWN + 1),
        figures=follow_ups.figures(period.selection),
        overdue=results.overdue(_SHOWN),
        overdue_counts=results.overdue_counts(),
        overdue_days=OVERDUE_DAYS,
        most=_SHOWN,
    )


@router.post("/results")
def upload_results(form: TheForm, results: TheResults) -> Response:
    def act() -> FormOutcome:
        upload = form.upload("table")
        table = Table(upload.name, upload.data, column_names(ResultRow))
        if not (rows := table.rows(ResultRow)):
            return FormOutcome(problem=f"{upload.name} has headings and no rows.")
        report = results.upload(rows, form.actor)
        refused = [f"{table.where(line)}: {reason}" for line, reason in report.refused.items()]
        return FormOutcome(problem=str(report), shown=refused) if refused else FormOutcome(notice=str(report))

    return form.act(router.prefix, act, keep_typed=True)


@router.get("/items")
def export_items(view: TheView, follow_ups: TheFollowUps, form: spreadsheet.Format = "xlsx") -> Response:
    items = follow_ups.listed()
    view.log_export("the follow-up list", count(len(items), "item"))
    rows = (
        [
            spreadsheet.case_cell(each.case),
            each.site,
            each.patient_id,
            each.due,
            int(each.overdue),
            each.attempts,
        ]
        for each in items
    )
    return spreadsheet.download(
        "follow-up", ["case", "site", "patient_id", "due", "overdue", "attempts"], rows, form
    )


@router.get("/results")
def export_awaited(view: TheView, results: TheResults, form: spreadsheet.Format = "xlsx") -> Response:
    """The exams whose result is overdue, as a table to fill in and upload."""
    exams = results.overdue(limit=None)
    view.log_export("the exams with no final result", count(len(exams), "case"))
    headings = ["case", "site", "patient_id", "exam_date", "category", "date", "by", "note", "pathology"]
    rows = ([spreadsheet.case_cell(case), *exam] for case, *exam in exams)
    return spreadsheet.download("awaited-results", headings, rows, form)
