"""The gateway's share of a serving hub's own work."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from hub.admin.export import Exporter
from hub.admin.outside import SEND_LANE
from hub.centre import Hub
from hub.gateway import orders, printing, priors, receiving, retracting, sending
from hub.gateway.filing import FINISH_LANE, Importer
from hub.jobs import Work
from shared.runtime.workers import Worker


@contextmanager
def serving(hub: Hub) -> Iterator[tuple[dict[str, Work], list[Callable[[], bool]]]]:
    """Listens if anything may call. Gives the work of each lane of jobs, and the rules to follow."""
    dicom = hub.settings.dicom
    for left_by_a_crash in hub.folder.glob("incoming-*"):
        shutil.rmtree(left_by_a_crash, ignore_errors=True)
    with ExitStack() as stack:
        worker = stack.enter_context(closing(Worker(low_priority=True)))
        importer = Importer(hub.database, hub.sites, hub.archive, hub.blobs, hub.folder, worker)
        lanes: dict[str, Work] = {FINISH_LANE: importer.finish_if_quiet}
        exporter, followers = Exporter(hub.cases, hub.archive), []
        for name, pacs in dicom.pacs.items():
            sender = sending.PacsSender(hub.database, exporter, dicom, name, worker)
            retractor = retracting.Retractor(hub.database, exporter, name, sender)
            followers.append(retractor.follow)
            if pacs.send != "never":
                followers.append(sending.SendingRule(hub.database, name, pacs).follow)
            lanes[SEND_LANE.format(name)] = sender.deliver
            lanes[retracting.LANE.format(name)] = retractor.reject
            lanes[orders.PRIOR_LANE.format(name)] = partial(priors.retrieve, hub, name, importer)
        for name in dicom.printers:
            lanes[orders.PRINT_LANE.format(name)] = partial(printing.print_film, hub, name)
        if dicom.devices or any(pacs.priors == "move" for pacs in dicom.pacs.values()):
            stack.enter_context(receiving.listening(hub, importer))
        yield lanes, followers
