"""The gateway's parts, put together for a serving hub."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from hub.admin.export import Exporter
from hub.admin.outside import SEND_LANE
from hub.centre import Hub
from hub.gateway import commitment, orders, retracting
from hub.gateway.filing import FINISH_LANE, Importer
from hub.gateway.printing import FilmPrinter
from hub.gateway.prior_search import PriorSearcher
from hub.gateway.priors import PriorFetcher
from hub.gateway.receiving import Listener
from hub.gateway.sending import PacsSender, SendingRule
from hub.jobs import Work
from shared.dicom.scu import Requestor
from shared.dicom.tls import Keyring
from shared.runtime.workers import Worker


@contextmanager
def serving(hub: Hub) -> Iterator[tuple[dict[str, Work], list[Callable[[], bool]]]]:
    """Listen if anything may call, and give the work of each lane of jobs and the rules to follow."""
    dicom, database, requestor = hub.settings.dicom, hub.database, _requestor(hub)
    for peer in (*dicom.pacs.values(), *dicom.printers.values()):
        if peer.tls:
            requestor.keyring.calling_context(peer.tls)  # a wrong file is named at the start
    for left_by_a_crash in hub.folder.glob("incoming-*"):
        shutil.rmtree(left_by_a_crash, ignore_errors=True)
    with ExitStack() as stack:
        worker = stack.enter_context(closing(Worker(low_priority=True)))
        prompt_worker = stack.enter_context(closing(Worker()))  # a sender waits only so long for its answer
        importer = Importer(database, hub.sites, hub.archive, hub.blobs, hub.folder, prompt_worker)
        lanes: dict[str, Work] = {FINISH_LANE: importer.finish_if_quiet}
        exporter, followers, commitments = Exporter(hub.cases, hub.archive), [], {}
        for name, pacs in dicom.pacs.items():
            sender = PacsSender(database, exporter, requestor, name, pacs, worker)
            retractor = retracting.Retractor(database, exporter, name, sender)
            followers.append(retractor.follow)
            if pacs.send != "never":
                followers.append(SendingRule(database, name, pacs).follow)
            lanes[SEND_LANE.format(name)] = sender.deliver
            lanes[retracting.LANE.format(name)] = retractor.reject
            lanes[orders.PRIOR_LANE.format(name)] = PriorFetcher(database, requestor, pacs, importer).retrieve
            if pacs.commitment:
                commitments[name] = commitment.Commitments(database, requestor, name, pacs)
                lanes[commitment.LANE.format(name)] = commitments[name].obtain
        for name, printer in dicom.printers.items():
            film_printer = FilmPrinter(database, hub.archive, requestor, name, printer)
            lanes[orders.PRINT_LANE.format(name)] = film_printer.print_film
        if dicom.devices or any(pacs.calls_back for pacs in dicom.pacs.values()):
            stack.enter_context(
                Listener(dicom, requestor.keyring, hub.jobs, importer, commitments).listening()
            )
        yield lanes, followers


def prior_searcher(hub: Hub, name: str) -> PriorSearcher:
    """Return the searcher of one PACS."""
    return PriorSearcher(hub.database, _requestor(hub), name, orders.prior_source(hub.settings.dicom, name))


def _requestor(hub: Hub) -> Requestor:
    return Requestor(hub.settings.dicom.ae_title, Keyring(hub.folder, hub.settings.dicom.tls))
