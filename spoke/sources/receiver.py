"""A DICOM receiver (C-ECHO and C-STORE) for digital units and digitizer software."""

import logging
import threading
from ipaddress import ip_address
from pathlib import Path

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import AE, evt
from pynetdicom.association import Association

from shared.errors import InputError
from spoke.settings import Caller, ReceiverSettings
from spoke.sources import Arrival, Deliver, spool

_VERIFICATION = "1.2.840.10008.1.1"
# Digitizers' software stores film as any of these.
_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForPresentation,
    uid.ComputedRadiographyImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
)
# Of those that a caller offers together, the first is chosen. Lossy ones come last.
_SYNTAXES = (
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
_SUCCESS, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000  # PS3.4 B.2.3
_CALLER_NOT_RECOGNISED = (1, 1, 3)  # PS3.8 9.3.4: permanently, by the service's user
_PDU_BYTES = 1 << 20  # pynetdicom's 16 kB takes seconds an image

logging.getLogger("pynetdicom").setLevel(logging.CRITICAL + 1)  # its errors may quote a data set


class Receiver:
    def __init__(self, settings: ReceiverSettings, data_folder: Path) -> None:
        self._settings, self._data_folder = settings, data_folder
        self._entity = AE(settings.ae_title)
        self._entity.require_called_aet = True
        self._entity.maximum_pdu_size = _PDU_BYTES
        self._entity.network_timeout = 600  # a unit may hold its association open from one view to the next
        for kind in (_VERIFICATION, *_CLASSES):
            self._entity.add_supported_context(kind, list(_SYNTAXES))
        self._is_listening = False

    @property
    def is_idle(self) -> bool:
        return self._is_listening and not self._entity.active_associations

    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        handlers: list = [(evt.EVT_REQUESTED, self._admit), (evt.EVT_C_STORE, self._store, [deliver])]
        host, port = self._settings.host, self._settings.port
        try:
            self._entity.start_server((host, port), block=False, evt_handlers=handlers)
        except OSError as error:
            raise InputError(
                f"The DICOM receiver cannot listen on {host}:{port}: {error.strerror}. Check [receiver]."
            ) from error
        self._is_listening = True
        stop.wait()
        self._entity.shutdown()

    def _admit(self, event: evt.Event) -> None:
        if self._caller(event.assoc) is None:
            event.assoc.acse.send_reject(*_CALLER_NOT_RECOGNISED)
            event.assoc.kill()

    def _caller(self, association: Association) -> Caller | None:
        title = getattr(association.requestor.primitive, "calling_ae_title", "").strip()
        address = ip_address(association.requestor.address)
        listed = (caller for caller in self._settings.callers if caller.ae_title == title)
        return next((caller for caller in listed if caller.address in (None, address)), None)

    def _store(self, event: evt.Event, deliver: Deliver) -> Dataset:
        answer, caller = Dataset(), self._caller(event.assoc)
        assert caller is not None
        try:
            with spool(self._data_folder) as folder:
                path = Path(folder, "image.dcm")
                path.write_bytes(event.encoded_dataset())
                deliver(Arrival(path, caller, f"An image from {caller.ae_title}"))
            answer.Status = _SUCCESS
        except InputError as error:
            answer.Status = _CANNOT_UNDERSTAND
            answer.ErrorComment = str(error).encode("ascii", "replace").decode().replace("\\", "/")[:64]
        except Exception:  # such as a full disk: the caller keeps its image, and tries again
            answer.Status = _OUT_OF_RESOURCES
        return answer
