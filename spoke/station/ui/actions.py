"""What the station's menus and buttons have in common."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from shared.cases.patients import tidy
from shared.errors import InputError
from spoke.station.model.papers import Paper
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.acquisition import AcquisitionBar
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.printing import to_pdf
from spoke.station.ui.prompts import Prompt, choose_pdf, text_field


class BoundActions:
    """Actions that are bound to what the technologist saw, and to who was signed in, when they were offered."""

    def __init__(
        self, parent: QWidget, dispatcher: Dispatcher, acquisition: AcquisitionBar, snapshot: Snapshot
    ) -> None:
        self._parent, self._dispatcher = parent, dispatcher
        self._acquisition, self._snapshot = acquisition, snapshot
        self._draft, self._case = snapshot.draft, snapshot.case
        self._session, self._exams = dispatcher.session, dispatcher.session.clinic.exams
        self._actor, self._case_id = dispatcher.technologist, str(snapshot.case_id)

    def _submit(self, action: Callable[[], object]) -> None:
        self._dispatcher.submit(action)

    def _withdraw(self, question: str, picture_ids: list) -> None:
        typed = text_field("Why? Such as: another patient's film")

        def withdraw() -> None:
            reason = tidy(typed.text())
            self._submit(
                lambda: [
                    self._exams.withdraw(self._case_id, each, reason, self._actor) for each in picture_ids
                ]
            )

        Prompt(self._parent, question, {"Withdraw": withdraw}, [typed], detail=self._consequence())

    def _consequence(self) -> str:
        voids = " An answer that rested on it no longer stands." if self._case and self._case.verdict else ""
        return f"The radiologist is told, and the log keeps both versions.{voids}"


def save_paper(parent: QWidget, dispatcher: Dispatcher, make: Callable[[], Paper], name: str) -> None:
    """Make a paper, ask where to save it as PDF, and open it there for printing."""

    def write(paper: Paper, path: Path) -> Path:
        try:
            path.write_bytes(to_pdf(paper))
        except OSError as error:
            raise InputError(f"{path.name} cannot be saved: {error.strerror}.") from error
        return path

    def ask(paper: Paper) -> None:
        def save(path: Path) -> None:
            dispatcher.run_in_background(
                lambda: write(paper, path), lambda saved: QDesktopServices.openUrl(QUrl.fromLocalFile(saved))
            )

        if dispatcher.technologist:
            choose_pdf(parent, paper.title, name, save)

    dispatcher.run_in_background(make, ask)
