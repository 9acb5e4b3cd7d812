"""Bringing films and reports into the exam on screen, from files or a scanner, with progress and cancel."""

import threading
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path

from numpy.typing import NDArray
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from shared.cases import formatting
from shared.cases.patients import tidy
from shared.errors import TelemammoError
from shared.imaging.pictures import MAX_IMAGES
from shared.imaging.views import STANDARD_VIEWS
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, plain_label
from spoke.encoding.documents import MAX_PAGES, Document, read_pages
from spoke.sources import ChosenFiles, ImageSource
from spoke.sources.digitizer import Digitizer
from spoke.station.model.acquisition import Acquisition, read_reports
from spoke.station.model.draft import Draft
from spoke.station.model.form import parse_prior_date
from spoke.station.model.slots import Slot
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.pictures import PictureView, ShownPicture
from spoke.station.ui.prompts import Prompt, choose_files, text_field
from spoke.station.ui.widgets import named


class AcquisitionBar(QWidget):
    """Starts reading or scanning, and shows its progress while it runs."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._dispatcher, self._clinic = dispatcher, dispatcher.session.clinic
        self._running: dict[threading.Event, ImageSource | None] = {}
        self.words, self.bar = (
            plain_label(wrap=False),
            named(QProgressBar(textVisible=False), "Reading films"),
        )
        self.cancel_button = button("Stop", self.cancel)
        self.setLayout(hbox(Grow(vbox(Grow(), self.words, self.bar, Grow(), spacing=4)), self.cancel_button))
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._show_progress)
        self.hide()

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    @property
    def digitizer(self) -> Digitizer | None:
        """The one that is scanning now."""
        return next((source for source in self._running.values() if isinstance(source, Digitizer)), None)

    def cancel(self) -> None:
        for stop in self._running:
            stop.set()

    def add_files(self, draft: Draft, paths: Sequence[Path], target: Slot | None = None) -> None:
        """One file goes to `target`. Several go where their names and tags say."""
        is_one = (
            target is not None
            and len(paths) == 1
            and paths[0].is_file()
            and paths[0].name.upper() != "DICOMDIR"
        )
        others = Slot(prior_date=target.prior_date if target and not target.label else None)
        self._take(
            draft,
            ChosenFiles(paths, self._clinic.settings.files),
            [target] if target and is_one else [],
            others,
        )

    def choose(self, draft: Draft, target: Slot | None = None, *, folder: bool = False) -> None:
        title = f"Choose the film for {target.label}" if target and target.label else "Choose films"
        choose_files(self, title, lambda paths: self.add_files(draft, paths, target), folder=folder)

    def scan(
        self, draft: Draft, targets: Sequence[Slot], limit: int = MAX_IMAGES, prior_date: date | None = None
    ) -> None:
        assert self._clinic.settings.digitizer is not None
        if self.digitizer:
            self._dispatcher.failed.emit("The scanner is busy. Wait for it, or press Stop.")
        else:
            source = Digitizer(self._clinic.settings.digitizer, self._clinic.folder, limit)
            self._take(draft, source, targets, Slot(prior_date=prior_date))

    def ask_for_priors(self, snapshot: Snapshot) -> None:
        draft, case = snapshot.draft, snapshot.case
        typed = text_field("Date of that exam, like 2024-03-24")

        def dated() -> date:
            return parse_prior_date(
                typed.text(), case.details.exam_date if case else snapshot.form.taken_on()
            )

        choices: dict[str, Callable[[], object]] = {
            "Choose files": lambda: self.choose(draft, Slot(prior_date=dated()))
        }
        if self._clinic.settings.digitizer:
            choices["Scan"] = lambda: self.scan(
                draft, [Slot(label, dated()) for label in STANDARD_VIEWS], prior_date=dated()
            )
        Prompt(
            self,
            "Add films of an earlier exam",
            choices,
            [typed],
            detail="DICOM files carry their own date: just add them as films.",
        )

    def add_reports(self, draft: Draft, paths: Sequence[Path]) -> None:
        """Read reports, and show each before it joins the exam. Plain pictures are the pages of one."""
        character_set = self._clinic.settings.files.character_set
        self._start(None, lambda _: read_reports(paths, character_set), partial(self._confirm_reports, draft))

    def scan_report(self, draft: Draft) -> None:
        assert self._clinic.settings.page_scanner is not None
        source = Digitizer(self._clinic.settings.page_scanner, self._clinic.folder, MAX_PAGES, pages=True)

        def scan(stop: threading.Event) -> list[Document]:
            pages: list[NDArray] = []
            source.run(lambda arrival: pages.extend(read_pages(arrival.path)), stop)
            return [Document(pages)] if pages and not stop.is_set() else []

        self._start(source, scan, partial(self._confirm_reports, draft))

    def _confirm_reports(self, draft: Draft, reports: list[Document]) -> None:
        """One at a time, under the name of the patient that each would go to."""
        actor = self._dispatcher.technologist

        def ask(whose: str) -> None:
            report, page = reports[0], reports[0].pages[0]
            first, title = PictureView("The first page"), text_field("Title, such as Report of 2024", 100)
            first.setMinimumSize(520, int(0.5 * self.window().height()))
            first.show_picture(ShownPicture(page, page.shape))
            title.setText(report.title)

            def add() -> None:
                titled = report._replace(title=tidy(title.text()).replace("\\", "/")[:100] or "Report")
                prompt.wait_for(self._dispatcher, lambda: draft.add_report(titled, actor))

            if self._dispatcher.technologist:
                choices = {f"Add {formatting.count(len(report.pages), 'page')}": add}
                prompt = Prompt(self, "Is this her report?", choices, [title, first], detail=whose)
                prompt.finished.connect(lambda: self._confirm_reports(draft, reports[1:]))

        if reports and actor:
            self._dispatcher.submit(draft.whose, ask)

    def _take(self, draft: Draft, source: ImageSource, targets: Sequence[Slot], others: Slot) -> None:
        session = self._dispatcher.session
        acquisition = Acquisition(session.tray, session.inbox, draft, source, targets, others)

        def take(stop: threading.Event) -> str:
            problems = []
            for step in (partial(acquisition.run, stop), partial(acquisition.keep_companions, self._clinic)):
                try:
                    step()
                except TelemammoError as error:
                    problems.append(str(error))
            return "\n".join(problems)

        def taken(problem: str) -> None:
            if said := "\n".join(filter(None, [problem, acquisition.notes()])):
                self._dispatcher.failed.emit(said)
            if documents := acquisition.documents():
                self.add_reports(draft, documents)

        self._dispatcher.failed.emit("")
        self._start(source, take, taken)

    def _start(
        self, source: ImageSource | None, work: Callable[[threading.Event], object], done: Callable
    ) -> None:
        stop = threading.Event()

        def end(result: object) -> None:
            del self._running[stop]
            self._show_progress()
            self._dispatcher.refresh()
            if isinstance(result, TelemammoError):
                self._dispatcher.report(result)
            else:
                done(result)

        self._running[stop] = source
        self._dispatcher.run_in_background(lambda: work(stop), end, end)
        self._timer.start()
        self._show_progress()

    def _show_progress(self) -> None:
        self.setVisible(self.is_busy)
        if not self.is_busy:
            self._timer.stop()
        digitizer = self.digitizer
        self.words.setText(f"Scanning sheet {digitizer.sheets + 1}" if digitizer else "Reading")
        self.bar.setRange(0, 100 if digitizer else 0)
        self.bar.setValue(round(100 * digitizer.progress) if digitizer else 0)
