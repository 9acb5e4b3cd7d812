"""Reports, as pages of 8-bit grey that stay legible in 60 kB."""

import threading
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence

from shared.errors import InputError
from shared.files.source import check_size

MAX_PAGES = 30  # seven minutes of modem
LONG_SIDE = 1754  # A4 at 150 dpi

_pdfium = threading.Lock()  # it is not safe in two threads at once


def read_pages(path: Path) -> list[NDArray[np.uint8]]:
    """From a PDF, or from a picture of any common kind."""
    try:
        with path.open("rb") as file:
            is_pdf = b"%PDF-" in file.read(1024)
        return [_clean(page) for page in (_pdf_pages if is_pdf else _picture_pages)(path)]
    except InputError:
        raise
    except Exception as error:  # decoders raise errors of every kind
        raise InputError(
            f"{path} is not a PDF or a picture, or is damaged or locked by a password."
        ) from error


def _pdf_pages(path: Path) -> Iterator[NDArray]:
    import pypdfium2

    with _pdfium, pypdfium2.PdfDocument(path) as document:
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
