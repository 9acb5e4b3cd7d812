"""The originals that the spoke keeps: each image's pixels as they were read, and its DICOM header."""

import time
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from shared.cases.admission import Offer
from shared.files import ImageFile, describe
from shared.files.describe import ImageProperties
from shared.imaging.mammogram import Mammogram
from shared.imaging.pictures import Image
from shared.runtime.disk import BlobFolder
from spoke.tables import films, tray


class OriginalState(StrEnum):
    """Where an image's lossless copy stands."""

    HELD = "held"
    QUEUED = "queued"
    CONFIRMED = "confirmed"
    FREED = "freed"
    WITHDRAWN = "withdrawn"
    """Kept here, and never sent."""


@dataclass(frozen=True)
class StoredImage(Offer):
    """An identified image whose pixels are on disk, ready to join a case."""

    header_sha256: str | None = None

    def changed(self, **fields: Any) -> "StoredImage":
        """With other values in its image, such as `prior_date`, `replaces` or `hanging`."""
        return replace(self, image=self.image.model_copy(update=fields))


class OriginalStore:
    def __init__(self, folder: Path) -> None:
        self.blobs = BlobFolder(folder)

    def keep(self, source: ImageFile, ratio: float) -> StoredImage:
        """Store an image that says its own side and view. It is to be compressed at `ratio`."""
        image = describe.describe(source, ratio)
        header = self.put(source, image.pixels_sha256)
        return StoredImage(
            source.name, image, source.patient, source.exam_date, source.for_processing, header
        )

    def put(self, source: ImageFile, pixels_sha256: str) -> str | None:
        """Store the pixels, and return the digest of the DICOM header that is stored with them."""
        self.blobs.put(np.ascontiguousarray(source.mammogram.pixels).data, pixels_sha256)
        return self.blobs.put(source.header) if source.header else None

    def path(self, image: Image | ImageProperties) -> Path:
        return self.blobs.path(image.pixels_sha256)

    def open(self, image: Image | ImageProperties) -> Mammogram:
        return open_original(self.path(image), image)

    def register(self, connection: sa.Connection, case_id: str, film: StoredImage) -> None:
        row = {"image_id": film.image.id, "case_id": case_id, "pixels_sha256": film.image.pixels_sha256}
        size = self.path(film.image).stat().st_size
        connection.execute(
            films.insert(),
            row
            | {
                "header_sha256": film.header_sha256,
                "size": size,
                "added_at": time.time(),
                "original": OriginalState.HELD,
            },
        )

    def discard(self, connection: sa.Connection, pixels_sha256: str, header_sha256: str | None) -> None:
        """Delete these files, unless a case or the tray needs them. `connection` is from `Database.write`."""
        for column, digest in (("pixels_sha256", pixels_sha256), ("header_sha256", header_sha256)):
            in_case = sa.exists().where(films.c[column] == digest, films.c.original != OriginalState.FREED)
            in_tray = sa.exists().where(tray.c[column] == digest)
            if digest and not connection.scalar(sa.select(in_case | in_tray)):
                self.blobs.path(digest).unlink(missing_ok=True)


def open_original(path: Path, image: Image | ImageProperties) -> Mammogram:
    """Mapped rather than read, so that cutting a region costs no more than the region."""
    kind = np.uint8 if image.greyscale.bits_stored == 8 else np.uint16
    pixels = np.memmap(path, kind, "r", shape=(image.rows, image.columns))
    return Mammogram(np.asarray(pixels), image.greyscale, image.spacing, image.label, image.digital)
