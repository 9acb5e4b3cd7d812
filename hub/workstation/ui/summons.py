"""Calling the reader: a soft sound and a desktop notice, signed in or locked."""

import logging
import threading
import time
from collections.abc import Generator

import miniaudio
import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QSystemTrayIcon

from hub.workstation.bell import Bell
from hub.workstation.sync.client import CountsClient, HubClient
from hub.workstation.tone import Phrase, Tone
from hub.workstation.worklist import Worklist
from shared.errors import TelemammoError
from shared.ui import design
from shared.ui.background import Background
from shared.ui.icons import icon
from shared.wire.follow_up import WaitingCounts

_log = logging.getLogger(__name__)
_POLL_MS = 3000
_RATE_HZ, _CHIME_S = 22_050, 0.9


class Summons(QObject):
    """Rings for what the worklist holds or, while locked, for what the hub's counts say."""

    rang = Signal(str)
    counted = Signal(object)
    """A Phrase for the locked screen."""

    def __init__(self, parent: QObject, with_sound: bool) -> None:
        super().__init__(parent)
        self._with_sound, self._bell, self._background = with_sound, Bell(), Background(self)
        self._counts: CountsClient | None = None
        self._is_asking, self._arrivals = False, 0
        self._last: WaitingCounts | None = None
        self._tray = QSystemTrayIcon(icon("bell-outline", design.ACCENT), self)
        self._tray.setToolTip("telemammo")
        self._polling = QTimer(self, interval=_POLL_MS)
        self._polling.timeout.connect(self._poll)

    def signed_in(self, client: HubClient) -> None:
        self._polling.stop()
        self._bell.restart()
        self._tray.show()
        self._background.run(client.counts_client, self._keep, lambda _: None)

    def locked(self) -> None:
        self._bell.restart()
        self._last = None
        self._polling.start()
        self._poll()

    def stop(self) -> None:
        self._polling.stop()
        self._tray.hide()
        self._keep(None)

    def hear(self, worklist: Worklist) -> None:
        if worklist.is_loaded:
            self._ring(self._bell.notice(worklist.arrivals, *worklist.counts))

    def _keep(self, counts: CountsClient | None) -> None:
        before, self._counts = self._counts, counts
        if before:
            before.close()

    def _poll(self) -> None:
        if self._counts is None:
            self.counted.emit(Phrase("Sign in to see who is waiting.", Tone.DIM))
        elif not self._is_asking:
            self._is_asking = True
            self._background.run(self._counts.waiting, self._take, self._fail)

    def _take(self, counts: WaitingCounts) -> None:
        self._is_asking = False
        if self._polling.isActive():
            tone = Tone.URGENT if counts.overdue else Tone.WARNING if counts.waiting else Tone.DIM
            self.counted.emit(Phrase(str(counts), tone))
            self._arrivals += bool(self._last and counts.has_news_since(self._last))
            self._last = counts
            self._ring(self._bell.notice(self._arrivals, counts.waiting, counts.unread, counts.overdue))

    def _fail(self, _: TelemammoError) -> None:
        self._is_asking = False
        self.counted.emit(Phrase("The hub does not say who is waiting. Sign in to see.", Tone.WARNING))

    def _ring(self, words: str) -> None:
        if words:
            self._tray.showMessage("telemammo", words, QSystemTrayIcon.MessageIcon.NoIcon)
            if self._with_sound:
                threading.Thread(target=_chime, name="chime", daemon=True).start()
            self.rang.emit(words)


def _chime() -> None:
    """Two quiet notes, a fifth apart, that die away."""
    seconds = np.arange(round(_CHIME_S * _RATE_HZ)) / _RATE_HZ
    notes = ((seconds - start).clip(0) for start in (0, 0.18))
    wave = sum(
        np.sin(2 * np.pi * hz * t) * np.minimum(t / 0.01, 1) * np.exp(-7 * t)
        for hz, t in zip((587, 880), notes, strict=True)
    )
    samples = np.int16(5000 * wave).tobytes()

    def frames() -> Generator[bytes, int, None]:
        at, wanted = 0, (yield b"")
        while at < len(samples):
            at, wanted = at + 2 * wanted, (yield samples[at : at + 2 * wanted])

    try:
        with miniaudio.PlaybackDevice(nchannels=1, sample_rate=_RATE_HZ, app_name="telemammo") as device:
            next(stream := frames())
            device.start(stream)
            time.sleep(_CHIME_S + 0.5)
    except miniaudio.MiniaudioError as error:
        _log.warning("No sound could be played: %s", error)
