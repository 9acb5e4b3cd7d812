"""Taking images by C-STORE (PS3.4 annex B), as both a clinic and the hub do."""

import logging
import socket
import ssl
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association

from shared.dicom.peers import PeerTls
from shared.dicom.tls import Keyring, describe_failure
from shared.errors import InputError, RefusedError, format_safely
from shared.imaging.kinds import NotAViewError

# Digitizers' software stores film as any of these.
IMAGE_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForPresentation,
    uid.ComputedRadiographyImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
)
# Of those that a caller offers together, the first is chosen. The lossy ones come last, so that no sender is
# led to compress.
SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.RLELossless,
    uid.JPEG2000,
    uid.JPEGLSNearLossless,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
)
SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000  # PS3.4 B.2.3
DISCARDED = 0xB006  # a warning. After a failure, a unit would hold back the views that follow
PDU_BYTES = 1 << 20  # pynetdicom's 16 kB takes seconds an image
_VERIFICATION = "1.2.840.10008.1.1"
_CALLER_NOT_RECOGNISED = (1, 1, 3)  # PS3.8 9.3.4: permanently, by the service's user
_HANDSHAKE_S = 30

logger = logging.getLogger(__name__)


def entity(ae_title: str, silence_s: float) -> AE:
    """Return an application entity that gives up on a peer after `silence_s`."""
    _config.LOG_HANDLER_LEVEL = "none"  # or it formats each query and data set, patients' names and all
    _config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
    ae = AE(ae_title)
    ae.network_timeout, ae.maximum_pdu_size = silence_s, PDU_BYTES
    return ae


def calling_title(association: Association) -> str:
    """Return the AE title that the peer called from."""
    return getattr(association.requestor.primitive, "calling_ae_title", "").strip()


def socket_of(association: Association) -> socket.socket:
    """Return the socket of an association that is connected."""
    assert association.dul.socket and association.dul.socket.socket
    return association.dul.socket.socket


def answer(keep: Callable[[], object]) -> Dataset:
    """Success only once `keep` has returned. After a failure such as a full disk, the caller tries again."""
    status = Dataset()
    try:
        keep()
        status.Status = SUCCESS
    except Exception as error:
        is_no_use = isinstance(error, InputError | RefusedError)
        status.Status = CANNOT_UNDERSTAND if is_no_use else OUT_OF_RESOURCES
        if isinstance(error, NotAViewError):
            status.Status = DISCARDED
        status.ErrorComment = format_safely(error).encode("ascii", "replace").decode().replace("\\", "/")[:64]
    return status


@contextmanager
def listening(
    ae: AE,
    address: tuple[str, int],
    classes: Sequence[str],
    admits: Callable[[Association], object],
    store: Callable[[evt.Event], Dataset | int],
    setting: str,
    keyring: Keyring | None = None,
    callers: Iterable[PeerTls | None] = (),
    handlers: Sequence[Any] = (),
) -> Iterator[None]:
    """Answer C-ECHO, C-STORE and the events of `handlers`. `setting` is what to check if a port cannot be had.

    With a certificate in `keyring`, it listens on that one's TLS port too. `callers` has each caller's `tls`
    setting, to which `admits` must hold the caller with `keyring.recognises`.
    """

    def check_caller(event: evt.Event) -> None:
        if not admits(event.assoc):
            event.assoc.acse.send_reject(*_CALLER_NOT_RECOGNISED)
            event.assoc.kill()

    ae.require_called_aet = True
    for kind in (_VERIFICATION, *classes):
        ae.add_supported_context(kind, list(SYNTAXES))
    host, port = address
    handlers = [
        (evt.EVT_REQUESTED, check_caller),
        (evt.EVT_CONN_CLOSE, _free_place),
        (evt.EVT_C_STORE, store),
        *handlers,
    ]
    servers: list[tuple[int, ssl.SSLContext | None, list]] = [(port, None, handlers)]
    trusted = list(filter(None, callers))
    if keyring and keyring.own:
        context = keyring.listening_context(trusted)
        servers.append((keyring.own.port, context, [(evt.EVT_CONN_OPEN, _shake_hands), *handlers]))
    elif trusted:
        raise InputError(f"A caller has `tls`, so this end needs a certificate and key too. Check {setting}.")
    try:
        for port, tls, its_handlers in servers:
            try:
                ae.start_server((host, port), block=False, ssl_context=tls, evt_handlers=its_handlers)
            except OSError as error:
                raise InputError(
                    f"The DICOM receiver cannot listen on {host}:{port}: {error.strerror}. Check {setting}."
                ) from error
        yield
    finally:
        ae.shutdown()


def _free_place(event: evt.Event) -> None:
    """A caller that hangs up without a word, like a port monitor, would hold one of the few places for 30 s."""
    if event.assoc.requestor.primitive is None:
        event.assoc.dul.to_user_queue.put(None)  # type: ignore[arg-type]


def _shake_hands(event: evt.Event) -> None:
    """On the caller's own thread, before anything is read."""
    connection = cast(ssl.SSLSocket, socket_of(event.assoc))
    connection.settimeout(_HANDSHAKE_S)
    try:
        connection.do_handshake()
        connection.settimeout(event.assoc.network_timeout)
    except OSError as error:
        logger.warning(
            "TLS with the DICOM caller at %s failed: %s.",
            event.assoc.requestor.address,
            describe_failure(error),
        )
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.close()
