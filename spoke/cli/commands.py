"""`telemammo spoke`. The commands act for whoever owns the data folder, whether or not a sender is running."""

import contextlib
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from shared.errors import InputError, SignInError
from shared.runtime.cli import (
    DataOption,
    JsonOption,
    PixelSizeOption,
    data_folder,
    print_json,
    print_table,
    remember_data,
)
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
    """Join a hub, with the code that `hub add-site` printed, and take over the site's open cases."""
    from shared.cases.formatting import count
    from shared.wire.hub_code import HubCode
    from shared.wire.trust import pinning_caution
    from spoke.cli.progress import wait_for_hub
    from spoke.service.runner import Service

    clinic = open_clinic(context, data)
    enrolment = clinic.enrol(code)
    typer.echo(f"Enrolled as {enrolment.name} with {enrolment.hub.url}.")
    if caution := pinning_caution(HubCode.parse(code), enrolment.hub):
        typer.echo(caution)
    if elsewhere := clinic.cases_elsewhere():
        typer.echo(
            f"Held back: {count(len(elsewhere), 'case')} made for {', '.join({each.site_name for each in elsewhere})}."
            " Enrol as that site again, or see `telemammo spoke move`."
        )
    if not clinic.latest_cases(1):  # so that an exam that is sent again rejoins its case
        with Service(clinic, with_originals=False) as service:
            problem = wait_for_hub(clinic, service)
        if problem:
            typer.echo(
                f"{problem} Any open cases of the site's follow once `spoke run` or the station connects."
            )
        elif clinic.latest_cases(1):
            typer.echo("The site's open cases are here. The rest follow whenever the line is idle.")
        for case_id in clinic.cases_in_trouble():
            for problem in clinic.progress(case_id).problems:
                typer.echo(f"Case {case_id}: {problem}")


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
    with contextlib.nullcontext() if queue_only else Service(clinic, with_originals=False) as service:
        with advised():
            case = queue_files(clinic, paths, typed, typer.echo)
        labels = ", ".join(
            f"{image.name}{f' of {image.prior_date}' if image.prior_date else ''}"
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
        if service:
            from spoke.cli.progress import watch_case
            from spoke.service.retention import pack_todays

            watch_case(clinic, case.id, started_at, service.pause)
            pack_todays(clinic)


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
    from spoke.service.retention import pack_todays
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
        while True:
            line = clinic.line()
            # Comparing with the hub may find more to send.
            if until_idle and (line.compared or line.problem) and reception.is_idle() and clinic.is_idle():
                break
            if line.shut_out and until_idle:
                raise SignInError(line.problem)
            if line.problem != problem:
                problem = line.problem
                typer.echo(f"{problem} Trying again." if problem else "Connected.")
            service.pause(0.1)
        pack_todays(clinic)
        if problems := source_problems(clinic):
            raise InputError(" ".join(problems))


@app.command()
def station(context: typer.Context, data: DataOption = None) -> None:
    """Open the technologist's window."""
    from spoke.station.launch import run

    run(data_folder(context, data, "spoke"))


@app.command()
def check(context: typer.Context, as_json: JsonOption = False, data: DataOption = None) -> None:
    """Test the database, the line, the clock, the disk and each source of images."""
    from spoke.cli.check import check_folder

    results = []
    for result in check_folder(data_folder(context, data, "spoke")):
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
    from spoke.service.bundle import left_out, write_bundles

    clinic, path = open_clinic(context, data), None
    for path in write_bundles(clinic, out):
        typer.echo(path)
    report = left_out(clinic)
    for problem in report.problems:
        typer.echo(problem, err=True)
    if report.problems:
        raise typer.Exit(1)
    if path is None:
        typer.echo(f"Nothing was written. {report.why_nothing()}")


@app.command()
def retry(
    context: typer.Context,
    case: Annotated[str | None, typer.Argument(show_default="every case with a problem")] = None,
    data: DataOption = None,
) -> None:
    """Queue again what the hub refused, and look again for what could not be found or prepared."""
    clinic = open_clinic(context, data)
    case_ids, is_stuck = [case] if case else clinic.cases_in_trouble(), False
    for case_id in case_ids:
        clinic.retry(case_id)
        blockers = clinic.progress(case_id).blockers
        is_stuck |= bool(blockers)
        typer.echo(
            f"Case {case_id}: {' '.join(blockers) or 'queued, for the station or `spoke run` to send.'}"
        )
    if not case_ids:
        typer.echo("No case has anything to try again.")
    raise typer.Exit(is_stuck)


@app.command()
def move(
    context: typer.Context,
    cases: Annotated[list[str] | None, typer.Argument(metavar="[CASE]...", show_default=False)] = None,
    every: Annotated[bool, typer.Option("--all", help="Every case that is held back.")] = False,
    data: DataOption = None,
) -> None:
    """List the cases that were made for another site or, if they are named, send them to this one."""
    clinic = open_clinic(context, data)
    site, elsewhere = clinic.require_enrolment().name, clinic.cases_elsewhere()
    if not (cases or (every and elsewhere)):
        rows = [
            [case.id, f"{case.opened_at.astimezone():%Y-%m-%d}", case.details.patient, name]
            for case, name in elsewhere
        ]
        print_table(["Case", "Exam", "Patient", "Made for"], rows, empty="No case is held back.")
        return
    for case_id in cases or [each.case.id for each in elsewhere]:
        had_arrived = clinic.case(case_id).seq > 0
        typer.echo(f"Case {case_id} is queued for {site} as case {clinic.move_here(case_id).id}.")
        if had_arrived:
            typer.echo("The other site's hub keeps what it had of it. Tell that hub's admin.")


@app.command()
def repair(context: typer.Context, data: DataOption = None) -> None:
    """Rebuild a damaged database from what is left of it, the hub, and the originals on this disk."""
    from spoke.cli.repair import repair

    for step in repair(data_folder(context, data, "spoke")):
        typer.echo(step)


@app.command()
def add_technologist(
    context: typer.Context,
    name: str,
    pin_stdin: Annotated[bool, typer.Option("--pin-stdin", help="Read the PIN from standard input.")] = False,
    data: DataOption = None,
) -> None:
    """Let someone sign in at the station, or give someone a new PIN."""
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
