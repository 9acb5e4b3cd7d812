"""Keeping in touch with the hub: following its log, and sending a reader's actions in order until they land."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from hub.workstation.sync.client import HubClient
from shared.errors import RefusedError, SignInError, TelemammoError
from shared.runtime.inbox import Inbox
from shared.wire.api import Action, Search, Update

_T = TypeVar("_T")

_log = logging.getLogger(__name__)
_UNFORESEEN = "That failed unexpectedly. Try again."

_POLL_S = 4  # a site going offline is no event, so this is how soon a reader learns of it
_SILENCE_S = _POLL_S + 4
_RETRY_S = 1.0


class Outgoing(NamedTuple):
    """An action on its way to a case."""

    case: str
    action: Action


class HubConnection:
    """A reader's line to the hub. Its threads hand every result to `pump`, so a desk has one thread only."""

    def __init__(
        self,
        client: HubClient,
        on_update: Callable[[Update], object],
        on_refusal: Callable[[Outgoing, RefusedError], object],
        wake: Callable[[], object],
    ) -> None:
        self._client, self._on_update, self._on_refusal = client, on_update, on_refusal
        self.unsent: deque[Outgoing] = deque()
        self.signed_out = ""
        """Why the hub no longer knows this session."""
        self._inbox = Inbox(wake)
        self._changed = threading.Condition()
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
        if not self._stopped.is_set():
            self._inbox.pump(wait_s)

    def post(self, call: Callable[[], object] = lambda: None) -> None:
        if not self._stopped.is_set():
            self._inbox.post(call)

    def ask(
        self, call: Callable[[], _T], done: Callable[[_T], object], failed: Callable[[str], object]
    ) -> None:
        def work() -> None:
            try:
                self.post(partial(done, call()))
            except TelemammoError as error:
                self.post(partial(failed, str(error)))
            except Exception:
                _log.exception("A request to the hub failed.")
                self.post(partial(failed, _UNFORESEEN))

        threading.Thread(target=work, name="ask", daemon=True).start()

    def send(self, outgoing: Outgoing) -> None:
        with self._changed:
            self.unsent.append(outgoing)
            self._changed.notify_all()

    def stop(self, drain_s: float = 0) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.unsent or not self.is_online, drain_s)
            self._stopped.set()
            self._changed.notify_all()

    def _follow(self) -> None:
        seq = None
        while not self._stopped.is_set():
            try:
                if seq is None:
                    update = self._client.worklist(Search(limit=1000))
                else:
                    update = self._client.updates(seq, _POLL_S if self.is_online else 0)
            except Exception as error:
                self._lost(error)
                continue
            if seq is not None and update.seq < seq:  # what is held here may never have happened there
                self._lost(SignInError("The hub was restored from a backup. Sign in again."))
                continue
            seq, self._heard_at = update.seq, time.monotonic()
            self.post(partial(self._on_update, update))

    def _send(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.unsent or self._stopped.is_set())
                if self._stopped.is_set():
                    return
                outgoing = self.unsent[0]
            try:
                self._client.act(*outgoing)
            except Exception as error:
                if isinstance(error, SignInError) or not isinstance(error, RefusedError):
                    self._lost(error)
                    continue
                self.post(partial(self._on_refusal, outgoing, error))
            with self._changed:
                self.unsent.popleft()
                self._changed.notify_all()

    def _lost(self, error: Exception) -> None:
        if not isinstance(error, TelemammoError):
            _log.error("The line to the hub failed unexpectedly.", exc_info=error)
        self._heard_at = None
        if isinstance(error, SignInError):
            self.signed_out = str(error)
        self.post()
        self._stopped.wait(_RETRY_S)
