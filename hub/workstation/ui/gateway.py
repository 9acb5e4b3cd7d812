"""Jobs in the hospital's DICOM, which the hub runs: send to a PACS, print, and retrieve a prior."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from hub.workstation.desk import Desk
from hub.workstation.sync.client import HubClient
from shared.cases import formatting
from shared.cases.case import Case
from shared.errors import TelemammoError
from shared.ui.background import Background
from shared.ui.layouts import vbox
from shared.ui.theme import button, plain_label, say
from shared.wire.api import JobStatus, PrintOrder, PriorOrder, PriorStudy, SendOrder

_POLL_MS = 2000
_JOBS_SHOWN = 6


class JobDialog(QDialog):
    """A job for the hub, about one case, whose patient it names."""

    def __init__(
        self, parent: QWidget, client: HubClient, case: Case, peers: Sequence[str], title: str
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self._client, self._case, self._background = client, case, Background(self)
        self.peer = QComboBox()
        self.peer.setAccessibleName("With which system")
        self.peer.addItems(list(peers))
        self.go = button(title, self._order, "primary")
        self.problem, self.jobs = plain_label(role="warning"), plain_label(role="dim")
        self._own = vbox()
        whose = plain_label(f"This case: {case.details.patient}", "strong")
        below = self.go, self.problem, self.jobs, button("Close", self.close)
        self.setLayout(vbox(whose, self.peer, self._own, *below, margins=None))
        say(self.problem, "")
        self.setMinimumWidth(38 * self.fontMetrics().height())
        poll = QTimer(self, interval=_POLL_MS)
        poll.timeout.connect(self._poll)
        poll.start()
        self._poll()

    def _chosen(self) -> SendOrder | PrintOrder | PriorOrder:
        raise NotImplementedError

    def _order(self) -> None:
        self.go.setEnabled(False)  # until the choice changes, so that a double click orders once
        self._run(partial(self._client.order, self._case.id, self._chosen()), self._show_jobs)

    def _run(self, call: Callable[[], list], done: Callable[[list], object]) -> None:
        say(self.problem, "")
        self._background.run(call, done, self._failed)

    def _failed(self, error: TelemammoError) -> None:
        say(self.problem, str(error))
        self._choice_changed()

    def _choice_changed(self) -> None:
        self.go.setEnabled(True)

    def _poll(self) -> None:
        self._background.run(partial(self._client.jobs, self._case.id), self._show_jobs, lambda _: None)

    def _show_jobs(self, jobs: list[JobStatus]) -> None:
        lines = (f"{each.words}: {each.words_for_state}. {each.note}".strip() for each in jobs[:_JOBS_SHOWN])
        say(self.jobs, "\n".join(lines))


class SendDialog(JobDialog):
    """Sending the case to a PACS."""

    def __init__(self, parent: QWidget, client: HubClient, case: Case, peers: Sequence[str]) -> None:
        super().__init__(parent, client, case, peers, "Send to a PACS")
        self.lossy = QCheckBox("Also send compressed copies, where no original has come")
        self._own.addWidget(self.lossy)
        self._own.addWidget(plain_label("Compressed copies are not for final interpretation.", "dim"))
        self.lossy.toggled.connect(self._choice_changed)
        self.peer.activated.connect(self._choice_changed)

    def _chosen(self) -> SendOrder:
        return SendOrder(pacs=self.peer.currentText(), lossy=self.lossy.isChecked())


class PrintDialog(JobDialog):
    """Printing some of the case's views on film."""

    def __init__(self, parent: QWidget, client: HubClient, case: Case, peers: Sequence[str]) -> None:
        super().__init__(parent, client, case, peers, "Print")
        self.images, self._items = QListWidget(), {}
        self.images.setAccessibleName("Views to print")
        for image in [*case.current_images, *(each for each in case.live_images if each.prior_date)]:
            prior = f", prior of {image.prior_date}" if image.prior_date else ""
            item = self._items[image.id] = QListWidgetItem(
                f"{image.name}{prior} ({case.stage_of(image.id).words})", self.images
            )
            item.setCheckState(Qt.CheckState.Unchecked if prior else Qt.CheckState.Checked)
        self._own.addWidget(self.images)
        self.images.itemChanged.connect(self._choice_changed)
        self.peer.activated.connect(self._choice_changed)
        self._choice_changed()

    def _ticked(self) -> tuple[str, ...]:
        return tuple(
            image for image, item in self._items.items() if item.checkState() is Qt.CheckState.Checked
        )

    def _choice_changed(self) -> None:
        self.go.setText(f"Print {formatting.count(len(self._ticked()), 'film')}")
        self.go.setEnabled(bool(self._ticked()))

    def _chosen(self) -> PrintOrder:
        return PrintOrder(printer=self.peer.currentText(), images=self._ticked())


