"""`telemammo study`."""

from pathlib import Path
from typing import Annotated

import typer

from shared.runtime.cli import JsonOption, print_json, print_table

app = typer.Typer(no_args_is_help=True)


@app.callback()
def study() -> None:
    """Measure whether it helps. Reader studies are set up in the dashboard."""


@app.command()
def agreement(
    decisions: Annotated[Path, typer.Argument(help="A table with the columns case, reader and recall.")],
    outcomes: Annotated[Path, typer.Argument(help="A table with the columns case and outcome.")],
    as_json: JsonOption = False,
) -> None:
    """Compare each reader's recalls with the clinical outcomes."""
    from hub.reader_study.agreement import (
        MEASURES,
        OUTCOME_COLUMNS,
        AgreementFigures,
        DecisionRow,
        agreement,
        read_outcomes,
    )
    from shared.datasets.tables import Table, read_table

    found = agreement(
        read_table(decisions, DecisionRow), read_outcomes(Table.read(outcomes, OUTCOME_COLUMNS))
    )
    if as_json:
        print_json(found.model_dump())
        return

    def cells(figures: AgreementFigures) -> list[str]:
        return ["{} ({})".format(*figures.words(each)).removesuffix(" ()") for each in MEASURES]

    share = found.clinically_recalled / found.cases
    typer.echo(f"Cases: {found.cases}. Recalled clinically: {found.clinically_recalled} ({share:.1%}).\n")
    rows = [[each.reader, each.cases, *cells(each)] for each in found.readers]
    print_table(["Reader", "Cases", *MEASURES.values()], [*rows, ["Average", "", *cells(found.average)]], "")
    typer.echo("\nIn brackets: 95% intervals.")
    if found.unfinished:
        typer.echo(f"Left out of the average, as unfinished: {', '.join(found.unfinished)}")
    for lack, cases in (("outcome", found.without_outcome), ("decision", found.without_decision)):
        if cases:
            typer.echo(f"Left out, with no {lack} ({len(cases)}): {', '.join(cases)}")
