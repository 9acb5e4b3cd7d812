"""The originals that the spoke keeps: each image's pixels as they were read, and its DICOM header."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

# Now, and not on first use: imagecodecs keeps a stub for good if memory is short when it loads a codec.
from imagecodecs import JpeglsError, jpegls_decode, jpegls_encode
from numpy.typing import NDArray
from pydantic import ValidationError

from shared.cases.admission import OfferedImage
from shared.errors import InputError
from shared.files import ImageFile, describe
from shared.files.describe import ImageProperties
from shared.imaging.geometry import Spacing
from shared.imaging.greyscale import Greyscale
from shared.imaging.kinds import ImageKind
from shared.imaging.mammogram import Mammogram
from shared.imaging.pictures import Image
from shared.imaging.views import ViewLabel
from shared.record import Record
from shared.runtime.disk import BlobFolder, write_durably
from shared.wire.protocol import sha256
from spoke.tables import films, tray

# The suffixes of an original's files.
_PLAIN, _PACKED, _DAMAGED, _DESCRIPTION = "", ".jls", ".damaged", ".json"
_FORMS = (_PLAIN, _PACKED)
_PROPERTIES = ("greyscale", "spacing", "label", "digital", "kind", "implant", "pixel_aspect")


class OriginalState(StrEnum):
    """Where an image's lossless copy stands."""

    HELD = "held"
    QUEUED = "queued"
    CONFIRMED = "confirmed"
    FREED = "freed"
    WITHDRAWN = "withdrawn"
    """Kept here, and never sent."""
    ABSENT = "absent"
    """Neither here nor at the hub: it is lost, or on another computer."""


@dataclass(frozen=True)
class StoredImage(OfferedImage):
    """An identified image whose pixels are on disk, ready to join a case."""

    header_sha256: str | None = None

    def changed(self, **fields: Any) -> "StoredImage":
        """With other values in its image, such as `prior_date`, `replaces` or `hanging`."""
        return replace(self, image=self.image.model_copy(update=fields))


class OriginalLostError(InputError, FileNotFoundError):
    """An original is missing from this disk, or does not match its hash."""

    def __init__(self, pixels_sha256: str) -> None:
        super().__init__(pixels_sha256)
        self.pixels_sha256 = pixels_sha256

    def __str__(self) -> str:
        return "This computer has no good copy of the film. Send its file again, or scan it again."


class Description(Record):
    """What it takes to read an original's pixels with no database. It names no patient."""

    rows: int
    columns: int
    greyscale: Greyscale
    spacing: Spacing | None
    label: ViewLabel | None
    digital: bool
    kind: ImageKind
    implant: bool | None
    pixel_aspect: float
    header_sha256: str | None


