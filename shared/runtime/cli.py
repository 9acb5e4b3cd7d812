"""What the commands have in common. It imports little, so that `--help` is quick."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import platformdirs
import typer

DataOption = Annotated[
    Path | None, typer.Option("--data", metavar="DIR", help="The data folder.", show_default="the platform's")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
PixelSizeOption = Annotated[
    float | None,
    typer.Option("--pixel-size", metavar="MM", help="For files that do not state it, such as 0.05."),
]


def remember_data(context: typer.Context, data: DataOption = None) -> None:
    """A group's callback, so that --data may stand before the command as well as after it."""
    context.obj = data or context.obj


def data_folder(context: typer.Context, given: Path | None, role: str) -> Path:
    """Return the data folder that the command line names, or else the user's usual one for this role."""
    return given or context.obj or platformdirs.user_data_path("telemammo", appauthor=False) / role


def print_json(value: Any) -> None:
    """Print a value as JSON."""
    typer.echo(json.dumps(value, indent=1))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]], empty: str) -> None:
    """Plain columns. Nothing in a cell is read as markup, and 100,000 rows take no time."""
    cells = [list(map(str, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    typer.echo("\n".join(lines) if rows else empty)
