"""Reports, as pages of 8-bit grey that stay legible in 60 kB."""

import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence

from shared.cases.patients import Identity
from shared.errors import InputError
from shared.files import is_dicom
from shared.files.source import check_size

MAX_PAGES = 30  # seven minutes of modem
LONG_SIDE = 1754  # A4 at 150 dpi

_pdfium = threading.Lock()  # it is not safe in two threads at once


class Document(NamedTuple):
    """A report's pages, with whose it is if its file says."""

    pages: list[NDArray[np.uint8]]
    title: str = ""
    patient: Identity | None = None
    study_uid: str = ""


def read_pages(path: Path) -> list[NDArray[np.uint8]]:
    """Return the pages of a document."""
    return read_document(path).pages


def read_document(path: Path, character_set: str | None = None) -> Document:
    """Return a PDF, a picture of any common kind, or either of them stored as DICOM."""
    try:
        if is_dicom(path):
            from shared.files.dicom.document import read_dicom_document  # pydicom takes 0.15 s to import

            found = read_dicom_document(path, character_set, MAX_PAGES)
            _check_count(path, len(found.scans))
            pages = (
                _pdf_pages(path, found.pdf)
                if found.pdf
                else (scan.astype(np.float32) for scan in found.scans)
            )
            return Document([_clean(page) for page in pages], found.title, found.patient, found.study_uid)
        with path.open("rb") as file:
            is_pdf = b"%PDF-" in file.read(1024)
        return Document([_clean(page) for page in (_pdf_pages if is_pdf else _picture_pages)(path)])
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders raise errors of every kind
        raise InputError(
            f"{path} is not a PDF or a picture, or is damaged or locked by a password."
        ) from error


def _pdf_pages(path: Path, data: bytes = b"") -> Iterator[NDArray]:
    import pypdfium2

    with _pdfium, pypdfium2.PdfDocument(data or path) as document:
        _check_count(path, len(document))
        document.init_forms()  # or what was typed into a form is left out
        for page in document:
            bitmap = page.render(scale=LONG_SIDE / max(page.get_size()), grayscale=True)
            yield np.array(bitmap.to_pil().convert("L"))


def _picture_pages(path: Path) -> Iterator[NDArray]:
    with Image.open(path) as picture:
        # A camera's JPEG may hold a preview as a second frame.
        count = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
        _check_count(path, count)
        for _, frame in zip(range(count), ImageSequence.Iterator(picture), strict=False):
            check_size(path, frame.height, frame.width)
            page = ImageOps.exif_transpose(frame)
            if page.has_transparency_data:
                page = Image.alpha_composite(Image.new("RGBA", page.size, "white"), page.convert("RGBA"))
            yield np.asarray(page.convert("F"))


def _check_count(path: Path, count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(
            f"{path} has {count} pages, and a report takes {MAX_PAGES}. Send the pages that matter."
        )


def _clean(page: NDArray) -> NDArray[np.uint8]:
    """Make the paper white, so that no bytes go on its grain."""
    if (scale := LONG_SIDE / max(page.shape)) < 0.99:
        page = cv2.resize(page, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    sample = page[::4, ::4]
    paper, ink = float(np.percentile(sample, 60)), float(sample.min())
    # A picture with no paper in it, such as an ultrasound, keeps its whole range.
    white = ink + 0.92 * (paper - ink) if paper > 0.6 * sample.max() else float(sample.max())
    black = min(ink, 0.5 * white)
    return np.clip((page.astype(np.float32) - black) * (255 / max(white - black, 1)), 0, 255).astype(np.uint8)
