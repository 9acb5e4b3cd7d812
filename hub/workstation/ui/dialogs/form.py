"""What the dialogs about a case share."""

from collections.abc import Callable

from pydantic import ValidationError
from PySide6.QtCore import QDate
from PySide6.QtWidgets import QDateEdit, QDialog, QFormLayout, QWidget

from hub.workstation.ui.host import Host
from shared.errors import RefusedError
from shared.record import explain
from shared.ui import design
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, plain_label, say


class CaseDialog(QDialog):
    """A form about the open case, whose patient it names. It stays open to say why something was refused."""

    def __init__(self, parent: QWidget, host: Host, title: str, go: str) -> None:
        super().__init__(parent)
        desk = host.desk
        assert desk and desk.reading and desk.answering
        self.host, self.desk, self.reading, self.answering = host, desk, desk.reading, desk.answering
        self.case = self.reading.case
        self.setWindowTitle(title)
        self.form, self.problem = QFormLayout(), plain_label(role="warning")
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.go, self.cancel = (
            button(go, lambda: self.attempt(self.submit), "primary"),
            button("Cancel", self.reject),
        )
        self.go.setDefault(True)
        self.buttons = hbox(Grow(), self.cancel, self.go)
        heading = plain_label(title, "title"), plain_label(str(self.case.details.patient), "dim")
        self.setLayout(
            vbox(
                *heading,
                self.form,
                self.problem,
                Grow(),
                self.buttons,
                margins=design.GAP_LARGE,
                spacing=design.GAP,
            )
        )
        self.setMinimumWidth(32 * parent.fontMetrics().height())

    def add(self, name: str, field: QWidget) -> None:
        field.setAccessibleName(name)
        self.form.addRow(name, field)
        if self.focusWidget() is None:
            field.setFocus()

    def submit(self) -> None:
        """Do what the form says, or raise RefusedError."""

    def attempt(self, action: Callable[[], object], then_close: bool = True) -> None:
        try:
            action()
        except RefusedError as error:
            say(self.problem, str(error))
        except ValidationError as error:
            say(self.problem, explain(error).capitalize())
        else:
            say(self.problem, "")
            if then_close:
                self.accept()
            self.host.do(lambda: None)


def date_field() -> QDateEdit:
    """Return a field for a date, set to today."""
    field = QDateEdit(QDate.currentDate())
    field.setCalendarPopup(True)
    field.setDisplayFormat("yyyy-MM-dd")
    return field
