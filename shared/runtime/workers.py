"""Processes for work that must not slow, or bring down, the one that asks for it."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import psutil

from shared.errors import TelemammoError
from shared.runtime.libraries import silence_libraries

_T = TypeVar("_T")


class WorkerDiedError(TelemammoError):
    """The work crashed its process or outlasted its time."""


class Worker:
    """One process that does one job at a time, and is replaced when it dies."""

    def __init__(self, low_priority: bool = False) -> None:
        self._low_priority = low_priority
        self._lock = threading.Lock()
        self._pool: ProcessPoolExecutor | None = None
        self._process: psutil.Process | None = None
        self._closed = False

    def run(self, timeout_s: float, function: Callable[..., _T], *arguments: Any) -> _T:
        with self._lock:
            try:
                return self._started().submit(function, *arguments).result(timeout_s)
            except (BrokenProcessPool, TimeoutError) as error:
                self._discard()
                raise WorkerDiedError("The worker process stopped, or took too long.") from error

    def replace(self) -> None:
        """Give the next job a new process."""
        with self._lock:
            self._discard()

    def close(self) -> None:
        """Ends the job in hand too."""
        self._closed = True
        self._kill()
        with self._lock:
            self._discard()

    def _started(self) -> ProcessPoolExecutor:
        if self._pool is None and not self._closed:
            # A forked child would keep a killed parent's port and locks.
            self._pool = ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), _prepare, (self._low_priority,)
            )
            self._process = psutil.Process(self._pool.submit(os.getpid).result())
        if self._pool is None or self._closed:
            raise BrokenProcessPool
        return self._pool

    def _kill(self) -> None:
        if (process := self._process) and process.is_running():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def _discard(self) -> None:
        self._kill()
        if self._pool:
            self._pool.shutdown()
        self._pool = self._process = None


def _prepare(low_priority: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    silence_libraries()
    if low_priority:
        if sys.platform == "win32":
            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.nice(8)  # a sixth of a normal share: it yields, and a busy computer cannot starve it
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
