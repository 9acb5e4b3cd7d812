"""Printing one film by Basic Grayscale Print Management, and what a printer's answers mean (PS3.4 annex H)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset
from pydicom.tag import Tag
from pydicom.uid import UID, ImplicitVRLittleEndian, generate_uid
from pynetdicom import build_context, evt
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from hub.settings import Printer
from shared.dicom import scp, scu
from shared.dicom.common_modules import dataset_of
from shared.dicom.values import items, term
from shared.errors import RefusedError, UnreachableError

_META, _SESSION, _FILM_BOX, _PRINTER, _ITS_INSTANCE = (
    UID(f"1.2.840.10008.5.1.1.{number}") for number in (9, 1, 2, 16, 17)
)
_PRINT = 1  # the film box's one action
_SPOILT = {0xB609: "cropped the image", 0xB603: "found the film empty", 0xB602: "found the film empty"}
_HARMLESS = {0xB600, 0xB604, 0xB60A}  # no memory is reserved; the image is shrunk to fit
_UNKNOWN_ATTRIBUTE = {0x0105, 0x0106}  # PS3.7 C.5
_MAY_PASS = {0x0110, 0x0213, 0xC601, 0xC602, 0xC605}  # a fault, or a full queue or memory


def print_film(
    requestor: scu.Requestor, printer: Printer, film: NDArray[np.uint8], at_last_moment: Callable[[], None]
) -> str:
    """Print a film whole, and say what came of it. `at_last_moment` comes just before printing, and may raise."""
    contexts = [build_context(_META, ImplicitVRLittleEndian)]
    handlers = [(evt.EVT_N_EVENT_REPORT, lambda _: (scp.SUCCESS, None))]  # news of its state
    with requestor.associated(printer, contexts, handlers=handlers) as association:
        session = _Session(association, printer)
        session.require_working()
        box_uid = session.lay_out(film)
        at_last_moment()
        status, _ = association.send_n_action(None, _PRINT, _FILM_BOX, box_uid, meta_uid=_META)
        session.check(status, "the order to print", "Do not read from that film.")
    warned = ", ".join(f"0x{each:04X}" for each in session.warnings)
    return f"Printed, with a warning (DICOM status {warned}). Check the film." if warned else "Printed."


class _Session:
    def __init__(self, association: Association, printer: Printer) -> None:
        self._association, self._printer = association, printer
        self.warnings: list[int] = []

    def require_working(self) -> None:
        """A jammed or empty printer may take a film all the same. One that will not say is tried."""
        asked = [Tag("PrinterStatus"), Tag("PrinterStatusInfo")]
        status, state = self._association.send_n_get(asked, _PRINTER, _ITS_INSTANCE, meta_uid=_META)
        if "Status" not in status:
            scu.require_success(self._printer, status)
        if state and term(state, "PrinterStatus") == "FAILURE":
            fault = term(state, "PrinterStatusInfo")[:16] or "a fault"
            raise UnreachableError(f"{self._printer.ae_title} cannot print: it reports {fault}.")

    def lay_out(self, film: NDArray[np.uint8]) -> UID:
        """Make a film box that holds the picture, and return its UID."""
        printer, session_uid, box_uid = self._printer, generate_uid(None), generate_uid(None)
        session = dataset_of(NumberOfCopies=1, MediumType=printer.medium)
        status, _ = self._association.send_n_create(session, _SESSION, session_uid, meta_uid=_META)
        self.check(status, f"the medium {printer.medium}")
        box = dataset_of(
            ImageDisplayFormat="STANDARD\\1,1",
            FilmOrientation="PORTRAIT" if film.shape[0] >= film.shape[1] else "LANDSCAPE",
            FilmSizeID=printer.film_size,
            BorderDensity="BLACK",
            ReferencedFilmSessionSequence=[
                dataset_of(ReferencedSOPClassUID=_SESSION, ReferencedSOPInstanceUID=session_uid)
            ],
        )
        status, made = self._association.send_n_create(box, _FILM_BOX, box_uid, meta_uid=_META)
        self.check(status, f"the film size {printer.film_size}")
        if not (places := items(made or Dataset(), "ReferencedImageBoxSequence")):
            raise RefusedError(
                f"{printer.ae_title} made a film with no place for an image. Nothing was printed."
            )
        status = self._fill(places[0], film, RequestedDecimateCropBehavior="DECIMATE")
        if (
            status.get("Status") in _UNKNOWN_ATTRIBUTE
        ):  # it is optional, and a printer must still warn if it crops
            status = self._fill(places[0], film)
        if status.get("Status") != 0x0107:  # which says that it has passed over that attribute
            self.check(status, "the image")
        return box_uid

    def check(self, status: Dataset, what: str, advice: str = "Nothing was printed.") -> None:
        """Raise unless the film can still come out whole. A RefusedError says that trying again is no use."""
        code, title = status.get("Status"), self._printer.ae_title
        if code is None or code in _MAY_PASS:
            scu.require_success(self._printer, status)
        if code in _SPOILT:
            error = RefusedError(f"{title} {_SPOILT[code]} (DICOM status 0x{code:04X}). {advice}")
            raise scu.with_comment(error, self._printer, status)
        if code_to_category(code) not in (STATUS_SUCCESS, STATUS_WARNING):
            error = RefusedError(f"{title} refused {what} (DICOM status 0x{code:04X}). Nothing was printed.")
            raise scu.with_comment(error, self._printer, status)
        if code not in (scp.SUCCESS, *_HARMLESS, *self.warnings):
            self.warnings.append(code)

    def _fill(self, place: Dataset, film: NDArray[np.uint8], **wishes: str) -> Dataset:
        content = dataset_of(ImageBoxPosition=1, BasicGrayscaleImageSequence=[_grey_image(film)], **wishes)
        return self._association.send_n_set(
            content, place.ReferencedSOPClassUID, place.ReferencedSOPInstanceUID, meta_uid=_META
        )[0]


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
