"""Answering the hub's DICOM callers: listed devices, and a PACS that was asked for a prior or for commitment."""

import logging
import socket
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from ipaddress import ip_address

from pydicom.dataset import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE

from hub.gateway import commitment
from hub.gateway.filing import Importer
from hub.gateway.orders import PRIOR_LANE, PriorTask
from hub.jobs import JobQueue
from hub.settings import Device, DicomSettings, Pacs
from shared.dicom import scp, scu
from shared.dicom.companions import COMPANION_CLASSES
from shared.dicom.tls import Keyring
from shared.errors import RefusedError

_NOT_AUTHORISED = 0x0124  # PS3.7 C.5

logger = logging.getLogger(__name__)


def answer(event: evt.Event, keep: Callable[[bytes], None]) -> Dataset:
    """Return the status of a C-STORE, which is success only once `keep` has put the object in a case."""
    status = scp.answer(lambda: keep(event.encoded_dataset()))
    if status.Status != scp.SUCCESS:
        logger.warning(
            "Did not take an image from %s: %s", event.assoc.remote["ae_title"], status.ErrorComment
        )
    return status


class Listener:
    """The hub's DICOM port, and the rules for who may call it."""

    def __init__(
        self,
        dicom: DicomSettings,
        keyring: Keyring,
        queue: JobQueue,
        importer: Importer,
        commitments: Mapping[str, commitment.Commitments],
    ) -> None:
        self._dicom, self._keyring, self._queue = dicom, keyring, queue
        self._importer, self._commitments = importer, commitments
        self._calling_back = {name: pacs for name, pacs in dicom.pacs.items() if pacs.calls_back}

    def listening(self) -> AbstractContextManager[None]:
        """Return the context within which calls are answered."""
        ae = scp.entity(self._dicom.ae_title, scu.ANSWER_S)
        if self._commitments:
            ae.add_supported_context(commitment.PUSH_MODEL, scu_role=False, scp_role=True)
        return scp.listening(
            ae,
            (self._dicom.host, self._dicom.port),
            (*scp.IMAGE_CLASSES, *COMPANION_CLASSES),
            self._admits,
            lambda event: answer(event, partial(self._keep, event)),
            "[dicom]",
            self._keyring,
            [each.tls for each in self._dicom.devices] + [each.tls for each in self._calling_back.values()],
            [(evt.EVT_N_EVENT_REPORT, self._take_report)],
        )

    def _admits(self, association: Association) -> bool:
        """Many a PACS calls back under another AE title. That passes while the hub waits for something from it."""
        title = scp.calling_title(association)
        if self._device(association) or any(
            pacs.ae_title == title or self._is_awaited(name)
            for name, pacs in self._archives(association).items()
        ):
            return True
        logger.warning(
            "Turned away the DICOM caller %r at %s: no setting has that title, address and certificate.",
            title,
            association.requestor.address,
        )
        return False

    def _is_awaited(self, name: str) -> bool:
        lanes = {PRIOR_LANE.format(name), commitment.LANE.format(name)}
        return not lanes.isdisjoint(self._queue.count_waiting())

    def _device(self, association: Association) -> Device | None:
        caller = scp.calling_title(association), ip_address(association.requestor.address)
        listed = (each for each in self._dicom.devices if (each.ae_title, each.address) == caller)
        return next((each for each in listed if self._keyring.recognises(association, each.tls)), None)

    def _archives(self, association: Association) -> dict[str, Pacs]:
        """Each PACS that the caller may be, by its address and its certificate."""
        return {
            name: pacs
            for name, pacs in self._calling_back.items()
            if association.requestor.address in _addresses(pacs)
            and self._keyring.recognises(association, pacs.tls)
        }

    def _keep(self, event: evt.Event, data: bytes) -> None:
        for name, pacs in self._archives(event.assoc).items():
            for job in self._queue.in_hand(PRIOR_LANE.format(name)):
                study = PriorTask.model_validate_json(job.record).study
                if study.study_uid == event.dataset.get("StudyInstanceUID"):
                    return self._importer.add_prior(pacs, job, instance_uid(event), data)
        device = self._device(event.assoc)
        if device is None or event.request.MoveOriginatorApplicationEntityTitle == self._dicom.ae_title:  # type: ignore[union-attr]
            raise RefusedError("No reader has asked for this study.")
        if event.context.abstract_syntax in COMPANION_CLASSES:
            return self._importer.add_companion(device, data)
        return self._importer.add_view(device, data)

    def _take_report(self, event: evt.Event) -> tuple[int, None]:
        asked = self._commitments.keys() & self._archives(event.assoc)
        for name in asked:
            self._commitments[name].take_report(event)
        return scp.SUCCESS if asked else _NOT_AUTHORISED, None


def _addresses(pacs: Pacs) -> set[object]:
    listed: set[object] = set(map(str, pacs.calls_from))
    try:
        return listed | {found[4][0] for found in socket.getaddrinfo(pacs.host, None)}
    except OSError:
        return listed


def instance_uid(event: evt.Event) -> str:
    """Return the UID of the object that a C-STORE brings."""
    assert isinstance(event.request, C_STORE)
    return str(event.request.AffectedSOPInstanceUID)
