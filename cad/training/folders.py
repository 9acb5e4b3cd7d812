"""Which images of a data folder are for training."""

from dataclasses import replace
from pathlib import Path

from cad.dataset import LabelledImage, read_cases
from shared.errors import InputError
from shared.files import find_files, read_source
from shared.imaging.geometry import Spacing


def training_cases(dataset: Path) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """The whole films, and the extra images that only show calcifications, less the women kept aside.

    `dataset` is one labelled folder, or holds `masses/` and perhaps `crops/` and `native/films/`.
    """
    if (dataset / "images.csv").exists():
        films, extras = read_cases(dataset), []
    elif (dataset / "masses").is_dir():
        films = read_cases(dataset / "masses")
        extras = read_cases(dataset / "crops") if (dataset / "crops").is_dir() else []
        extras += _originals(dataset / "native" / "films", films)
    else:
        raise InputError(f"{dataset} holds neither images.csv nor a masses folder.")
    return [case for case in films if not case.is_held_out], [case for case in extras if not case.is_held_out]


def _originals(folder: Path, films: list[LabelledImage]) -> list[LabelledImage]:
    """Full-resolution copies of films without calcifications, known by having the same name."""
    named = {Path(case.file).stem: case for case in films}
    originals = []
    for path in find_files([folder]) if folder.is_dir() else []:
        if case := named.get(path.stem):
            (rows, columns), shape = case.read().pixels.shape, read_source(path).mammogram.pixels.shape
            spacing = Spacing(
                row_mm=case.spacing.row_mm * rows / shape[0],
                column_mm=case.spacing.column_mm * columns / shape[1],
            )
            originals.append(replace(case, folder=path.parent, file=path.name, spacing=spacing, lesions=()))
    return originals
