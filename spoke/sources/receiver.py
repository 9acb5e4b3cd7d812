"""A DICOM receiver for digital units and digitizer software."""

import threading
from functools import partial
from ipaddress import ip_address
from pathlib import Path

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import evt
from pynetdicom.association import Association

from shared.dicom import scp
from spoke.settings import Caller, ReceiverSettings
from spoke.sources import Arrival, Deliver, spool

# A raw image waits in the tray for its processed twin.
_CLASSES = (*scp.IMAGE_CLASSES, uid.DigitalMammographyXRayImageStorageForProcessing)
_SILENCE_S = 600  # a unit may hold its association open from one view to the next


class Receiver:
    """The source that takes images from DICOM callers, by C-STORE."""

    def __init__(self, settings: ReceiverSettings, data_folder: Path) -> None:
        self._settings, self._data_folder = settings, data_folder
        self._entity = scp.entity(settings.ae_title, _SILENCE_S)
        self._is_listening = False

    @property
    def is_idle(self) -> bool:
        return self._is_listening and not self._entity.active_associations

    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        address, store = (self._settings.host, self._settings.port), partial(self._store, deliver)
        with scp.listening(self._entity, address, _CLASSES, self._caller, store, "[receiver]"):
            self._is_listening = True
            stop.wait()

    def _caller(self, association: Association) -> Caller | None:
        title, address = scp.calling_title(association), ip_address(association.requestor.address)
        listed = (caller for caller in self._settings.callers if caller.ae_title == title)
        return next((caller for caller in listed if caller.address in (None, address)), None)

    def _store(self, deliver: Deliver, event: evt.Event) -> Dataset:
        caller = self._caller(event.assoc)
        assert caller is not None

        def keep() -> None:
            with spool(self._data_folder) as folder:
                path = Path(folder, "image.dcm")
                path.write_bytes(event.encoded_dataset())
                deliver(Arrival(path, caller, f"An image from {caller.ae_title}"))

        return scp.answer(keep)
