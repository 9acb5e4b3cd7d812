"""`telemammo hub copies`: wrong copies in other systems, held sends, and id prefixes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shared.errors import NotFoundError
from shared.runtime.cli import DataOption, JsonOption, data_folder, print_json

if TYPE_CHECKING:
    from hub.centre import Hub

app = typer.Typer()

CaseArgument = Annotated[str, typer.Argument(metavar="CASE")]
PacsArgument = Annotated[str, typer.Argument(metavar="PACS", help="Its name in the hub's settings.")]


def open_hub(context: typer.Context, data: Path | None) -> "Hub":
    """Open the data folder until the command ends."""
    from hub.centre import Hub

    return context.with_resource(Hub(data_folder(context, data, "hub")))


@app.callback(invoke_without_command=True)
def listing(context: typer.Context, as_json: JsonOption = False, data: DataOption = None) -> None:
    """List the wrong copies that have left the hub, the sends that are held, and the sites' id prefixes."""
    context.obj = data or context.obj
    if context.invoked_subcommand:
        return
    from hub.admin.outside import OutsideCopies, format_outdated

    outside = OutsideCopies(open_hub(context, data).database)
    outdated, held, prefixes = outside.outdated(), outside.held(), outside.prefixes()
    if as_json:
        wrong = [
            {
                "case": each.case_id,
                "medium": each.place.medium,
                "place": each.place.name,
                "instance_uids": [copy.instance_uid for copy in each.copies],
                "rejected": each.rejected,
            }
            for each in outdated
        ]
        waiting = [
            {"case": each.case_id, "pacs": each.pacs, "site": each.site, "reason": each.reason}
            for each in held
        ]
        print_json({"outdated": wrong, "held": waiting, "prefixes": [each._asdict() for each in prefixes]})
        return
    for each in outdated:
        typer.echo("\n  ".join([format_outdated(each), *(copy.instance_uid for copy in each.copies)]))
    for hold in held:
        typer.echo(f"Case {hold.case_id} of {hold.site} is held from {hold.pacs}. {hold.reason}")
    if not (outdated or held):
        typer.echo("No wrong copy is listed, and no send is held.")
    for pacs, site, prefix in prefixes:
        typer.echo(f"In {pacs}, the ids of {site} start with {prefix}")


@app.command()
def confirm_gone(
    context: typer.Context,
    case: CaseArgument,
    place: Annotated[
        str | None, typer.Argument(help="A PACS, a printer, or `export`.", show_default="everywhere")
    ] = None,
    data: DataOption = None,
) -> None:
    """Say that a case's wrong copies have been removed. That ends the warning."""
    from hub.admin.outside import OutsideCopies
    from hub.centre import OWNER

    count = OutsideCopies(open_hub(context, data).database).confirm_gone(case, OWNER, place)
    typer.echo(f"Wrong copies confirmed gone: {count}.")


@app.command()
def prefix(
    context: typer.Context,
    pacs: PacsArgument,
    site: str,
    text: Annotated[str, typer.Argument(metavar="PREFIX", help="Like LAKE-. An empty one removes it.")],
    data: DataOption = None,
) -> None:
    """Put a prefix before a site's patient ids in one PACS."""
    from hub.admin.outside import OutsideCopies
    from hub.centre import OWNER

    hub = open_hub(context, data)
    if pacs not in hub.settings.dicom.pacs:
        raise NotFoundError(f"The hub's settings have no PACS {pacs!r}.")
    OutsideCopies(hub.database).set_prefix(pacs, hub.sites.named(site).id, text, OWNER)
    typer.echo(
        f"In {pacs}, the ids of {site} now start with {text}" if text else f"{site} has no prefix in {pacs}."
    )


@app.command()
def send_anyway(
    context: typer.Context, case: CaseArgument, pacs: PacsArgument, data: DataOption = None
) -> None:
    """Say that the other patient with a held case's id is the same woman, so that it may go."""
    from hub.admin.outside import OutsideCopies
    from hub.centre import OWNER

    OutsideCopies(open_hub(context, data).database).send_anyway(case, pacs, OWNER)
    typer.echo("The hold is lifted. The hub's server sends the case.")
