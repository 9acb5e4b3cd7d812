"""`telemammo hub`. The commands act for whoever owns the data folder, whether or not a server is running."""

import gc
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hub.admin.commands import app as copies_app
from hub.admin.commands import open_hub
from shared.runtime.cli import DataOption, JsonOption, data_folder, print_json, print_table, remember_data

if TYPE_CHECKING:
    from hub.admin.checks import CheckReport

app = typer.Typer(
    help="The centre: serve, enrol sites, add users, export cases, back up.",
    callback=remember_data,
    no_args_is_help=True,
)

UrlOption = Annotated[
    str | None,
    typer.Option(help="The hub's address as they will reach it, such as https://hub.example.org:8443."),
]
RatioOption = Annotated[
    float | None, typer.Option(min=5, max=200, help="The site's compression ratio. [default: 75]")
]
PasswordOption = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from standard input.")
]


class RoleName(StrEnum):
    """A user's role, as a command takes it."""

    RADIOLOGIST = "radiologist"
    ADMIN = "admin"


app.add_typer(copies_app, name="copies")


@app.command()
def serve(
    context: typer.Context,
    host: Annotated[str | None, typer.Option(show_default="0.0.0.0")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, show_default="8443")] = None,
    data: DataOption = None,
) -> None:
    """Serve spokes, workstations and the dashboard until stopped."""
    from hub.server.serving import Server

    hub = open_hub(context, data)
    host = host or hub.settings.host
    server = Server(hub, host, hub.settings.port if port is None else port)
    typer.echo(f"Serving {hub.folder} at https://{host}:{server.port}")
    # Each SQLite call gives up the interpreter's lock. Beside a busy thread, getting it back takes this long.
    sys.setswitchinterval(0.001)
    gc.freeze()  # or each full collection stops every link for 80 ms, to walk the imported modules
    server.run()


@app.command()
def add_site(
    context: typer.Context,
    name: str,
    url: UrlOption = None,
    ratio: RatioOption = None,
    data: DataOption = None,
) -> None:
    """Print a one-time enrolment code for a new site, or for one that must enrol again."""
    from hub.access.sites import CODE_DAYS
    from hub.centre import OWNER

    hub = open_hub(context, data)
    code = hub.invite_site(name, url)
    if ratio:
        hub.sites.set_policy(name, OWNER, ratio=ratio)
    typer.echo(f"This code works once, within {CODE_DAYS} days, for {code.url}. At the clinic, run:")
    typer.echo(f"telemammo spoke enrol {code}")


@app.command()
def set_site(
    context: typer.Context,
    name: str,
    ratio: RatioOption = None,
    originals: Annotated[
        str | None, typer.Option(help="When originals follow: automatic, idle, hours or request.")
    ] = None,
    hours: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="FROM UNTIL", help="For --originals hours, such as 19 6."),
    ] = None,
    release_at: Annotated[
        str | None, typer.Option(help="The stage that releasing a patient needs: readable or complete.")
    ] = None,
    data: DataOption = None,
) -> None:
    """Change a site's policy, and print it."""
    from hub.centre import OWNER

    hub = open_hub(context, data)
    given = {"ratio": ratio, "originals": originals, "originals_hours": hours, "release_at": release_at}
    if changes := {key: value for key, value in given.items() if value is not None}:
        hub.sites.set_policy(name, OWNER, **changes)
    print_json(hub.sites.named(name).policy.model_dump(mode="json"))


@app.command()
def edit_site(
    context: typer.Context,
    name: str,
    new_name: Annotated[str | None, typer.Option("--name", help="The site's new name.")] = None,
    url: UrlOption = None,
    data: DataOption = None,
) -> None:
    """Rename a site, or change the address in its next code."""
    hub = open_hub(context, data)
    site = hub.sites.named(name)
    hub.edit_site(site, new_name or site.name, url or site.url)
    site = hub.sites.by_id(site.id)
    typer.echo(f"{site.name}, with the address {site.url}.")


@app.command()
def revoke_site(context: typer.Context, name: str, data: DataOption = None) -> None:
    """Shut a site out at once. Its cases stay, and add-site lets it back in."""
    from hub.centre import OWNER

    open_hub(context, data).sites.revoke(name, OWNER)
    typer.echo(f"{name} can no longer connect.")


@app.command()
def add_user(
    context: typer.Context,
    name: str,
    role: Annotated[RoleName, typer.Option()],
    password_stdin: PasswordOption = False,
    url: UrlOption = None,
    data: DataOption = None,
) -> None:
    """Add a user, and print the code that tells a workstation where the hub is."""
    from hub.centre import OWNER
    from shared.wire.api import Role

    hub = open_hub(context, data)
    code = hub.workstation_code(url)
    hub.accounts.add(name=name, role=Role(role), password=_password(password_stdin), actor=OWNER)
    typer.echo(
        f"Added {name}, who signs in "
        + (f"at {code.url}/dashboard." if role is RoleName.ADMIN else "to `telemammo read`.")
    )
    typer.echo(f"A workstation asks once for this code, which points to {code.url}:")
    typer.echo(str(code))


@app.command()
def reset_user(
    context: typer.Context, name: str, password_stdin: PasswordOption = False, data: DataOption = None
) -> None:
    """Give a user a new password, and let them back in if they are disabled or locked out."""
    from hub.centre import OWNER

    open_hub(context, data).accounts.reset(name, _password(password_stdin), OWNER)
    typer.echo(f"{name} can sign in with the new password.")


