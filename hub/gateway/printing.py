"""One image to a film, on a DICOM printer (PS3.4 annex H), with a label that never covers tissue."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset
from pydicom.uid import ImplicitVRLittleEndian, generate_uid
from pynetdicom import build_context
from pynetdicom.sop_class import (  # type: ignore[attr-defined]
    BasicFilmBox,
    BasicFilmSession,
    BasicGrayscalePrintManagementMeta,
)

from hub.cases import copies, event_log
from hub.cases.copies import Copy, Medium, Place
from hub.centre import Hub
from hub.gateway import orders
from hub.gateway.peers import associated, require_success
from hub.jobs import ClaimedJob
from hub.settings import Printer
from shared.cases.case import Case
from shared.dicom.common_modules import dataset_of
from shared.dicom.uids import derived_uid
from shared.errors import UnreachableError
from shared.imaging import windowing
from shared.imaging.pictures import Image

_META = BasicGrayscalePrintManagementMeta
_PRINT = 1  # the film box's one action
_SIDES = (2400, 5000)  # the longer side's pixels: enough for the label, and within a dry imager's matrix
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_TEXT_GREY = 200  # full white would dazzle on a light box


def print_film(hub: Hub, name: str, job: ClaimedJob) -> str:
    with hub.database.read() as connection:
        case = event_log.load(connection, job.case_id)
    image = orders.printable(case, orders.PrintTask.model_validate_json(job.record).image)
    film = _labelled(_picture(hub, case, image), label(case, image))
    editions = copies.editions_of(case, [image.id])
    printed = Copy(instance_uid=derived_uid(image.id, "print", editions[image.id]), editions=editions)
    with hub.database.write() as connection:
        if not copies.record(connection, case.id, Place(Medium.PRINT, name), printed):
            raise UnreachableError("The clinic has just corrected the case.")
    _print(hub, hub.settings.dicom.printers[name], film, job)
    hub.cases.record_access(case.id, job.actor, f"printed on {name}")
    return "Printed."


def label(case: Case, image: Image) -> list[str]:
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


def _picture(hub: Hub, case: Case, image: Image) -> NDArray[np.uint8]:
    """The best pixels so far, hung and windowed, with square pixels."""

    pixels = hub.archive.best_pixels(case, image.id)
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


def _print(hub: Hub, printer: Printer, film: NDArray[np.uint8], job: ClaimedJob) -> None:
    session_uid, box_uid = generate_uid(None), generate_uid(None)
    session = dataset_of(NumberOfCopies=1, MediumType=printer.medium)
    box = dataset_of(
        ImageDisplayFormat="STANDARD\\1,1",
        FilmOrientation="PORTRAIT" if film.shape[0] >= film.shape[1] else "LANDSCAPE",
        FilmSizeID=printer.film_size,
        BorderDensity="BLACK",
        ReferencedFilmSessionSequence=[
            dataset_of(ReferencedSOPClassUID=BasicFilmSession, ReferencedSOPInstanceUID=session_uid)
        ],
    )
    with associated(
        hub.settings.dicom, printer, [build_context(_META, ImplicitVRLittleEndian)]
    ) as association:
        status, _ = association.send_n_create(session, BasicFilmSession, session_uid, meta_uid=_META)
        require_success(printer, status)
        status, made = association.send_n_create(box, BasicFilmBox, box_uid, meta_uid=_META)
        require_success(printer, status)
        assert made is not None
        place = made.ReferencedImageBoxSequence[0]
        content = dataset_of(ImageBoxPosition=1, BasicGrayscaleImageSequence=[_grey_image(film)])
        status, _ = association.send_n_set(
            content, place.ReferencedSOPClassUID, place.ReferencedSOPInstanceUID, meta_uid=_META
        )
        require_success(printer, status)
        job.stop_if_cancelled("Nothing was printed.")
        status, _ = association.send_n_action(None, _PRINT, BasicFilmBox, box_uid, meta_uid=_META)
        require_success(printer, status)


def _grey_image(film: NDArray[np.uint8]) -> Dataset:
    image = dataset_of(
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        Rows=film.shape[0],
        Columns=film.shape[1],
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
    )
    image.add_new("PixelData", "OW", film.tobytes() + bytes(film.size % 2))
    return image
