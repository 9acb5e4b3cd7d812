"""Running CAD over files and labelled folders."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import track

from cad.check.film import check_film
from cad.dataset import LabelledImage, by_exam
from cad.models import models_in
from cad.preprocessing import unsupported_reason
from shared.errors import InputError
from shared.files import find_exams, read_source
from shared.imaging.film_check import FilmCheck, FilmWarning
from shared.imaging.mammogram import Mammogram
from shared.imaging.marks import CadFindings, Mark, MarkKind, Partner

MOST_IMAGES = 16
"""No exam has more. A larger folder holds many women, whose views must not vouch for each other."""

Detector = Callable[[Sequence[Mammogram]], list[CadFindings]]


def detect_files(
    paths: Sequence[Path], pixel_size_mm: float | None, detect: Detector
) -> Iterator[tuple[list[Path], list[CadFindings]]]:
    """Each exam's files and what was found on them. One exam is in memory at a time."""
    for exam in _exams(paths):
        yield exam, detect([_read(file, pixel_size_mm) for file in exam])


def _exams(paths: Sequence[Path]) -> Iterator[list[Path]]:
    for files in find_exams(paths):
        yield from [files] if len(files) <= MOST_IMAGES else ([file] for file in files)


def _read(path: Path, pixel_size_mm: float | None) -> Mammogram:
    source = read_source(path, pixel_size_mm)
    if fault := unsupported_reason(source.mammogram):
        raise InputError(f"CAD was not run: {path} {fault} Pass --pixel-size.")
    if source.for_processing:
        raise InputError(f"CAD was not run: {path} is a raw image. Export the one for presentation.")
    return source.mammogram


def check_files(
    paths: Sequence[Path], pixel_size_mm: float | None, folder: Path
) -> Iterator[tuple[Path, FilmCheck]]:
    """Yield each file's check. A CC view is also compared with the MLO view of its exam and side."""
    for exam in _exams(paths):
        checks, sides = [], []
        for path in exam:
            image = read_source(path, pixel_size_mm).mammogram
            checks.append(check := check_film(image, folder))
            sides.append(check.side or (image.label.side if image.label else None))
        for path, check, side in zip(exam, checks, sides, strict=True):
            same_breast = (other for other, its in zip(checks, sides, strict=True) if side and its is side)
            shallow = (FilmWarning.SHALLOW_CC,) if any(map(check.is_shallower_than, same_breast)) else ()
            yield path, check.model_copy(update={"warnings": check.warnings + shallow})


def shown_only(exam: Sequence[CadFindings]) -> list[CadFindings]:
    """Drop the marks under the threshold, and any pairing with one of them."""
    kept = [[i for i, mark in enumerate(findings.marks) if mark.shown] for findings in exam]

    def renumbered(mark: Mark) -> Mark:
        partner = mark.partner
        if partner and partner.mark in kept[partner.image]:
            moved = Partner(image=partner.image, mark=kept[partner.image].index(partner.mark))
            return mark.model_copy(update={"partner": moved})
        return mark.model_copy(update={"partner": None})

    return [
        CadFindings(
            marks=tuple(renumbered(mark) for mark in findings.marks if mark.shown), nipple=findings.nipple
        )
        for findings in exam
    ]


def as_json_images(exam: Sequence[Path], findings: Sequence[CadFindings], first: int) -> list[dict]:
    """For a list that holds `first` images already: partners index into the whole list."""
    images: list[dict] = [
        {"path": str(path)} | found.model_dump(mode="json")
        for path, found in zip(exam, findings, strict=True)
    ]
    for mark in (mark for image in images for mark in image["marks"]):
        if mark["partner"]:
            mark["partner"]["image"] += first
        if mark["kind"] == MarkKind.CALCIFICATIONS:
            mark["count"] = len(mark["calcifications"])
    return images


def unseen(cases: Sequence[LabelledImage], folder: Path) -> list[LabelledImage]:
    """The cases of women that the models in `folder` were not trained on."""
    trained_on = models_in(folder).women()
    return [case for case in cases if case.woman not in trained_on]


def detect_cases(cases: list[LabelledImage], detect: Detector) -> dict[str, Sequence[Mark]]:
    console = Console(stderr=True)
    exams = track(
        by_exam(cases), "Finding marks", console=console, transient=True, disable=not console.is_terminal
    )
    return {
        case.file: findings.marks
        for exam in exams
        for case, findings in zip(exam, detect([case.read() for case in exam]), strict=True)
    }