class PriorsDialog(JobDialog):
    """Finding an earlier exam in a PACS, and confirming that it is this patient's."""

    def __init__(self, parent: QWidget, client: HubClient, case: Case, peers: Sequence[str]) -> None:
        super().__init__(parent, client, case, peers, "Retrieve a prior")
        self._found: list[PriorStudy] = []
        self.studies = QListWidget()
        self.studies.setAccessibleName("Exams found")
        self.state, self.theirs = plain_label(role="dim"), plain_label(role="strong")
        self.differs, self.same_woman = plain_label(role="warning"), QCheckBox("This is the same woman")
        for widget in (self.state, self.studies, self.theirs, self.differs, self.same_woman):
            self._own.addWidget(widget)
        self.peer.activated.connect(self._search)
        self.studies.currentRowChanged.connect(self._study_changed)
        self.same_woman.toggled.connect(self._choice_changed)
        self._search()

    def _search(self) -> None:
        pacs = self.peer.currentText()
        self._show_found(pacs, [])
        say(self.state, "Searching, for up to 20 seconds…")
        self._run(partial(self._client.find_priors, self._case.id, pacs), partial(self._show_found, pacs))

    def _show_found(self, pacs: str, found: list[PriorStudy]) -> None:
        if pacs != self.peer.currentText():
            return
        self.studies.clear()
        self._found = found
        for study in found:
            images = formatting.count(study.images, "image") if study.images else ""
            self.studies.addItem(
                formatting.joined([str(study.exam_date), str(study.patient), study.description, images])
            )
        say(self.state, "Choose an exam." if found else "No earlier mammogram was found.")
        self._study_changed()

    def _failed(self, error: TelemammoError) -> None:
        say(self.state, "")
        super()._failed(error)

    def _study_changed(self) -> None:
        study = self._found[row] if (row := self.studies.currentRow()) >= 0 else None
        issuer = f" (id from {study.issuer})" if study and study.issuer else ""
        say(self.theirs, f"In the PACS: {study.patient}{issuer}" if study else "")
        say(self.differs, "The id, name or birth date is not this case's." if study and study.differs else "")
        self.same_woman.setChecked(False)
        self.same_woman.setEnabled(study is not None)
        self._choice_changed()

    def _choice_changed(self) -> None:
        self.go.setEnabled(self.same_woman.isChecked())

    def _chosen(self) -> PriorOrder:
        return PriorOrder(pacs=self.peer.currentText(), study=self._found[self.studies.currentRow()])


def jobs_offered(desk: Desk | None) -> list[tuple[str, Callable[[QWidget], QDialog]]]:
    """Only those that the hub's admin has configured."""
    if not (desk and desk.reading) or desk.study.offer:
        return []
    dialogs: list[tuple[str, Callable[..., QDialog], tuple[str, ...]]] = [
        ("Find priors in a PACS…", PriorsDialog, desk.destinations.prior_sources),
        ("Send to a PACS…", SendDialog, desk.destinations.pacs),
        ("Print…", PrintDialog, desk.destinations.printers),
    ]
    about = {"client": desk.client, "case": desk.reading.case}
    return [(words, partial(dialog, **about, peers=peers)) for words, dialog, peers in dialogs if peers]
