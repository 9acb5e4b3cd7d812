"""Checking each film's pixels against its slot, beside the session's thread."""

import logging
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor

from shared.errors import format_safely
from shared.imaging.film_check import FilmCheck
from spoke.intake.tray import TrayItem
from spoke.store.originals import OriginalStore

logger = logging.getLogger(__name__)


class FilmChecks:
    """Runs the film check once for each film. One that fails holds nothing back: it is simply not sure."""

    def __init__(self, store: OriginalStore) -> None:
        self._store, self._worker = store, ThreadPoolExecutor(1, "film-check")
        self._checks: dict[str, Future[FilmCheck]] = {}

    def of(self, held: TrayItem, *, wait: bool = False) -> FilmCheck:
        """Return what the check has found. The first call starts it, and until it ends nothing is sure."""
        if held.id not in self._checks:
            self._checks[held.id] = self._worker.submit(self._check, held)
        check = self._checks[held.id]
        return check.result() if wait or check.done() else FilmCheck()

    def keep_only(self, held_ids: Collection[str]) -> None:
        self._checks = {key: check for key, check in self._checks.items() if key in held_ids}

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _check(self, held: TrayItem) -> FilmCheck:
        from cad.check.film import check_film  # ONNX Runtime would slow the window's opening

        try:
            return check_film(self._store.open(held.scan))
        except Exception as error:
            logger.warning("A film could not be checked. %s", format_safely(error))
            return FilmCheck()