@app.command()
def disable_user(context: typer.Context, name: str, data: DataOption = None) -> None:
    """Sign a user out everywhere, and keep them out until reset-user."""
    from hub.centre import OWNER

    open_hub(context, data).accounts.set_disabled(name, True, OWNER)
    typer.echo(f"{name} can no longer sign in.")


@app.command()
def cases(context: typer.Context, as_json: JsonOption = False, data: DataOption = None) -> None:
    """List every case, oldest first."""
    found = open_hub(context, data).cases.every_case()
    if as_json:
        print_json([_flattened(each.model_dump(mode="json", exclude={"seq"})) for each in found])
        return
    print_table(
        ["Case", "Opened", "Site", "Patient", "Images", "Transfer", "CAD", "State"],
        [
            [
                each.id,
                f"{each.opened_at.astimezone():%Y-%m-%d %H:%M}",
                each.site,
                each.patient,
                each.images,
                each.transfer,
                each.cad,
                f"{each.state}, in follow-up" if each.follow_ups else each.state,
            ]
            for each in found
        ],
        empty="No cases yet.",
    )


@app.command()
def follow_ups(context: typer.Context, as_json: JsonOption = False, data: DataOption = None) -> None:
    """List what was asked of patients and is open, or waits for a radiologist to acknowledge its end."""
    found = open_hub(context, data).follow_ups.listed()
    if as_json:
        print_json([each._asdict() for each in found])
        return
    print_table(
        ["Case", "Site", "Patient", "Item", "Due", "Attempts", "State"],
        [
            [
                each.case,
                each.site,
                each.patient_id,
                each.view or each.kind,
                each.due,
                each.attempts,
                each.state,
            ]
            for each in found
        ],
        empty="No follow-up is open.",
    )


@app.command()
def upload_results(context: typer.Context, table: Path, data: DataOption = None) -> None:
    """Record final results from a table (CSV, .xlsx or .ods), and name each row that was not recorded."""
    from hub.cases.results_table import ResultRow
    from hub.centre import OWNER
    from shared.datasets.tables import Table, column_names

    read = Table.read(table, column_names(ResultRow))
    report = open_hub(context, data).results.upload(read.rows(ResultRow), OWNER)
    for line, reason in report.refused.items():
        typer.echo(f"{read.where(line)}: {reason}", err=True)
    typer.echo(str(report))
    raise typer.Exit(bool(report.refused))


@app.command()
def overdue_results(context: typer.Context, as_json: JsonOption = False, data: DataOption = None) -> None:
    """List the exams with no final result after 30 days, at the sites that have had one recorded."""
    found = open_hub(context, data).results.overdue(limit=None)
    if as_json:
        print_json([each._asdict() for each in found])
    else:
        print_table(["Case", "Site", "Patient", "Exam date"], found, empty="No final result is overdue.")


@app.command()
def export(context: typer.Context, case: str, out: Path, data: DataOption = None) -> None:
    """Write a case as DICOM files: the best pixels so far of each image, and the CAD report."""
    from hub.admin.export import export_case
    from hub.centre import OWNER

    for path in export_case(open_hub(context, data), case, out, OWNER):
        typer.echo(path)


@app.command("import")
def import_originals(context: typer.Context, path: Path, data: DataOption = None) -> None:
    """Take in the originals that `spoke bundle` wrote to removable media."""
    from hub.admin.bundle import find_bundles, import_bundle
    from shared.cases.formatting import count
    from shared.errors import InputError

    hub, failed = open_hub(context, data), False
    for file in find_bundles(path):
        try:
            typer.echo(f"{file}: {count(import_bundle(hub.database, hub.archive, file), 'part')}")
        except InputError as error:
            typer.echo(f"Error: {error}", err=True)
            failed = True
    raise typer.Exit(failed)


@app.command()
def backup(context: typer.Context, out: Path, data: DataOption = None) -> None:
    """Check the hub and copy it, its key included, to a folder, while it runs. Seven generations are kept."""
    from hub.admin.backup import back_up

    _conclude(back_up(open_hub(context, data), out), f"Backed up to {out}")


@app.command()
def restore(context: typer.Context, backup: Path, data: DataOption = None) -> None:
    """Fill a new data folder, or an empty database and bucket, from a backup. Stop the hub first."""
    from hub.admin.backup import restore

    folder = data_folder(context, data, "hub")
    _conclude(restore(backup, folder), f"Restored to {folder}")


@app.command()
def verify(context: typer.Context, data: DataOption = None) -> None:
    """Check the database, and every stored layer against its hash. Clinics are asked for what is damaged."""
    from hub.admin.checks import verify

    hub = open_hub(context, data)
    _conclude(verify(hub.database, hub.archive), "Checked")


def _flattened(summary: dict) -> dict:
    patient = summary.pop("patient")
    return summary | {
        "patient_id": patient["id"],
        "patient_name": patient["name"],
        "birth_date": patient["birth_date"],
    }


def _password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    return typer.prompt("Password", hide_input=True, confirmation_prompt=True)


def _conclude(report: "CheckReport", words: str) -> None:
    from shared.cases.formatting import count

    for note in report.notes:
        typer.echo(note)
    for problem in report.problems:
        typer.echo(problem, err=True)
    typer.echo(f"{words}: {count(report.layers, 'layer')}, {count(len(report.problems), 'problem')}.")
    raise typer.Exit(bool(report.problems))
