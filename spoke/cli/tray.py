"""`telemammo spoke tray`: the images that wait for a person, for a clinic with no window."""

from typing import TYPE_CHECKING, Annotated

import typer

from shared.errors import InputError
from shared.runtime.cli import DataOption, JsonOption, print_json, print_table
from spoke.cli.cases import parse_view
from spoke.cli.options import ConfirmPatientOption, ConfirmVisitOption, RepeatReasonOption, open_clinic

if TYPE_CHECKING:
    from spoke.intake.tray import Tray, TrayItem

app = typer.Typer()

Items = Annotated[list[str], typer.Argument(metavar="ITEM...", help="Ids, as `spoke tray` lists them.")]


@app.callback(invoke_without_command=True)
def tray(context: typer.Context, as_json: JsonOption = False, data: DataOption = None) -> None:
    """List the images that wait for a person, and why. `place` and `discard` deal with them."""
    context.obj = data or context.obj
    if context.invoked_subcommand:
        return
    from spoke.intake.tray import Tray

    waiting = Tray(open_clinic(context, data))
    rows = [
        {
            "id": item.id,
            "name": item.name,
            "patient_id": item.patient.id if item.patient else "",
            "patient_name": item.patient.name if item.patient else "",
            "exam_date": str(item.exam_date or ""),
            "view": str(item.scan.label or ""),
            "reason": item.reason,
        }
        for item in waiting.contents()
    ]
    if as_json:
        print_json(rows)
        return
    headings = ["Item", "From", "Patient id", "Name", "Date", "View", "Why"]
    print_table(headings, [list(row.values()) for row in rows], "No image waits in the tray.")
    for note in waiting.notices().values():
        typer.echo(f"Not taken: {note}")


@app.command()
def place(
    context: typer.Context,
    items: Items,
    case: Annotated[str | None, typer.Option(metavar="ID", help="The case that they join.")] = None,
    patient_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Without --case: whose exam they are.")
    ] = None,
    patient_name: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    birth_date: Annotated[str | None, typer.Option(metavar="D", help="Such as 1962-03-24.")] = None,
    view: Annotated[str | None, typer.Option(help="For one image: its side and view, like LCC.")] = None,
    prior_date: Annotated[
        str | None, typer.Option(metavar="D", help="With --case: they are priors of this day.")
    ] = None,
    confirm_patient: ConfirmPatientOption = False,
    confirm_visit: ConfirmVisitOption = False,
    repeat_reason: RepeatReasonOption = "",
    data: DataOption = None,
) -> None:
    """Add images to a case or, without --case, queue them as one finished exam."""
    from shared.cases.admission import Doubt
    from shared.cases.patients import parse_past_date
    from spoke.cli.doubts import advised, confirmed, parse_reason
    from spoke.intake.files import SendOptions, queue_exam
    from spoke.intake.tray import Tray

    if view and len(items) > 1:
        raise InputError("--view labels one image. Place them one at a time.")
    if case and (patient_id or patient_name or birth_date):
        raise InputError("Give --case or a patient, not both.")
    if prior_date and not case:
        raise InputError("A prior needs --case.")
    clinic = open_clinic(context, data)
    chosen = _chosen(waiting := Tray(clinic), items)
    films = []
    for item in chosen:
        if (label := parse_view(view) if view else item.scan.label) is None:
            raise InputError(f"{item.name} does not say its side and view. Pass --view.")
        films.append(item.film(label, clinic.ratio()))
    answers, reason = (
        confirmed(confirm_patient, confirm_visit) | {Doubt.WITHDRAWN},
        parse_reason(repeat_reason),
    )
    with advised():
        if case:
            taken_on = parse_past_date(prior_date, "prior's date") if prior_date else None
            films = [film.changed(prior_date=taken_on, repeat_reason=reason) for film in films]
            joined = clinic.exams.add(case, films, finished=clinic.case(case).finished, confirmed=answers)
        else:
            born = parse_past_date(birth_date, "birth date") if birth_date else None
            typed = SendOptions(patient_id, patient_name, born, confirmed=answers, repeat_reason=reason)
            joined = queue_exam(clinic, films, typed, typer.echo)
    for item in chosen:
        waiting.release(item)
    typer.echo(f"Queued in case {joined.id}, of {joined.details.patient}.")
    if not joined.finished:
        typer.echo(f"When it has all its views, run `telemammo spoke finish {joined.id}`.")


@app.command()
def discard(context: typer.Context, items: Items, data: DataOption = None) -> None:
    """Throw images away. Their files in a watched folder stay."""
    from spoke.intake.tray import Tray

    waiting = Tray(open_clinic(context, data))
    for item in _chosen(waiting, items):
        waiting.release(item)
        typer.echo(f"Discarded {item.name}.")


def _chosen(waiting: "Tray", ids: list[str]) -> list["TrayItem"]:
    found = waiting.contents(ids)
    if missing := set(ids) - {item.id for item in found}:
        raise InputError(f"The tray has no {', '.join(sorted(missing))}. `telemammo spoke tray` lists it.")
    return found
