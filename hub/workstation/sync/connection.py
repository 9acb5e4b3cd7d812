"""Keeping in touch with the hub: following its log, and sending a reader's actions in order until they land."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from hub.workstation.sync.client import HubClient
from shared.errors import RefusedError, SignInError, TelemammoError, UnreachableError
from shared.wire.api import Action, Search, Update

_T = TypeVar("_T")

_POLL_S = 4  # a site going offline is no event, so this is how soon a reader learns of it
_SILENCE_S = _POLL_S + 4
_RETRY_S = 1.0


class Outgoing(NamedTuple):
    case: str
    action: Action


class HubConnection:
    """Its threads hand every result to `pump`, so that the state of a desk has one thread only."""

    def __init__(
        self,
        client: HubClient,
        on_update: Callable[[Update], object],
        on_refusal: Callable[[Outgoing, RefusedError], object],
        wake: Callable[[], object],
    ) -> None:
        self._client, self._on_update, self._on_refusal, self._wake = client, on_update, on_refusal, wake
        self.unsent: deque[Outgoing] = deque()
        self.signed_out = ""
        """Why the hub no longer knows this session."""
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._turn = threading.Condition()
        self._stopped = threading.Event()
        self._heard_at: float | None = time.monotonic()
        for work in (self._follow, self._send):
            threading.Thread(target=work, name="line", daemon=True).start()

    @property
    def is_online(self) -> bool:
        heard_at = self._heard_at
        return heard_at is not None and time.monotonic() - heard_at < _SILENCE_S

    def pump(self, wait_s: float = 0) -> None:
        """Deliver what has come, waiting up to `wait_s` for the first."""
        try:
            while not self._stopped.is_set():
                self._inbox.get(timeout=wait_s)()
                wait_s = 0
        except queue.Empty:
            return

    def post(self, call: Callable[[], object] = lambda: None) -> None:
        if not self._stopped.is_set():
            self._inbox.put(call)
            self._wake()

    def ask(
        self, call: Callable[[], _T], done: Callable[[_T], object], failed: Callable[[str], object]
    ) -> None:
        def work() -> None:
            try:
                self.post(partial(done, call()))
            except TelemammoError as error:
                self.post(partial(failed, str(error)))

        threading.Thread(target=work, name="ask", daemon=True).start()

    def send(self, outgoing: Outgoing) -> None:
        with self._turn:
            self.unsent.append(outgoing)
            self._turn.notify_all()

    def stop(self, drain_s: float = 0) -> None:
        with self._turn:
            self._turn.wait_for(lambda: not self.unsent or not self.is_online, drain_s)
            self._stopped.set()
            self._turn.notify_all()

    def _follow(self) -> None:
        seq = None
        while not self._stopped.is_set():
            try:
                if seq is None:
                    update = self._client.worklist(Search(limit=1000))
                else:
                    update = self._client.updates(seq, _POLL_S if self.is_online else 0)
            except TelemammoError as error:
                self._lost(error)
                continue
            if seq is not None and update.seq < seq:  # what is held here may never have happened there
                self._lost(SignInError("The hub was restored from a backup. Sign in again."))
                continue
            seq, self._heard_at = update.seq, time.monotonic()
            self.post(partial(self._on_update, update))

    def _send(self) -> None:
        while True:
            with self._turn:
                self._turn.wait_for(lambda: self.unsent or self._stopped.is_set())
                if self._stopped.is_set():
                    return
                outgoing = self.unsent[0]
            try:
                self._client.act(*outgoing)
            except (UnreachableError, SignInError) as error:
                self._lost(error)
                continue
            except RefusedError as error:
                self.post(partial(self._on_refusal, outgoing, error))
            with self._turn:
                self.unsent.popleft()
                self._turn.notify_all()

    def _lost(self, error: TelemammoError) -> None:
        self._heard_at = None
        if isinstance(error, SignInError):
            self.signed_out = str(error)
        self.post()
        self._stopped.wait(_RETRY_S)
