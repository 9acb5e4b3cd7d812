"""Taking images by C-STORE: from listed devices, and from a PACS that was asked for a prior."""

import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from ipaddress import ip_address

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from hub.centre import Hub
from hub.errands import safe_words
from hub.gateway.filing import Filing
from hub.gateway.orders import PRIOR_LANE, Retrieval
from hub.gateway.peers import entity
from shared.errors import InputError, RefusedError

IMAGE_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForPresentation,
    uid.ComputedRadiographyImageStorage,
    uid.SecondaryCaptureImageStorage,
)
# In order of preference. The lossy ones come last, so that no sender is led to compress for the hub's sake.
SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEG2000Lossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.RLELossless,
    uid.ExplicitVRBigEndian,
    uid.JPEG2000,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
)
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000  # PS3.4 B.2.3
_UNKNOWN_CALLER = (1, 1, 3)  # rejected for good, by the user, for its calling AE title (PS3.8 9.3.4)

logger = logging.getLogger(__name__)


def answer(event: evt.Event, keep: Callable[[bytes], None]) -> Dataset:
    """Success only once the image is in a case."""
    status = Dataset()
    try:
        keep(event.encoded_dataset())
        status.Status = SUCCESS
    except Exception as error:  # left to pynetdicom, it would go unlogged
        status.Status = (
            CANNOT_UNDERSTAND if isinstance(error, InputError | RefusedError) else OUT_OF_RESOURCES
        )
        reason = safe_words(error)
        status.ErrorComment = reason.encode("ascii", "replace").decode()[:64]
        logger.warning("Did not take an image from %s: %s", event.assoc.remote["ae_title"], reason)
    return status


@contextmanager
def listening(hub: Hub, filing: Filing) -> Iterator[None]:
    dicom = hub.settings.dicom

    def check_caller(event: evt.Event) -> None:
        if _keeper(hub, filing, event.assoc) is None:
            logger.warning("Turned away an unlisted DICOM caller at %s.", event.assoc.requestor.address)
            event.assoc.acse.send_reject(*_UNKNOWN_CALLER)
            event.assoc.kill()

    def store(event: evt.Event) -> Dataset | int:
        keep = _keeper(hub, filing, event.assoc)
        return answer(event, partial(keep, event)) if keep else CANNOT_UNDERSTAND

    ae = entity(hub)
    ae.require_called_aet = True
    for kind in IMAGE_CLASSES:
        ae.add_supported_context(kind, list(SYNTAXES))
    ae.add_supported_context(Verification)
    try:
        handlers = [(evt.EVT_REQUESTED, check_caller), (evt.EVT_C_STORE, store)]
        ae.start_server((dicom.host, dicom.port), block=False, evt_handlers=handlers)  # type: ignore[arg-type]
    except OSError as error:
        raise InputError(
            f"Cannot listen for DICOM on {dicom.host} port {dicom.port}: {error.strerror}. Change dicom.port."
        ) from error
    try:
        yield
    finally:
        ae.shutdown()


def _keeper(hub: Hub, filing: Filing, association: Association) -> Callable[[evt.Event, bytes], None] | None:
    """What to do with this caller's images, or None if it is not listed by both AE title and address."""
    caller, dicom = association.requestor, hub.settings.dicom
    title, address = caller.primitive.calling_ae_title.strip(), ip_address(caller.address)  # type: ignore[union-attr]
    device = next((each for each in dicom.devices if (each.ae_title, each.address) == (title, address)), None)
    sources = [
        name
        for name, pacs in dicom.pacs.items()
        if (pacs.priors, pacs.ae_title) == ("move", title) and caller.address in _addresses(pacs.host)
    ]

    def keep(event: evt.Event, data: bytes) -> None:
        jobs = [job for name in sources for job in hub.errands.in_hand(PRIOR_LANE.format(name))]
        for job in jobs:
            if Retrieval.model_validate_json(job.record).study.study_uid == event.dataset.get(
                "StudyInstanceUID"
            ):
                return filing.add_prior(job, data)
        if device is None or event.request.MoveOriginatorApplicationEntityTitle == dicom.ae_title:  # type: ignore[union-attr]
            raise RefusedError("No reader has asked for this study.")
        return filing.add_view(device, data)

    return keep if device or sources else None


def _addresses(host: str) -> set[object]:
    try:
        return {found[4][0] for found in socket.getaddrinfo(host, None)}
    except OSError:
        return set()
