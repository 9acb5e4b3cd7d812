"""The root command. Commands import what they need when they run, so that `--help` is quick."""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

import cad.commands
import hub.commands
import hub.reader_study.commands
import spoke.cli.commands
from shared import VERSION
from shared.errors import TelemammoError
from shared.runtime.cli import DataOption, PixelSizeOption, data_folder
from shared.runtime.libraries import silence_libraries
from shared.ui import QT_ADVICE

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.add_typer(hub.commands.app, name="hub")
app.add_typer(spoke.cli.commands.app, name="spoke")
app.add_typer(cad.commands.app, name="cad")
app.add_typer(hub.reader_study.commands.app, name="study")


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    data: DataOption = None,
) -> None:
    """Mammograms over a slow line, for a radiologist's answer while the woman still waits."""
    context.obj = data
    if version:
        typer.echo(f"telemammo {VERSION}")
        raise typer.Exit


@app.command()
def read(context: typer.Context, data: DataOption = None) -> None:
    """Open the radiologist's workstation."""
    from hub.workstation.launch import run

    run(data_folder(context, data, "workstation"))


@app.command()
def demo(
    folder: Annotated[
        Path | None, typer.Argument(help="An exam's files.", show_default="a generated phantom")
    ] = None,
    pixel_size: PixelSizeOption = None,
    link: Annotated[
        str, typer.Option(help="The line: 33.6k (modem), 256k (satellite), mobile, 2M, lan or any rate.")
    ] = "33.6k",
    headless: Annotated[
        bool,
        typer.Option(
            "--headless", help="Show progress until readable, and save a picture of the workstation."
        ),
    ] = False,
) -> None:
    """Send an exam from a real spoke to a real hub over an emulated line, and read it."""
    from telemammo.demo import run

    run(folder, pixel_size, link, headless)


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    silence_libraries()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwind, as for Ctrl+C
    try:
        app(prog_name="telemammo")
    except Exception as error:
        if (message := _in_plain_words(error)) is None:
            raise
        typer.echo(f"Error: {message}", err=True)
        sys.exit(1)


def _in_plain_words(error: Exception) -> str | None:
    """None for a fault in the program itself, whose traceback is worth having."""
    if isinstance(error, TelemammoError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This computer is short of memory. Close other programs, and try again."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if isinstance(error, ImportError) and "PySide6" in str(error.path):
        return f"Qt needs a system library ({error}). {QT_ADVICE}"
    from pydantic import ValidationError
    from sqlalchemy.exc import OperationalError

    from shared.record import explain

    if isinstance(error, OperationalError):
        return f"The database cannot be used: {error.orig}"
    return explain(error) if isinstance(error, ValidationError) else None
