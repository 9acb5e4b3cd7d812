"""Questions that the station asks. None runs an event loop of its own, so locking can close them all."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from shared.errors import TelemammoError
from shared.ui.theme import button, plain_label, say


class Prompt(QDialog):
    """Each choice is a button. One that raises a TelemammoError leaves the question open, with the reason."""

    def __init__(
        self,
        parent: QWidget,
        question: str,
        choices: dict[str, Callable[[], object]],
        fields: Sequence[QWidget] = (),
        *,
        detail: str = "",
        cancel: str = "Cancel",
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle("telemammo")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(480)
        self.question, self.detail, self.problem = (
            plain_label(question, "title"),
            plain_label(),
            plain_label(role="warning"),
        )
        self.fields = fields
        self.buttons = {cancel: button(cancel, self.reject)}
        for text, act in choices.items():
            self.buttons[text] = button(text, lambda act=act: self._choose(act), "primary")  # type: ignore[misc]
        column, row = QVBoxLayout(self), QHBoxLayout()
        column.setContentsMargins(22, 20, 22, 18)
        column.setSpacing(12)
        for widget in (self.question, self.detail, *fields, self.problem):
            column.addWidget(widget)
        row.addStretch()
        for made in self.buttons.values():
            row.addWidget(made)
        column.addLayout(row)
        say(self.detail, detail)
        say(self.problem, "")
        if fields and len(choices) == 1:  # where she types, Enter answers; elsewhere a stray key must not
            self.buttons[next(iter(choices))].setDefault(True)
        self.open()

    def _choose(self, act: Callable[[], object]) -> None:
        try:
            act()
        except TelemammoError as error:
            say(self.problem, str(error))
        else:
            self.accept()


def text_field(hint: str, max_length: int = 500) -> QLineEdit:
    field = QLineEdit(placeholderText=hint, maxLength=max_length)
    field.setAccessibleName(hint)
    return field


def choose_files(
    parent: QWidget, title: str, chosen: Callable[[list[Path]], object], *, folder: bool = False
) -> None:
    dialog = QFileDialog(parent.window(), title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(QFileDialog.FileMode.Directory if folder else QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(lambda names: chosen([Path(name) for name in names]))
    dialog.open()
