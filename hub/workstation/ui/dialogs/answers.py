"""Dialogs that go with an answer: other orders, a missing view's reason, a second opinion, and closing."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from hub.workstation.drafts import Procedure, ProcedureKind
from hub.workstation.ui.dialogs.form import CaseDialog
from hub.workstation.ui.host import Host
from shared.cases import events
from shared.cases.follow_up_words import format_item, format_standing
from shared.cases.orderable import orderable_views
from shared.cases.states import State
from shared.errors import RefusedError
from shared.imaging.views import SIDES
from shared.ui import design
from shared.ui.background import Background
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import plain_label, say
from shared.wire.api import Colleague
from shared.wire.follow_up import Whereabouts

_REASONS = ("Mastectomy", "The patient cannot tolerate the view", "Diagnostic exam of one breast")


class OrdersDialog(CaseDialog):
    """Every procedure that can be ordered, each one tick away."""

    def __init__(self, parent: QWidget, host: Host) -> None:
        super().__init__(parent, host, "Order procedures", "Done")
        self.cancel.hide()
        labels = dict.fromkeys(image.label for image in self.case.current_images)
        columns = {
            f"{side.name.capitalize()} breast": [
                Procedure(ProcedureKind.VIEW, view) for view in orderable_views(side)
            ]
            for side in SIDES
        }
        columns["Also"] = [
            Procedure(ProcedureKind.ULTRASOUND),
            Procedure(ProcedureKind.MORE_VIEWS),
            *(Procedure(ProcedureKind.RETAKE, label) for label in labels),
        ]
        self.boxes = {procedure: QCheckBox(str(procedure)) for each in columns.values() for procedure in each}
        lists = (
            vbox(plain_label(title, "strong"), *map(self.boxes.__getitem__, each), Grow(), spacing=design.GAP)
            for title, each in columns.items()
        )
        self.form.addRow(hbox(*lists, spacing=design.GAP_SECTION))
        self.setMinimumWidth(self.form.minimumSize().width() + 2 * design.GAP_LARGE)
        for procedure, box in self.boxes.items():
            box.clicked.connect(partial(self._toggle, procedure))
        self._show_ticks()

    def _toggle(self, procedure: Procedure, *_: object) -> None:
        self.attempt(partial(self.answering.toggle, procedure), then_close=False)
        self._show_ticks()

    def _show_ticks(self) -> None:
        for procedure, box in self.boxes.items():
            box.setChecked(self.answering.is_ordered(procedure))


class MissingViewsDialog(CaseDialog):
    """Why the patient may go without a standard view."""

    def __init__(self, parent: QWidget, host: Host) -> None:
        super().__init__(parent, host, "A standard view is missing", "Use this reason")
        self._missing = self.case.unexplained_views
        views = ", ".join(map(str, self._missing))
        self.form.addRow(
            plain_label(f"The exam has no {views}. Order it, or say why the patient may go without.")
        )
        self.reason = QComboBox(editable=True)
        self.reason.addItems(_REASONS)
        self.reason.setCurrentText(self.answering.draft.missing_views_reason)
        self.add("Reason", self.reason)

    def submit(self) -> None:
        if self.case.unexplained_views != self._missing:
            raise RefusedError("The clinic has just changed this case. Close this, and look again.")
        reason = events.ReleaseChecks(missing_views_reason=self.reason.currentText()).missing_views_reason
        if not reason:
            raise RefusedError("Give a reason.")
        self.answering.draft.missing_views_reason = reason


class HandOverDialog(CaseDialog):
    """Passing the case to a colleague."""

    def __init__(self, parent: QWidget, host: Host) -> None:
        super().__init__(parent, host, "Ask for a second opinion", "Pass the case on")
        self.colleague = QComboBox(placeholderText="Asking the hub…")
        self.note = QLineEdit(maxLength=events.MAX_CHARACTERS)
        self.add("Colleague", self.colleague)
        self.add("Note", self.note)
        self.form.addRow(plain_label("The clinic sees who has the case, and not the note.", "dim"))
        Background(self).run(
            self.desk.client.colleagues, self._show, lambda error: say(self.problem, str(error))
        )

    def submit(self) -> None:
        if self.colleague.currentIndex() < 0:
            raise RefusedError("Choose a colleague.")
        self.desk.act(events.HandedOver(to=self.colleague.currentData(), note=self.note.text()))

    def _show(self, colleagues: list[Colleague]) -> None:
        for each in colleagues:
            self.colleague.addItem(
                f"{each.name} ({'at a workstation' if each.present else 'away'})", each.name
            )
        self.colleague.setPlaceholderText("Choose" if colleagues else "The hub has no other radiologist")
        if colleagues and colleagues[0].present:
            self.colleague.setCurrentIndex(0)


class CloseDialog(CaseDialog):
    """Closing a case, once the reader knows what has really gone where; or undoing that."""

    def __init__(self, parent: QWidget, host: Host) -> None:
        self._is_closed = bool(
            host.desk and host.desk.reading and host.desk.reading.case.state is State.CLOSED
        )
        verb = "Reopen" if self._is_closed else "Close"
        super().__init__(parent, host, f"{verb} this case?", f"{verb} the case")
        self.go.setDefault(False)
        self.cancel.setDefault(True)
        if self._is_closed:
            self.form.addRow(plain_label("It goes back on the worklist, with its answer."))
            return
        self.whereabouts = plain_label("Asking the hub where the originals are…")
        self.form.addRow(
            plain_label("Closing takes it off the worklist, and sends nothing. It can be undone.")
        )
        self.form.addRow(self.whereabouts)
        for item in self.case.open_items:
            self.form.addRow(
                plain_label(
                    f"Stays on the follow-up list: {format_item(item)}. {format_standing(item)}", "warning"
                )
            )
        self.go.setEnabled(False)
        asking = partial(self.desk.client.whereabouts, self.case.id)
        Background(self).run(asking, self._show, lambda error: say(self.problem, str(error)))

    def submit(self) -> None:
        self.desk.act(events.Reopened() if self._is_closed else events.Closed())

    def _show(self, whereabouts: Whereabouts) -> None:
        self.whereabouts.setText(str(whereabouts))
        self.go.setEnabled(True)
        self.adjustSize()
