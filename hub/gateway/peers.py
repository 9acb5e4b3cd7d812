"""Associations with the hospital's systems, and their failures in plain words."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydicom.dataset import Dataset
from pynetdicom import AE
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import STATUS_FAILURE, STATUS_SUCCESS, STATUS_WARNING, code_to_category

from hub.settings import DicomSettings, Peer
from shared.dicom import scp
from shared.errors import RefusedError, UnreachableError

_CONNECT_S = 5
ANSWER_S = 300
"""A PACS may be fetching from tape, and a printer warming up."""


class PeerFullError(UnreachableError):
    """A peer is out of resources for one object, and may take it later."""


def entity(dicom: DicomSettings, answer_s: float = ANSWER_S) -> AE:
    """Return the hub's application entity."""
    ae = scp.entity(dicom.ae_title, answer_s)
    ae.connection_timeout, ae.acse_timeout = _CONNECT_S, 2 * _CONNECT_S
    ae.dimse_timeout = answer_s
    return ae


@contextmanager
def associated(
    dicom: DicomSettings,
    peer: Peer,
    contexts: Sequence[PresentationContext],
    answer_s: float = ANSWER_S,
    **options: Any,
) -> Iterator[Association]:
    """Open an association with a peer, or raise an error that says why not."""
    where = f"{peer.ae_title} at {peer.host} port {peer.port}"
    try:
        association = entity(dicom, answer_s).associate(
            peer.host, peer.port, list(contexts), peer.ae_title, max_pdu=scp.PDU_BYTES, **options
        )
    except OSError as error:
        raise UnreachableError(f"{where} cannot be reached ({error.strerror}).") from error
    if association.is_rejected:
        raise UnreachableError(f"{where} rejects {dicom.ae_title}. Check the AE titles at both ends.")
    if not association.is_established:
        if association.rejected_contexts:
            raise RefusedError(f"{peer.ae_title} does not support {contexts[0].abstract_syntax.name}.")  # type: ignore[union-attr]
        raise UnreachableError(f"{where} cannot be reached.")
    try:
        yield association
    except BaseException:
        association.abort()
        raise
    association.release()


def require_success(peer: Peer, status: Dataset) -> None:
    """Warnings pass. The peer's own comment is left out, since it may name the patient."""
    if "Status" not in status:
        raise UnreachableError(f"{peer.ae_title} stopped answering.")
    if code_to_category(status.Status) in (STATUS_FAILURE, "Unknown"):
        raise UnreachableError(f"{peer.ae_title} answered with DICOM status 0x{status.Status:04X}.")


def require_stored(peer: Peer, status: Dataset) -> None:
    """Raise unless a C-STORE's answer says that the object is stored. Only A7xx may pass (PS3.4 B.2.3).

    The peer's comment may name the patient, so it is the error's note, which is never logged.
    """
    if "Status" not in status:
        raise UnreachableError(
            f"{peer.ae_title} stopped answering, and may hold the one that was on its way."
        )
    if code_to_category(status.Status) in (STATUS_SUCCESS, STATUS_WARNING):
        return
    code = f"DICOM status 0x{status.Status:04X}"
    error: RefusedError | PeerFullError = RefusedError(f"{peer.ae_title} refused it ({code}).")
    if status.Status >> 8 == 0xA7:
        error = PeerFullError(f"{peer.ae_title} is out of resources ({code}).")
    if comment := " ".join(str(status.get("ErrorComment") or "").split())[:200]:
        error.add_note(f'{peer.ae_title} says: "{comment}"')
    raise error
