"""`telemammo cad`. Each command imports what it needs when it runs, so that `--help` is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cad.names import Kind, MassScheme, ModelGroup
from shared.errors import InputError
from shared.runtime.cli import JsonOption, PixelSizeOption, print_json

app = typer.Typer(
    help="Find masses and calcification clusters; check films; train and evaluate the models.",
    no_args_is_help=True,
)

KindOption = Annotated[Kind | None, typer.Option(help="Only this kind of finding.", show_default="both")]
SchemeOption = Annotated[MassScheme, typer.Option(help="How masses are found.")]
ModelsOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A folder made by `cad train`.", show_default="the shipped models"),
]


@app.command()
def detect(
    paths: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    kind: KindOption = None,
    pixel_size: PixelSizeOption = None,
    everything: Annotated[bool, typer.Option("--all", help="Add the marks under the threshold.")] = False,
    scheme: SchemeOption = MassScheme.DEFAULT,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Mark exams: DICOM files by study, other files by folder."""
    from cad.batch import as_json_images, detect_files, shown_only
    from cad.detect import detect_exam
    from cad.models import SHIPPED
    from cad.terminal import describe_marks
    from shared.imaging.marks import MarkKind

    kinds = [MarkKind(kind)] if kind else list(MarkKind)
    detector = partial(detect_exam, kinds=kinds, scheme=scheme, folder=models or SHIPPED)
    images: list[dict] = []
    for exam, findings in detect_files(paths, pixel_size, detector):
        findings = findings if everything else shown_only(findings)
        if as_json:
            images += as_json_images(exam, findings, first=len(images))
        else:
            for path, found in zip(exam, findings, strict=True):
                typer.echo(describe_marks(path, list(found.marks), exam))
    if as_json:
        print_json({"images": images})


@app.command()
def check(
    paths: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    pixel_size: PixelSizeOption = None,
    models: ModelsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read each film's view and side from its pixels, and give advice on its positioning."""
    from cad.batch import check_files
    from cad.models import SHIPPED
    from cad.terminal import print_checks

    checks = list(check_files(paths, pixel_size, models or SHIPPED))
    if as_json:
        images = [
            {"path": str(path)} | each.model_dump(mode="json", exclude={"depth_mm"}) for path, each in checks
        ]
        print_json({"images": images})
    else:
        print_checks(checks)


@app.command()
def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A folder with images.csv and lesions.csv.")],
    kind: Annotated[
        Kind | None, typer.Option(help="Only this kind.", show_default="the labelled kinds")
    ] = None,
    scheme: SchemeOption = MassScheme.DEFAULT,
    models: ModelsOption = None,
    marks: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Score these marks instead of a scheme's.")
    ] = None,
    save_marks: Annotated[Path | None, typer.Option(metavar="CSV", help="Write the marks here.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the FROC curves here.")] = None,
    is_held_out: Annotated[
        bool, typer.Option("--kept-aside", help="Only the fifth that training leaves out.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """FROC and JAFROC figures on labelled films. Women that the models were trained on are left out."""
    from cad import evaluation
    from cad.batch import detect_cases, unseen
    from cad.dataset import read_cases
    from cad.detect import detect_exam
    from cad.models import SHIPPED
    from cad.terminal import print_report
    from shared.imaging.marks import MarkKind

    every_case = read_cases(dataset)
    cases = [case for case in every_case if case.is_held_out or not is_held_out]
    cases = cases if marks else unseen(cases, models or SHIPPED)
    if not cases:
        raise InputError(f"{dataset} has no woman left to evaluate on.")
    if len(cases) < len(every_case):
        typer.echo(f"Leaving out {len(every_case) - len(cases)} images of women used for training.", err=True)
    labelled = {lesion.kind for case in cases for lesion in case.lesions} or set(MarkKind)
    kinds = [MarkKind(kind)] if kind else [each for each in MarkKind if each in labelled]
    if marks:
        found = evaluation.read_marks(marks, every_case)
    else:
        found = detect_cases(
            cases, partial(detect_exam, kinds=kinds, scheme=scheme, folder=models or SHIPPED)
        )
    reports = [evaluation.report(cases, found, each) for each in kinds]
    if as_json:
        print_json({"reports": [report.model_dump(mode="json") for report in reports]})
    else:
        for report in reports:
            print_report(report)
    if save_marks:
        with _writing(save_marks):
            evaluation.write_marks(save_marks, found)
    if plot:
        with _writing(plot):
            evaluation.plot(plot, cases, found, kinds)


@app.command()
def train(
    dataset: Annotated[Path, typer.Argument(help="A labelled folder, or one that holds masses/ and crops/.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the models and checkpoints.")] = Path(
        "cad-models"
    ),
    kind: Annotated[ModelGroup | None, typer.Option(help="Only these models.", show_default="all")] = None,
    effort: Annotated[
        float, typer.Option(min=0.0001, max=100, help="The length of training; 1 as shipped.")
    ] = 1.0,
) -> None:
    """Rebuild the models. Run it again with the same folder to carry on after a break."""
    _needs_train_extra("Training", "torch", "sklearn", "onnx", "timm")
    from cad.training.rebuild import rebuild

    with _writing(out):
        (out / "checkpoints").mkdir(parents=True, exist_ok=True)
    rebuild(dataset, out, [kind] if kind else list(ModelGroup), effort)
    typer.echo(f"The models are in {out}. Try them with `telemammo cad evaluate DATASET --models {out}`.")


def _needs_train_extra(what: str, *modules: str) -> None:
    from importlib.util import find_spec

    if missing := [name for name in modules if find_spec(name) is None]:
        raise InputError(f"{what} needs {', '.join(missing)}. Install telemammo with its `train` extra.")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # the second, for a kind of picture that cannot be drawn
        raise InputError(f"{path} cannot be written: {getattr(error, 'strerror', error)}.") from None
