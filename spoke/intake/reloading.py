"""Keeping the running sources in step with settings.toml, which the station's settings page changes."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from shared.errors import InputError
from spoke.clinic import Clinic
from spoke.intake.routing import SourceRunner
from spoke.settings import SpokeSettings

_POLL_S = 0.5

logger = logging.getLogger(__name__)


class ReloadingSources:
    """A context manager that runs the sources, and starts them again when their settings change.

    The process that takes images in is often not the one whose window changed the settings.
    """

    def __init__(self, clinic: Clinic, report: Callable[[str], object] = logger.info) -> None:
        self._clinic, self._report = clinic, report
        self._path = clinic.folder / "settings.toml"
        self._stopping = threading.Event()
        self._runner = SourceRunner(clinic, report)
        self._thread = threading.Thread(
            target=self._run, args=[self._written()], name="settings", daemon=True
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def is_idle(self) -> bool:
        return self._runner.is_idle()

    def _run(self, written: bytes) -> None:
        while not self._stopping.is_set():
            running = _sources(self._clinic.settings)
            with self._runner:
                while _sources(self._clinic.settings) == running and not self._stopping.wait(_POLL_S):
                    if (now := self._written()) != written:
                        written = now
                        self._reload()
            self._runner = SourceRunner(self._clinic, self._report)

    def _written(self) -> bytes:
        with suppress(OSError):
            return self._path.read_bytes()
        return b""

    def _reload(self) -> None:
        try:
            self._clinic.settings = SpokeSettings.load(self._clinic.folder)
        except (InputError, OSError) as error:
            self._report(f"{error} The earlier settings stay in use.")


def _sources(settings: SpokeSettings) -> object:
    return settings.folders, settings.receiver, settings.tls
