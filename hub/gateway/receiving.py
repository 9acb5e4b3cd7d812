"""Taking images by C-STORE: from listed devices, and from a PACS that was asked for a prior."""

import logging
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from ipaddress import ip_address

from pydicom.dataset import Dataset
from pynetdicom import evt
from pynetdicom.association import Association

from hub.centre import Hub
from hub.gateway.filing import Importer
from hub.gateway.orders import PRIOR_LANE, PriorTask
from hub.gateway.peers import entity
from shared.dicom import scp
from shared.errors import RefusedError

logger = logging.getLogger(__name__)


def answer(event: evt.Event, keep: Callable[[bytes], None]) -> Dataset:
    """Success only once the image is in a case."""
    status = scp.answer(lambda: keep(event.encoded_dataset()))
    if status.Status != scp.SUCCESS:
        logger.warning(
            "Did not take an image from %s: %s", event.assoc.remote["ae_title"], status.ErrorComment
        )
    return status


def listening(hub: Hub, importer: Importer) -> AbstractContextManager[None]:
    def admits(association: Association) -> bool:
        if not (is_listed := _keeper(hub, importer, association) is not None):
            logger.warning("Turned away an unlisted DICOM caller at %s.", association.requestor.address)
        return is_listed

    def store(event: evt.Event) -> Dataset | int:
        keep = _keeper(hub, importer, event.assoc)
        return answer(event, partial(keep, event)) if keep else scp.CANNOT_UNDERSTAND

    address = hub.settings.dicom.host, hub.settings.dicom.port
    return scp.listening(entity(hub.settings.dicom), address, scp.IMAGE_CLASSES, admits, store, "dicom.port")


def _keeper(
    hub: Hub, importer: Importer, association: Association
) -> Callable[[evt.Event, bytes], None] | None:
    """What to do with this caller's images, or None if it is not listed by both AE title and address."""
    caller, dicom = association.requestor, hub.settings.dicom
    title, address = scp.calling_title(association), ip_address(caller.address)
    device = next((each for each in dicom.devices if (each.ae_title, each.address) == (title, address)), None)
    sources = [
        name
        for name, pacs in dicom.pacs.items()
        if (pacs.priors, pacs.ae_title) == ("move", title) and caller.address in _addresses(pacs.host)
    ]

    def keep(event: evt.Event, data: bytes) -> None:
        jobs = [(name, job) for name in sources for job in hub.jobs.in_hand(PRIOR_LANE.format(name))]
        for name, job in jobs:
            if PriorTask.model_validate_json(job.record).study.study_uid == event.dataset.get(
                "StudyInstanceUID"
            ):
                return importer.add_prior(dicom.pacs[name], job, data)
        if device is None or event.request.MoveOriginatorApplicationEntityTitle == dicom.ae_title:  # type: ignore[union-attr]
            raise RefusedError("No reader has asked for this study.")
        return importer.add_view(device, data)

    return keep if device or sources else None


def _addresses(host: str) -> set[object]:
    try:
        return {found[4][0] for found in socket.getaddrinfo(host, None)}
    except OSError:
        return set()
