"""Making a film of one image, with a label that never covers tissue."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from hub.archive.parts import Archive
from hub.cases import copies, event_log
from hub.cases.copies import Copy, Medium, Place
from hub.gateway import orders, print_session
from hub.jobs import ClaimedJob
from hub.settings import Printer
from shared.cases.case import Case
from shared.cases.events import Accessed
from shared.dicom.scu import Requestor
from shared.dicom.uids import derived_uid
from shared.errors import UnreachableError
from shared.imaging import windowing
from shared.imaging.pictures import Image
from shared.runtime.database import Database

_SIDES = (2400, 5000)  # the longer side's pixels: enough for the label, and within a dry imager's matrix
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_TEXT_GREY = 200  # full white would dazzle on a light box


class FilmPrinter:
    """Does the jobs that print on one printer."""

    def __init__(
        self, database: Database, archive: Archive, requestor: Requestor, name: str, printer: Printer
    ) -> None:
        self._database, self._archive, self._requestor = database, archive, requestor
        self._name, self._printer = name, printer

    def print_film(self, job: ClaimedJob) -> str:
        """Print a job's image. The film is recorded first, since it may come out whatever the printer answers."""
        with self._database.read() as connection:
            case = event_log.load(connection, job.case_id)
        image = orders.printable(case, orders.PrintTask.model_validate_json(job.record).image)
        film = _labelled(_picture(self._archive.best_pixels(case, image.id), image), label(case, image))
        editions = copies.editions_of(case, [image.id])
        printed = Copy(instance_uid=derived_uid(image.id, "print", editions[image.id]), editions=editions)

        def record() -> None:
            job.stop_if_cancelled("Nothing was printed.")
            with self._database.write() as connection:
                if not copies.record(connection, case.id, Place(Medium.PRINT, self._name), printed):
                    raise UnreachableError("The clinic has just corrected the case.")

        outcome = print_session.print_film(self._requestor, self._printer, film, record)
        with self._database.write() as connection:
            access = Accessed(how=f"printed on {self._name}")
            event_log.append(connection, event_log.new_event(access, actor=job.actor, case=case.id))
        return outcome


def label(case: Case, image: Image) -> list[str]:
    """Return the lines below a film's image: whose it is, which view, and how faithful."""
    held = case.held(image.id)
    if not (held.lossless or case.original_of(image.id)):
        quality = f"LOSSY {image.ratio(held.size_bytes):.0f}:1. For triage, not for final interpretation."
    elif image.was_lossy:
        quality = "LOSSY at its source. For triage, not for final interpretation."
    else:
        quality = "Lossless original."
    exam = f"PRIOR of {image.prior_date}" if image.prior_date else str(case.details.exam_date)
    return [
        str(case.details.patient),
        "   ".join(
            [image.name, exam, case.site_name, *(["MIRRORED to fit its label"] if image.is_mirrored else [])]
        ),
        f"{quality} Not true size.",
    ]


def _picture(pixels: NDArray, image: Image) -> NDArray[np.uint8]:
    """Hung and windowed, with square pixels."""
    grey = image.greyscale
    voi = (grey.luts or grey.windows or (image.auto_window,))[0]
    shades = windowing.apply_table(pixels, windowing.grey_table(grey, voi))
    size = np.array([image.columns, image.rows * image.aspect])
    scale = float(np.clip(size.max(), *_SIDES) / size.max())
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    shades = cv2.resize(
        shades, np.maximum(1, np.rint(size * scale)).astype(int).tolist(), interpolation=method
    )
    return image.hanging.apply(shades)


def _labelled(picture: NDArray[np.uint8], lines: Sequence[str]) -> NDArray[np.uint8]:
    width, line_px = picture.shape[1], max(picture.shape) // 40
    band = np.zeros((line_px * (len(lines) + 1), width), np.uint8)
    for number, line in enumerate(lines, 1):
        (unit_width, _), _ = cv2.getTextSize(line, _FONT, 1, 1)
        scale = min(line_px / 40, 0.92 * width / unit_width)
        corner = (width // 50, number * line_px + line_px // 4)
        cv2.putText(band, line, corner, _FONT, scale, _TEXT_GREY, 1, cv2.LINE_AA)
    return np.vstack([picture, band])
