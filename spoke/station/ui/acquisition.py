"""Bringing films and reports into the exam on screen, from files or a scanner, with progress and cancel."""

import threading
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from numpy.typing import NDArray
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from shared.cases import formatting
from shared.cases.case import Case
from shared.cases.patients import parse_past_date, tidy
from shared.errors import InputError, TelemammoError
from shared.imaging.geometry import Orientation
from shared.imaging.pictures import MAX_IMAGES
from shared.imaging.views import STANDARD_VIEWS
from shared.ui.layouts import Grow, hbox
from shared.ui.theme import button, plain_label
from spoke.encoding.documents import MAX_PAGES, read_pages
from spoke.sources import ChosenFiles, ImageSource
from spoke.sources.digitizer import Digitizer
from spoke.station.model.acquisition import Acquisition
from spoke.station.model.draft import Draft, Slot
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.pictures import PictureView
from spoke.station.ui.prompts import Prompt, choose_files, text_field


class AcquisitionBar(QWidget):
    """Shown while something is being read or scanned."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._dispatcher, self._clinic = dispatcher, dispatcher.session.clinic
        self._running: dict[threading.Event, ImageSource | None] = {}
        self.words, self.bar = plain_label(wrap=False), QProgressBar(textVisible=False)
        self.bar.setFixedHeight(8)
        self.cancel_button = button("Stop", self.cancel)
        self.setLayout(hbox(self.words, Grow(self.bar), self.cancel_button))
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

    def ask_for_priors(self, draft: Draft, exam_date: date) -> None:
        typed = text_field("Date of that exam, like 2024-03-24")

        def dated() -> date:
            if (taken_on := parse_past_date(typed.text(), "date")) >= exam_date:
                raise InputError("A prior is from before this exam. Check the date.")
            return taken_on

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

    def add_report(self, case: Case, paths: Sequence[Path]) -> None:
        self._start(
            None,
            lambda _: [page for path in paths for page in read_pages(path)],
            lambda pages: self._confirm_report(case, pages),
        )

    def scan_report(self, case: Case) -> None:
        assert self._clinic.settings.page_scanner is not None
        source = Digitizer(self._clinic.settings.page_scanner, self._clinic.folder, MAX_PAGES, pages=True)

        def scan(stop: threading.Event) -> list[NDArray]:
            pages: list[NDArray] = []
            source.run(lambda arrival: pages.extend(read_pages(arrival.path)), stop)
            return [] if stop.is_set() else pages

        self._start(source, scan, lambda pages: self._confirm_report(case, pages))

    def _confirm_report(self, case: Case, pages: list[NDArray]) -> None:
        if not (pages and self._dispatcher.technologist):
            return
        first, title = PictureView(), text_field("Title, such as Report of 2024", 100)
        actor = self._dispatcher.technologist
        first.setMinimumSize(520, int(0.55 * self.window().height()))
        first.show_picture(pages[0], Orientation(), pages[0].shape)

        def send() -> None:
            name = tidy(title.text()).replace("\\", "/")[:100] or "Report"
            self._dispatcher.submit(lambda: self._clinic.exams.add_pages(case.id, name, pages, actor))

        choices = {f"Send {formatting.count(len(pages), 'page')}": send}
        Prompt(self, "Is this her report?", choices, [title, first], detail=str(case.details.patient))

    def _take(self, draft: Draft, source: ImageSource, targets: Sequence[Slot], others: Slot) -> None:
        self._dispatcher.failed.emit("")
        session = self._dispatcher.session
        acquisition = Acquisition(session.tray, session.inbox, draft, source, targets, others)
        self._start(source, acquisition.run, lambda _: None)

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
