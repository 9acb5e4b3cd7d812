"""What readers decided, and how that agrees with the clinical outcomes."""

from collections.abc import Iterator
from typing import Any

from fastapi import Request, Response, UploadFile

from hub.access.accounts import User
from hub.auth import ActingAdmin, Admin, TheHub
from hub.cases import recall_stats
from hub.centre import Hub
from hub.dashboard import spreadsheet
from hub.dashboard.pages import render, section
from hub.dashboard.period import Period, ThePeriod
from hub.reader_study.agreement import MEASURES, DecisionRow, OutcomeRow, agreement
from shared.errors import InputError

router = section("Recalls", "recalls")


@router.get("")
def habits(request: Request, hub: TheHub, user: Admin, period: ThePeriod) -> Response:
    return _page(request, hub, user, period)


@router.post("")
def compare(
    request: Request,
    hub: TheHub,
    user: ActingAdmin,
    period: ThePeriod,
    outcomes: UploadFile | None = None,
    decisions: UploadFile | None = None,
) -> Response:
    """Without a table of decisions, the period's own are used. Neither table is kept."""
    try:
        if decisions and decisions.filename:
            said = spreadsheet.uploaded(decisions, DecisionRow)
        else:
            said = [DecisionRow(case=row[0], reader=row[1], recall=row[2]) for row in _rows(hub, period)]
        found = agreement(said, spreadsheet.uploaded(outcomes, OutcomeRow))
    except InputError as error:
        return _page(request, hub, user, period, problem=str(error))
    return _page(request, hub, user, period, agreement=found)


@router.get("/csv")
def export(hub: TheHub, user: Admin, period: ThePeriod) -> Response:
    """With what it takes to look each outcome up in the hospital's records."""
    hub.audit(user.name, "exported decisions", f"{period.first} to {period.last}")
    return spreadsheet.download(
        f"decisions-{period.first}-{period.last}",
        ["case", "reader", "recall", "site", "patient_id", "accession", "exam_date"],
        _rows(hub, period),
    )


def _rows(hub: Hub, period: Period) -> Iterator[list[Any]]:
    for case, reader, recall, *hers in recall_stats.judged(hub.database, period.selection):
        yield [spreadsheet.case_cell(case), reader, "yes" if recall else "no", *hers]


def _page(request: Request, hub: Hub, user: User, period: Period, **values: Any) -> Response:
    frame: dict[str, Any] = {
        "period": period,
        "sites": hub.sites.all(),
        "habits": recall_stats.recall_counts(hub.database, period.selection),
        "measures": MEASURES,
        "agreement": None,
    }
    return render(request, user, "recalls", **frame | values)
