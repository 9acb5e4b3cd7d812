"""The work that a serving hub does by itself. Every hub runs all of it, and the database makes it happen once."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from hub.admin import alerts
from hub.archive import mending
from hub.centre import Hub
from hub.jobs import Work
from shared.errors import TelemammoError, format_safely, trace_safely
from shared.runtime.database import STORAGE_ERRORS
from shared.runtime.threads import StartWatch

_LOOK_EVERY_S = 0.5
_ALERT_EVERY_S = 15.0
_FIGURES_EVERY_S = 600.0
_MEND_EVERY_S = 10.0
_REFUSALS_EVERY_S = 60.0

logger = logging.getLogger(__name__)


@contextmanager
def running(hub: Hub) -> Iterator[None]:
    """Each chore has a thread, so that a PACS that hangs holds up nothing else."""
    settings, stop = hub.settings, threading.Event()
    threads: list[threading.Thread] = []
    lanes: dict[str, Work] = {}

    def every(period_s: float, name: str, chore: Callable[[], object], first_after_s: float = 0) -> None:
        arguments = (stop, period_s, chore, first_after_s)
        threads.append(threading.Thread(target=_repeat, args=arguments, name=name, daemon=True))

    # After a restart, readers and sites need time to get back in touch.
    grace_s = settings.claim_lapse_s
    every(grace_s / 5, "claims", lambda: hub.cases.lapse_claims(hub.accounts.readers_present()), grace_s)
    every(_FIGURES_EVERY_S, "figures", hub.cycle_stats.refresh)  # so that no page waits for the whole table
    every(_REFUSALS_EVERY_S, "refused sign-ins", hub.accounts.refusals.flush)
    every(StartWatch.EVERY_S, "starting threads", StartWatch().look)
    every(1, "scrub", partial(mending.scrub, hub.database, hub.archive), grace_s)
    every(_MEND_EVERY_S, "mending", partial(mending.encode_from_originals, hub.database, hub.archive))
    if settings.webhook_url:
        every(min(_ALERT_EVERY_S, grace_s), "alerts", partial(alerts.queue, hub), grace_s)
        every(2 * _LOOK_EVERY_S, "unattended patients", alerts.UnattendedWatch(hub).look)
        lanes[alerts.LANE] = partial(alerts.post, hub)
    with ExitStack() as stack:
        if settings.dicom.pacs or settings.dicom.printers or settings.dicom.devices:
            from hub.gateway.service import serving  # a hub without them never loads the DICOM libraries

            its_lanes, rules = stack.enter_context(serving(hub))
            lanes |= its_lanes
            for rule in rules:
                every(2 * _LOOK_EVERY_S, "a sending rule", rule)
        for lane, work in lanes.items():
            every(_LOOK_EVERY_S, lane, partial(hub.jobs.do_next, lane, work))
        every(2 * _LOOK_EVERY_S, "stranded jobs", partial(hub.jobs.fail_unserved, list(lanes)))
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            deadline = time.monotonic() + 2  # a job that is cut short is taken up again
            for thread in threads:
                thread.join(max(0, deadline - time.monotonic()))
            with suppress(*STORAGE_ERRORS):
                hub.accounts.refusals.flush()


def _repeat(stop: threading.Event, period_s: float, chore: Callable[[], object], wait_s: float) -> None:
    """A chore that returns something true has more to do at once."""
    while not stop.wait(wait_s):
        try:
            wait_s = 0 if chore() else period_s
        except Exception as error:  # the database may be away for a while
            describe = format_safely if isinstance(error, (TelemammoError, *STORAGE_ERRORS)) else trace_safely
            logger.error("%s: %s", threading.current_thread().name, describe(error))
            wait_s = max(period_s, 2)
