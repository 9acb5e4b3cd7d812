"""Waking those who wait for events, whichever process logged them."""

import asyncio
import contextlib
import logging
from collections import defaultdict

import sqlalchemy as sa

from hub.cases import event_log
from hub.tables import events
from shared.errors import format_safely
from shared.runtime.database import Database

_POLL_S = 0.1  # for events of other processes; this one pokes
_NEWS = sa.select(events.c.seq, events.c.site_id).where(events.c.seq > sa.bindparam("seen"))

logger = logging.getLogger(__name__)


class EventNotifier:
    """Wakes the connections that wait for new events in the log."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._poked = asyncio.Event()
        self._signals: dict[str | None, asyncio.Event] = defaultdict(asyncio.Event)
        with database.read() as connection:
            self._seen = event_log.head(connection)

    def signal(self, site_id: str | None = None) -> asyncio.Event:
        """Set by the next event of that site, or of any. Take it before reading the log, and none is missed."""
        return self._signals[site_id]

    def poke(self) -> None:
        self._poked.set()

    def release(self) -> None:
        """Let every workstation's wait end now, as the server stops."""
        self._signals[None].set()

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_S):
                    await self._poked.wait()
            self._poked.clear()
            try:
                changed = await asyncio.to_thread(self._sites_changed)
            except Exception as error:  # if this ended, no clinic or reader would hear of anything again
                logger.error("The log cannot be read: %s", format_safely(error))
                await asyncio.sleep(1)
                continue
            for site_id in changed:
                if signal := self._signals.pop(site_id, None):
                    signal.set()

    def _sites_changed(self) -> set[str | None]:
        with self._database.read() as connection:
            rows = connection.execute(_NEWS, {"seen": self._seen}).all()
        self._seen = max((row.seq for row in rows), default=self._seen)
        return {row.site_id for row in rows} | {None} if rows else set()
