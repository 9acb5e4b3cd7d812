"""Processes for work that must not slow, or bring down, the one that asks for it."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import psutil

from shared.errors import TelemammoError
from shared.runtime.libraries import silence_libraries

START_METHOD = "spawn"  # a fork would keep a killed parent's port and locks
_T = TypeVar("_T")


class WorkerDiedError(TelemammoError):
    """The work crashed its process or outlasted its time."""


class Worker:
    """One process that does one job at a time, and is replaced when it dies.

    It needs no thread: a ProcessPoolExecutor that fails to start one, for lack of memory, hangs for good.
    """

    def __init__(self, low_priority: bool = False) -> None:
        self._low_priority = low_priority
        self._lock = threading.Lock()
        self._running: tuple[BaseProcess, Connection] | None = None
        self._closed = False

    def run(self, timeout_s: float, function: Callable[..., _T], *arguments: Any) -> _T:
        """Return what the function returns in the other process, or raise what it raises."""
        with self._lock:
            try:
                pipe = self._started()
                pipe.send((function, arguments))
                if not pipe.poll(timeout_s):
                    raise TimeoutError
                result, failure = pipe.recv()
            except BaseException as error:  # the answer may yet come, and must not pass for the next job's
                self._discard()
                if isinstance(error, EOFError | OSError):
                    raise WorkerDiedError("The worker process stopped, or took too long.") from error
                raise
        if failure:
            raise failure
        return result

    def replace(self) -> None:
        """Give the next job a new process."""
        with self._lock:
            self._discard()

    def close(self) -> None:
        """Ends the job in hand too."""
        self._closed = True
        if running := self._running:
            running[0].kill()
        self.replace()

    def _started(self) -> Connection:
        if self._running is None and not self._closed:
            context: Any = multiprocessing.get_context(START_METHOD)
            ours, theirs = context.Pipe()
            with theirs:
                process = context.Process(target=_serve, args=(theirs, self._low_priority), daemon=True)
                process.start()
            self._running = process, ours
        if self._running is None or self._closed:
            raise EOFError
        return self._running[1]

    def _discard(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            process.kill()
            process.join()
            pipe.close()


def _serve(pipe: Connection, low_priority: bool) -> None:
    _prepare(low_priority)
    with contextlib.suppress(EOFError, OSError):  # the parent has gone
        while True:
            pipe.send(_outcome(pipe.recv_bytes()))


def _outcome(job: bytes) -> tuple[Any, Exception | None]:
    try:
        function, arguments = pickle.loads(job)  # which imports the function's module, and so can fail too
        return function(*arguments), None
    except Exception as error:
        return None, error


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
