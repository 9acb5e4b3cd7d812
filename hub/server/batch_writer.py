"""Writing down what all the links have to note, several at a time.

Fragments and statuses come by the hundred a second. With a commit each, messages would queue behind them.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from hub.access import sites
from hub.archive import parts
from hub.archive.parts import Fragment
from shared.runtime.database import Database
from shared.wire.protocol import SpokeStatus

_REST_S = 0.1  # between commits, for the other writers

Wait = Callable[[], Awaitable[None]]
"""Ends when something is written, and raises if it could not be."""


@dataclass
class _PendingWrites:
    fragments: list[Fragment] = field(default_factory=list)
    statuses: dict[str, SpokeStatus] = field(default_factory=dict)
    written: asyncio.Event = field(default_factory=asyncio.Event)
    error: Exception | None = None

    async def wait(self) -> None:
        await self.written.wait()
        if self.error:
            raise self.error


class BatchWriter:
    """Gathers the links' writes, and commits many in one transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._page, self._has_news = _PendingWrites(), asyncio.Event()

    def keep(self, fragment: Fragment) -> Wait:
        self._page.fragments.append(fragment)
        self._has_news.set()
        return self._page.wait

    def heard(self, link_id: str, status: SpokeStatus) -> None:
        """If this one is lost, the next will do."""
        self._page.statuses[link_id] = status
        self._has_news.set()

    async def run(self) -> None:
        while await self._has_news.wait():
            self._has_news.clear()
            page, self._page = self._page, _PendingWrites()
            try:
                await asyncio.to_thread(self._write, page)
            except Exception as error:  # it is each link's to deal with
                page.error = error
            page.written.set()
            await asyncio.sleep(_REST_S)

    def _write(self, page: _PendingWrites) -> None:
        with self._database.write() as connection:
            if page.fragments:
                parts.keep_fragments(connection, page.fragments)
            for link_id, status in page.statuses.items():
                sites.heard(connection, link_id, status)
