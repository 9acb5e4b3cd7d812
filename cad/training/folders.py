"""Which images of a data folder are for training."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cad.dataset import LabelledImage, read_cases
from shared.errors import InputError
from shared.files import find_files, read_source
from shared.imaging.geometry import Spacing


class TrainingCases(NamedTuple):
    """The images of a data folder, less the women kept aside."""

    films: list[LabelledImage]
    extras: list[LabelledImage]
    """Fine images, which teach only calcifications."""
    digital: list[LabelledImage]
    """Images whose outlines are of no stated kind, which teach only the film check."""


def training_cases(dataset: Path) -> TrainingCases:
    """Read one labelled folder, or one that holds `masses/` and perhaps `crops/`, `digital/` and `native/films/`."""
    if (dataset / "images.csv").exists():
        films, extras, digital = read_cases(dataset), [], []
    elif (dataset / "masses").is_dir():
        films, extras, digital = (
            read_cases(dataset / name) if (dataset / name).is_dir() else []
            for name in ("masses", "crops", "digital")
        )
        extras += _originals(dataset / "native" / "films", films)
    else:
        raise InputError(f"{dataset} holds neither images.csv nor a masses folder.")
    return TrainingCases(
        *([case for case in each if not case.is_held_out] for each in (films, extras, digital))
    )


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