class OriginalStore:
    """The folder of originals, each under the hash of its pixels, which is checked whenever they are read.

    An original is written as plain pixels, which is quickest, and packed as lossless JPEG-LS once nobody waits.
    Files are read whole and never mapped, since Windows can neither replace nor delete a mapped file.
    """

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
        film = source.mammogram
        self._put(np.ascontiguousarray(film.pixels).data.cast("B"), pixels_sha256)
        header_sha256 = self._put(source.header, sha256(source.header)) if source.header else None
        rows, columns = film.pixels.shape
        properties = {name: getattr(film, name) for name in _PROPERTIES}
        described = Description(rows=rows, columns=columns, header_sha256=header_sha256, **properties)
        self._path(pixels_sha256, _DESCRIPTION).write_text(described.model_dump_json())
        return header_sha256

    def has(self, pixels_sha256: str) -> bool:
        """Return False only if the original is known not to be here."""
        with suppress(OSError):
            return self.size_bytes(pixels_sha256) > 0
        return True

    def size_bytes(self, pixels_sha256: str) -> int:
        """Return what an original takes on this disk, or 0 if it is not here."""
        for form in _FORMS:
            with suppress(FileNotFoundError):
                return self._path(pixels_sha256, form).stat().st_size
        return 0

    def open(self, image: Image | ImageProperties) -> Mammogram:
        """Return an original, or raise OriginalLostError."""
        return self.open_described(image.pixels_sha256, image)

    def open_described(self, pixels_sha256: str, image: Image | ImageProperties | Description) -> Mammogram:
        kind = np.uint8 if image.greyscale.bits_stored == 8 else np.uint16
        for form in _FORMS:
            path = self._path(pixels_sha256, form)
            with suppress(FileNotFoundError):
                for _ in range(2):  # one bad reading may be the fault of a cable or of memory
                    pixels = np.empty((image.rows, image.columns), kind)
                    if _read_into(pixels, path, form) and sha256(pixels) == pixels_sha256:
                        pixels.flags.writeable = False
                        return Mammogram(pixels, **{name: getattr(image, name) for name in _PROPERTIES})
                path.replace(self._path(pixels_sha256, _DAMAGED))
        raise OriginalLostError(pixels_sha256)

    def header(self, header_sha256: str) -> bytes | None:
        """Return a DICOM header, or None if it is missing or damaged."""
        with suppress(FileNotFoundError):
            if sha256(data := self.blobs.get(header_sha256)) == header_sha256:
                return data
        return None

    def description(self, pixels_sha256: str) -> Description | None:
        with suppress(FileNotFoundError, ValidationError):
            return Description.model_validate_json(self._path(pixels_sha256, _DESCRIPTION).read_bytes())
        return None

    def header_of(self, pixels_sha256: str) -> str | None:
        """Return the digest of the DICOM header that was stored with these pixels."""
        described = self.description(pixels_sha256)
        return described.header_sha256 if described else None

    def stored_at(self, pixels_sha256: str) -> datetime:
        """Return when a described original came in."""
        return datetime.fromtimestamp(self._path(pixels_sha256, _DESCRIPTION).stat().st_mtime)

    def described(self) -> list[str]:
        """Return the digest of each original that can be read with no database."""
        return sorted(path.stem for path in self.blobs.root.glob(f"*/*{_DESCRIPTION}") if self.has(path.stem))

    def pack(self, image: Image) -> None:
        """Put a lossless JPEG-LS copy in the place of plain pixels, once it has been read back."""
        plain, packed = (self._path(image.pixels_sha256, form) for form in _FORMS)
        if not plain.exists():
            return
        pixels = self.open(image).pixels
        data = jpegls_encode(pixels, out=2 * pixels.nbytes + 1024)  # noise grows
        if len(data) < pixels.nbytes:
            write_durably(packed, bytes(data))
            again = np.empty_like(pixels)
            is_exact = _read_into(again, packed, _PACKED) and np.array_equal(again, pixels)
            (plain if is_exact else packed).unlink(missing_ok=True)

    def register(self, connection: sa.Connection, case_id: str, film: StoredImage) -> None:
        row = {"image_id": film.image.id, "case_id": case_id, "pixels_sha256": film.image.pixels_sha256}
        connection.execute(
            films.insert(),
            row
            | {
                "header_sha256": film.header_sha256,
                "size": self.size_bytes(film.image.pixels_sha256),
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
                for form in (*_FORMS, _DAMAGED, _DESCRIPTION):
                    with suppress(
                        FileNotFoundError, PermissionError
                    ):  # Windows keeps a file that is being read
                        self._path(digest, form).unlink()

    def _put(self, data: bytes | memoryview, digest: str) -> str:
        """A good copy is left alone: Windows cannot replace a file that a job is reading."""
        with suppress(FileNotFoundError):
            if sha256(self.blobs.get(digest)) == digest:
                return digest
        return self.blobs.put(data, digest)

    def _path(self, digest: str, form: str) -> Path:
        return self.blobs.path(digest).with_suffix(form)


def _read_into(pixels: NDArray, path: Path, form: str) -> bool:
    """Return whether the file could fill the array."""
    if form == _PLAIN:
        with path.open("rb") as file:
            return file.readinto(pixels.data.cast("B")) == pixels.nbytes
    try:
        jpegls_decode(path.read_bytes(), out=pixels)
    except (JpeglsError, ValueError) as error:
        if "memory" in str(error).lower():  # CharLS gives this a code like those of bad data
            raise MemoryError from error
        return False
    return True
