"""Threads that outlast a lack of memory.

A new thread that cannot get memory for its first frame dies without a word, and `Thread.start` then waits for it
for good. If that is in an event loop, the whole server stops.
"""

import threading
from concurrent.futures import ThreadPoolExecutor


def started_pool(count: int, name: str) -> ThreadPoolExecutor:
    """Return a pool whose threads are all running, so that it never has to start one."""
    pool, all_started = ThreadPoolExecutor(count, name), threading.Event()
    try:
        for _ in range(count):
            pool.submit(all_started.wait)
    finally:
        all_started.set()
    return pool


class StartWatch:
    """Frees whoever waits for a thread that died as it started, where a library starts threads of its own."""

    EVERY_S = 5.0

    def __init__(self) -> None:
        self._starting: set[threading.Thread] = set()

    def look(self) -> None:
        """Give up on each thread that was already starting at the last look."""
        starting = {thread for thread in threading.enumerate() if thread.ident is None}
        for thread in starting & self._starting:
            thread._started.set()  # type: ignore[attr-defined]  # there is no public way
        self._starting = starting
