"""What readers decided, and how that agrees with the clinical outcomes."""

from contextlib import suppress

from fastapi import Response

from hub.cases.cycle_stats import Selection
from hub.cases.recall_stats import RecallStats
from hub.dashboard import spreadsheet
from hub.dashboard.dependencies import TheRecalls, TheResults
from hub.dashboard.forms import FormOutcome, TheForm
from hub.dashboard.pages import TheView, section
from hub.dashboard.period import ThePeriod
from hub.reader_study.agreement import (
    MEASURES,
    OUTCOME_COLUMNS,
    Agreement,
    DecisionRow,
    OutcomeRow,
    agreement,
    read_outcomes,
)
from shared.cases.formatting import count
from shared.datasets.tables import Table, parse_table
from shared.errors import InputError

router = section("Recalls", "recalls")


@router.get("")
def habits(view: TheView, recalls: TheRecalls, results: TheResults, period: ThePeriod) -> Response:
    """With no upload, decisions are compared with the final results on file."""
    compared, source = None, "the final results on file"
    if shown := view.outcome.shown:
        compared, source = Agreement.model_validate(shown["agreement"]), shown["source"]
    elif known := results.outcomes(period.selection):
        outcomes = [
            OutcomeRow.model_construct(case=f"#{case}", recall=recall) for case, recall in known.items()
        ]
        with suppress(InputError):  # none of those cases has a call
            compared = agreement(_decisions(recalls, period.selection), outcomes)
    return view.render(
        "recalls",
        period=period,
        habits={"site": recalls.by_site(period.selection), "reader": recalls.by_reader(period.selection)},
        measures=MEASURES,
        agreement=compared,
        source=source,
    )


@router.post("")
def compare(form: TheForm, recalls: TheRecalls, period: ThePeriod) -> Response:
    """The decisions are a table's own if it has any, or else the period's. Only the figures are kept."""

    def act() -> FormOutcome:
        upload, decisions = form.upload("outcomes"), form.optional_upload("decisions")
        table = Table(upload.name, upload.data, OUTCOME_COLUMNS)
        outcomes, source = read_outcomes(table), upload.name
        if decisions:
            said = parse_table(decisions.name, decisions.data, DecisionRow)
            source += f", for the decisions in {decisions.name}"
        elif {"reader", "recall"} <= set(table.columns):
            said = list(table.rows(DecisionRow).values())
            source += ", for the decisions in it"
        else:
            said = _decisions(recalls, period.selection)
        return FormOutcome(shown={"agreement": agreement(said, outcomes).model_dump(), "source": source})

    return form.act(f"{router.prefix}?{period.query()}", act, keep_typed=True)


@router.get("/csv")
def export(
    view: TheView, recalls: TheRecalls, period: ThePeriod, form: spreadsheet.Format = "csv"
) -> Response:
    """With what it takes to look each outcome up in the hospital's records, and a column to put it in."""
    judged = recalls.judged(period.selection)
    view.log_export("decisions", f"{period}, {count(len({row.case_id for row in judged}), 'case')}")
    return spreadsheet.download(
        f"decisions-{period.first}-{period.last}",
        ["case", "reader", "recall", "site", "patient_id", "accession", "exam_date", "outcome"],
        (
            [spreadsheet.case_cell(case), reader, "yes" if recall else "no", *exam, ""]
            for case, reader, recall, *exam in judged
        ),
        form,
    )


def _decisions(recalls: RecallStats, selection: Selection) -> list[DecisionRow]:
    return [
        DecisionRow(case=spreadsheet.case_cell(row.case_id), reader=row.reader, recall=row.recall)
        for row in recalls.judged(selection)
    ]
