"""The spoke as the clinic's DICOM devices see it: storage, storage commitment and a worklist."""

import logging
import threading
import time
from collections.abc import Iterator
from functools import partial
from ipaddress import ip_address
from pathlib import Path

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.sop_class import ModalityWorklistInformationFind, StorageCommitmentPushModel

from shared.dicom import scp
from shared.dicom.common_modules import dataset_of
from shared.dicom.companions import COMPANION_CLASSES
from shared.dicom.tls import Keyring
from shared.errors import InputError, trace_safely
from spoke.clinic import Clinic
from spoke.settings import Caller, ReceiverSettings
from spoke.sources import Arrival, Deliver, spool
from spoke.sources.commitment import CommitmentService
from spoke.sources.worklist import find_entries

# A raw image waits in the tray for its processed twin.
_STORED = (*scp.IMAGE_CLASSES, uid.DigitalMammographyXRayImageStorageForProcessing, *COMPANION_CLASSES)
_SILENCE_S = 600  # a unit may hold its association open from one view to the next
_REPORT_EVERY_S = 0.5
_REST_PER_REPORT = 20  # months of waiting requests then take a twentieth of a core at most
_REQUEST_COMMITMENT = 1
# PS3.4 K.4.1.1.4 and PS3.7 annex C
_MATCH, _CANCELLED = 0xFF00, 0xFE00
_PROCESSING_FAILURE, _INVALID_ARGUMENT, _NO_SUCH_ACTION = 0x0110, 0x0115, 0x0123

logger = logging.getLogger(__name__)


class Receiver:
    """The source that takes images from DICOM callers, and answers their other requests."""

    def __init__(self, clinic: Clinic, settings: ReceiverSettings) -> None:
        self._clinic, self._settings = clinic, settings
        self._keyring = Keyring(clinic.folder, clinic.settings.tls)
        self._commitments = CommitmentService(clinic, settings)
        self._entity = scp.entity(settings.ae_title, _SILENCE_S)
        self._is_listening = False

    @property
    def is_idle(self) -> bool:
        return self._is_listening and not self._entity.active_associations

    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        settings, classes = self._settings, list(_STORED)
        if settings.worklist:
            classes.append(ModalityWorklistInformationFind)
        if commits := any(caller.commitment_port for caller in settings.callers):
            classes.append(StorageCommitmentPushModel)
        with scp.listening(
            self._entity,
            (settings.host, settings.port),
            classes,
            self._caller,
            partial(self._store, deliver),
            "[receiver]",
            self._keyring,
            [caller.tls for caller in settings.callers],
            [(evt.EVT_C_FIND, self._find), (evt.EVT_N_ACTION, self._commit)],
        ):
            self._is_listening = True
            while not stop.wait(self._report_commitments() if commits else None):
                pass

    def _report_commitments(self) -> float:
        """Return how long to rest. No failure here may close the port."""
        started_at = time.thread_time()
        try:
            self._commitments.report_settled()
        except Exception as error:
            logger.error("Storage commitment goes on after %s", trace_safely(error))
            return _SILENCE_S / 10
        return max(_REPORT_EVERY_S, _REST_PER_REPORT * (time.thread_time() - started_at))

    def _caller(self, association: Association) -> Caller | None:
        title, address = scp.calling_title(association), ip_address(association.requestor.address)
        for caller in self._settings.callers:
            is_named = caller.ae_title == title and caller.address in (None, address)
            if is_named and self._keyring.recognises(association, caller.tls):
                return caller
        return None

    def _store(self, deliver: Deliver, event: evt.Event) -> Dataset:
        caller = self._caller(event.assoc)
        assert caller is not None

        def keep() -> None:
            with spool(self._clinic.folder) as folder:
                path = Path(folder, "image.dcm")
                path.write_bytes(event.encoded_dataset())
                deliver(Arrival(path, caller, f"An image from {caller.ae_title}"))

        return scp.answer(keep)

    def _find(self, event: evt.Event) -> Iterator[tuple[int, Dataset | None]]:
        for entry in find_entries(self._clinic, event.identifier, scp.calling_title(event.assoc)):
            if event.is_cancelled:
                yield _CANCELLED, None
                return
            yield _MATCH, entry

    def _commit(self, event: evt.Event) -> tuple[Dataset | int, None]:
        caller = self._caller(event.assoc)
        assert caller is not None
        if event.action_type != _REQUEST_COMMITMENT:
            return _NO_SUCH_ACTION, None
        if not caller.commitment_port:
            comment = "Set this caller's commitment_port at the spoke."
            return dataset_of(Status=_PROCESSING_FAILURE, ErrorComment=comment), None
        try:
            self._commitments.note(caller, event.assoc.requestor.address, event.action_information)
        except InputError as error:
            return dataset_of(Status=_INVALID_ARGUMENT, ErrorComment=str(error)), None
        return scp.SUCCESS, None
