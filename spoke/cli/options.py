"""What several of the spoke's commands share: options, and opening the clinic."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shared.runtime.cli import data_folder

if TYPE_CHECKING:
    from spoke.clinic import Clinic

CaseArgument = Annotated[str, typer.Argument(metavar="CASE", help="A case's id, as `spoke cases` lists it.")]
ConfirmPatientOption = Annotated[
    bool,
    typer.Option(
        "--confirm-patient", help="The name or birth date differs from the one on file, and that is right."
    ),
]
ConfirmVisitOption = Annotated[
    bool, typer.Option("--confirm-visit", help="A film that is undated, or of another day, is of this visit.")
]
RepeatReasonOption = Annotated[
    str, typer.Option(metavar="TEXT", help="Why a view that the exam has is sent again.", show_default=False)
]


def open_clinic(context: typer.Context, data: Path | None) -> "Clinic":
    """Open the data folder until the command ends."""
    from spoke.clinic import Clinic

    return context.with_resource(Clinic(data_folder(context, data, "spoke")))
