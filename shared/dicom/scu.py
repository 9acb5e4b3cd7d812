"""Calling another DICOM system, with each failure in plain words."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydicom.dataset import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import STATUS_FAILURE, code_to_category

from shared.dicom import scp
from shared.dicom.peers import Peer
from shared.dicom.tls import Keyring, describe_failure
from shared.errors import RefusedError, UnreachableError

ANSWER_S = 300
"""A PACS may be fetching from tape, and a printer warming up."""
_CONNECT_S = 5


class NoAnswerError(UnreachableError):
    """A peer hung up on a request, or did not answer it in time."""


class FailureStatusError(UnreachableError):
    """A peer answered a request with a failure."""

    def __init__(self, peer: Peer, status: int) -> None:
        super().__init__(f"{peer.ae_title} answered with DICOM status 0x{status:04X}.")
        self.status = status


@dataclass(frozen=True)
class Requestor:
    """This end as it calls its peers: its AE title and its certificates."""

    ae_title: str
    keyring: Keyring

    @contextmanager
    def associated(
        self,
        peer: Peer,
        contexts: Sequence[PresentationContext],
        answer_s: float = ANSWER_S,
        roles: Sequence[Any] = (),
        handlers: Sequence[Any] = (),
    ) -> Iterator[Association]:
        """Open an association. A RefusedError means that the peer supports none of the contexts."""
        ae, connected = scp.entity(self.ae_title, answer_s), []
        ae.connection_timeout, ae.acse_timeout, ae.dimse_timeout = _CONNECT_S, 2 * _CONNECT_S, answer_s
        tls = self.keyring.calling_context(peer.tls) if peer.tls else None

        def limit_waits(event: evt.Event) -> None:
            # pynetdicom would wait for ever on a peer that stops reading, or stops halfway through a message.
            connected.append(scp.socket_of(event.assoc))
            connected[0].settimeout(2 * _CONNECT_S)

        try:
            association = ae.associate(
                peer.host,
                peer.port,
                list(contexts),
                peer.ae_title,
                max_pdu=scp.PDU_BYTES,
                ext_neg=list(roles),
                tls_args=(tls, peer.host) if tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, limit_waits), *handlers],
            )
        except OSError as error:
            raise UnreachableError(f"{peer.where} cannot be reached ({error.strerror}).") from error
        if association.is_rejected:
            raise UnreachableError(f"{peer.where} rejects {self.ae_title}. Check the AE titles at both ends.")
        if not association.is_established:
            if association.rejected_contexts:
                raise RefusedError(f"{peer.ae_title} does not support {contexts[0].abstract_syntax.name}.")  # type: ignore[union-attr]
            if tls and tls.failure:
                raise UnreachableError(f"TLS with {peer.where} failed: {describe_failure(tls.failure)}.")
            if connected:
                doubt = f"it trusts {self.ae_title}'s certificate" if tls else "that port needs TLS"
                raise UnreachableError(
                    f"{peer.where} took the call and gave no answer. Check whether {doubt}."
                )
            raise UnreachableError(f"{peer.where} cannot be reached.")
        try:
            connected[0].settimeout(answer_s)
            yield association
        except BaseException:
            association.abort()
            raise
        association.release()


def require_success(peer: Peer, status: Dataset) -> None:
    """Raise an UnreachableError for a failure or no answer. Warnings pass."""
    if "Status" not in status:
        raise NoAnswerError(f"{peer.ae_title} stopped answering.")
    if code_to_category(status.Status) in (STATUS_FAILURE, "Unknown"):
        raise with_comment(FailureStatusError(peer, status.Status), peer, status)


def with_comment(error: Exception, peer: Peer, status: Dataset) -> Exception:
    """Return an error with the peer's comment as its note, which is never logged: it may name the patient."""
    if comment := " ".join(str(status.get("ErrorComment") or "").split())[:200]:
        error.add_note(f'{peer.ae_title} says: "{comment}"')
    return error
