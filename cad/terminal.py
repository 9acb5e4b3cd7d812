"""How the `cad` commands lay out their results for a person."""

from pathlib import Path

import typer

from cad.evaluation import RATES, Estimate, EvaluationReport
from shared.imaging.film_check import FilmCheck
from shared.imaging.marks import Mark
from shared.runtime.cli import print_table


def describe_marks(path: Path, marks: list[Mark], exam: list[Path]) -> str:
    lines = [f"{path}:" if marks else f"{path}: no marks"]
    for mark in marks:
        notes = [f"{mark.kind} at x {mark.x:.0f}, y {mark.y:.0f}", _strength(mark)]
        if mark.calcifications:
            notes.append(f"{len(mark.calcifications)} counted")
        if mark.partner:
            notes.append(f"also on {exam[mark.partner.image].name}")
        lines.append("  " + ", ".join(notes))
    return "\n".join(lines)


def _strength(mark: Mark) -> str:
    return f"{mark.grade} grade" if mark.grade else f"under the threshold (score {mark.score:.2f})"


def print_checks(checks: list[tuple[Path, FilmCheck]]) -> None:
    rows = [
        (path, each.view or "not sure", each.side or "not read", "; ".join(each.warnings))
        for path, each in checks
    ]
    print_table(("File", "View", "Side", "Positioning"), rows, "No images.")


def print_report(report: EvaluationReport) -> None:
    typer.echo(f"{report.kind.capitalize()}: {report.images} images of {report.women} women")
    if report.sensitivity:
        typer.echo("Sensitivity (%) at each rate of false marks per image, with 95% intervals")
        rows = [
            [row.group, row.by, row.count, *map(_percent, row.at_rate.values()), f"{100 * row.shown:.1f}"]
            for row in report.sensitivity
        ]
        print_table(["Group", "By", "n", *map("{:g}".format, RATES), "Shown"], rows, "")
    if merit := report.jafroc:
        name = "JAFROC" if report.normal_images else "JAFROC-1 (no normal images)"
        typer.echo(f"{name} figure of merit: {merit.value:.3f} ({merit.low:.3f}-{merit.high:.3f})")
    if report.region_az is not None:
        typer.echo(f"Az among the marked regions: {report.region_az:.3f}")
    typer.echo(f"False marks shown per image: {report.false_shown_per_image:.2f}")
    if report.shown_per_normal_image is not None:
        typer.echo(
            f"Marks shown per normal image: {report.shown_per_normal_image:.2f} on {report.normal_images}"
        )
    typer.echo()


def _percent(estimate: Estimate) -> str:
    return f"{100 * estimate.value:.1f} ({100 * estimate.low:.0f}-{100 * estimate.high:.0f})"
