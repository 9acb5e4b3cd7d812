"""`telemammo spoke`. The commands act for whoever owns the data folder, whether or not a sender is running."""

import contextlib
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from shared.errors import InputError, SignInError
from shared.runtime.cli import DataOption, JsonOption, PixelSizeOption, data_folder, print_json, remember_data
from spoke.cli import cases, tray
from spoke.cli.options import ConfirmPatientOption, ConfirmVisitOption, RepeatReasonOption, open_clinic

app = typer.Typer(
    help="The clinic: enrol, send exams, run the sender, open the station.",
    callback=remember_data,
    no_args_is_help=True,
)
app.add_typer(cases.app)
app.add_typer(tray.app, name="tray")


@app.command()
def enrol(context: typer.Context, code: str, data: DataOption = None) -> None:
    """Join a hub, with the code that `hub add-site` printed. Enrolling again keeps the outbox."""
    enrolment = open_clinic(context, data).enrol(code)
    typer.echo(f"Enrolled as {enrolment.name} with {enrolment.hub.url}.")


@app.command()
def send(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="One exam's files, or their folder.")
    ],
    patient_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Needed unless the files are DICOM.")
    ] = None,
    patient_name: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    birth_date: Annotated[str | None, typer.Option(metavar="D", help="Such as 1962-03-24.")] = None,
    pixel_size: PixelSizeOption = None,
    cad: Annotated[bool, typer.Option(help="Run CAD.")] = True,
    not_urgent: Annotated[bool, typer.Option("--not-urgent", help="The patient is not waiting.")] = False,
    confirm_patient: ConfirmPatientOption = False,
    confirm_visit: ConfirmVisitOption = False,
    repeat_reason: RepeatReasonOption = "",
    queue_only: Annotated[
        bool, typer.Option("--queue-only", help="Leave the sending to `spoke run`.")
    ] = False,
    data: DataOption = None,
) -> None:
    """Queue one finished exam, and send it until it is complete, through any outage."""
    started_at = time.monotonic()
    from shared.cases import formatting
    from shared.cases.events import Presence
    from shared.cases.patients import parse_past_date
    from spoke.cli.doubts import advised, confirmed, parse_reason
    from spoke.intake.files import SendOptions, queue_files
    from spoke.service.runner import Service

    born = parse_past_date(birth_date, "birth date") if birth_date else None
    presence = Presence.NOT_URGENT if not_urgent else Presence.WAITING
    answers = confirmed(patient=confirm_patient, visit=confirm_visit)
    typed = SendOptions(
        patient_id, patient_name, born, pixel_size, presence, cad, answers, parse_reason(repeat_reason)
    )
    clinic = open_clinic(context, data)
    if not queue_only:
        clinic.require_enrolment()
    # The sender starts first, so that it dials while the files are read.
    with contextlib.nullcontext() if queue_only else Service(clinic, with_originals=False):
        with advised():
            case = queue_files(clinic, paths, typed, typer.echo)
        labels = ", ".join(
            f"{image.label}{f' of {image.prior_date}' if image.prior_date else ''}"
            for image in case.live_images
        )
        typer.echo(
            f"Case {case.id} is queued with {formatting.count(len(case.live_images), 'image')}: {labels}."
        )
        for image in case.live_images:
            for caution in image.cautions:
                typer.echo(f"{image.label} is marked for the reader: {caution.rstrip('.')}.")
        if any(image.spacing is None for image in case.current_images):
            typer.echo("With no pixel size there is no CAD and no ruler. Next time, pass --pixel-size.")
        if not queue_only:
            from spoke.cli.progress import watch_case

            watch_case(clinic, case.id, started_at)


@app.command()
def run(
    context: typer.Context,
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="Stop when only originals are left to send.")
    ] = False,
    data: DataOption = None,
) -> None:
    """The sender, the watched folders and the DICOM receiver, with no window."""
    from spoke.intake.reloading import ReloadingSources
    from spoke.intake.routing import source_problems
    from spoke.service.runner import Service

    clinic = open_clinic(context, data)
    enrolment = clinic.require_enrolment()
    with (
        Service(clinic, with_originals=not until_idle) as service,
        ReloadingSources(clinic, typer.echo) as reception,
    ):
        typer.echo(
            f"Sending to {enrolment.hub.url}."
            if service.is_sender
            else "Another sender is running. Standing by."
        )
        problem = ""
        while not (until_idle and reception.is_idle() and clinic.is_idle()):
            line = clinic.line()
            if line.shut_out and until_idle:
                raise SignInError(line.problem)
            if line.problem != problem:
                problem = line.problem
                typer.echo(f"{problem} Trying again." if problem else "Connected.")
            time.sleep(0.1)
        if problems := source_problems(clinic):
            raise InputError(" ".join(problems))


@app.command()
def station(context: typer.Context, data: DataOption = None) -> None:
    """Open the technologist's window."""
    from spoke.station.launch import run

    run(data_folder(context, data, "spoke"))


@app.command()
def check(context: typer.Context, as_json: JsonOption = False, data: DataOption = None) -> None:
    """Test the line, the clock, the disk and each source of images."""
    from spoke.cli.check import check_clinic

    results = []
    for result in check_clinic(open_clinic(context, data)):
        results.append(result)
        if not as_json:
            typer.echo(f"{'ok' if result.ok else 'PROBLEM':8} {result.subject}: {result.words}")
    if as_json:
        print_json([result._asdict() for result in results])
    if not all(result.ok for result in results):
        raise typer.Exit(1)


@app.command()
def bundle(
    context: typer.Context,
    out: Annotated[Path, typer.Argument(help="A folder on removable media.")],
    data: DataOption = None,
) -> None:
    """Write the originals that the hub has not confirmed to encrypted files, for `hub import`."""
    from spoke.service.bundle import write_bundles

    path = None
    for path in write_bundles(open_clinic(context, data), out):
        typer.echo(path)
    if path is None:
        typer.echo("The hub has every original.")


@app.command()
def add_technologist(
    context: typer.Context,
    name: str,
    pin_stdin: Annotated[bool, typer.Option("--pin-stdin", help="Read the PIN from standard input.")] = False,
    data: DataOption = None,
) -> None:
    """Let someone sign in at the station, or give her a new PIN."""
    from spoke.store.technologists import Technologists

    pin = (
        sys.stdin.readline() if pin_stdin else typer.prompt("PIN", hide_input=True, confirmation_prompt=True)
    )
    known_as = Technologists(open_clinic(context, data).database).add(name, pin, replace=True)
    typer.echo(f"{known_as} can sign in.")


@app.command()
def remove_technologist(context: typer.Context, name: str, data: DataOption = None) -> None:
    """Stop someone from signing in at the station."""
    from spoke.store.technologists import Technologists

    Technologists(open_clinic(context, data).database).remove(name)
    typer.echo(f"{name} can no longer sign in.")
