"""The originals that the spoke keeps: each image's pixels as they were read, and its DICOM header."""

import time
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from shared.breast import find_breast
from shared.dicom.orientation import hanging_for
from shared.errors import InputError
from shared.files import Source
from shared.geometry import MIRROR, Orientation
from shared.mammogram import Mammogram
from shared.patients import Patient
from shared.pictures import Image
from shared.record import new_id
from shared.storage import BlobFolder
from shared.views import Label, Side
from shared.windowing import tissue_window
from spoke.tables import films


class Original(StrEnum):
    """Where an image's lossless copy stands."""

    HELD = "held"
    QUEUED = "queued"
    CONFIRMED = "confirmed"
    FREED = "freed"
    WITHDRAWN = "withdrawn"
    """Kept here, and never sent."""


@dataclass(frozen=True)
class Film:
    """An identified image whose pixels are on disk, ready to join a case."""

    name: str
    """What to call it in a message, such as its file's path."""
    image: Image
    header_sha256: str | None = None
    patient: Patient | None = None
    exam_date: date | None = None
    for_processing: bool = False

    def changed(self, **fields: Any) -> "Film":
        """With other values in its image, such as `prior_date`, `replaces` or `hanging`."""
        return replace(self, image=self.image.model_copy(update=fields))


class FilmStore:
    def __init__(self, folder: Path) -> None:
        self.blobs = BlobFolder(folder)

    def keep(self, source: Source, label: Label | None = None) -> Film:
        """Measure how the image is to be hung and windowed, and store it. `label` outranks the file's."""
        mammogram = source.mammogram
        if (label := label or mammogram.label) is None:
            raise InputError(
                f"{source.path} does not say its side and view. Put them in its name, like LCC or right_mlo."
            )
        breast = find_breast(mammogram)
        if breast.negative and source.provenance is None:  # DICOM says its polarity; other files cannot
            greyscale = mammogram.greyscale.model_copy(update={"inverse": not mammogram.greyscale.inverse})
            mammogram = replace(mammogram, greyscale=greyscale)
        tagged = hanging_for(label, source.directions) if source.directions else None
        rows, columns = mammogram.pixels.shape
        image = Image(
            id=new_id(),
            rows=rows,
            columns=columns,
            label=label,
            greyscale=mammogram.greyscale,
            spacing=mammogram.spacing,
            digital=mammogram.digital,
            hanging=tagged or hanging_from(breast.upright, label),
            breast=breast.box,
            auto_window=tissue_window(mammogram, breast.mask),
            budget_bytes=1,  # set by the site's ratio as it joins a case
            pixels_sha256=self.blobs.put(np.ascontiguousarray(mammogram.pixels).data),
            provenance=source.provenance,
        )
        header = self.blobs.put(source.header) if source.header else None
        return Film(str(source.path), image, header, source.patient, source.exam_date, source.for_processing)

    def path(self, image: Image) -> Path:
        return self.blobs.path(image.pixels_sha256)

    def open(self, image: Image) -> Mammogram:
        return open_original(self.path(image), image)

    def register(self, connection: sa.Connection, case_id: str, film: Film) -> None:
        row = {"image_id": film.image.id, "case_id": case_id, "pixels_sha256": film.image.pixels_sha256}
        size = self.path(film.image).stat().st_size
        connection.execute(
            films.insert(),
            row
            | {
                "header_sha256": film.header_sha256,
                "size": size,
                "added_at": time.time(),
                "original": Original.HELD,
            },
        )

    def discard(self, connection: sa.Connection, pixels_sha256: str, header_sha256: str | None) -> None:
        """Delete these files, unless some case still needs them. `connection` is from `Database.write`."""
        needed = films.c.original != Original.FREED
        for column, digest in (
            (films.c.pixels_sha256, pixels_sha256),
            (films.c.header_sha256, header_sha256),
        ):
            if digest and not connection.execute(films.select().where(column == digest, needed)).first():
                self.blobs.path(digest).unlink(missing_ok=True)


def hanging_from(upright: Orientation, label: Label) -> Orientation:
    """From a turn that puts the chest wall on the left, which is where a left breast's hangs."""
    return upright.then(MIRROR) if label.side is Side.RIGHT else upright


def open_original(path: Path, image: Image) -> Mammogram:
    """Mapped rather than read, so that cutting a region costs no more than the region."""
    pixels = np.memmap(
        path, np.uint8 if image.greyscale.bits_stored == 8 else np.uint16, "r", shape=image.shape
    )
    return Mammogram(np.asarray(pixels), image.greyscale, image.spacing, image.label, image.digital)
