"""Questions that the station asks. None runs an event loop of its own, so locking can close them all."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QWidget

from shared.errors import TelemammoError
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, plain_label, say


class Prompt(QDialog):
    """Each choice is a button. One that raises a TelemammoError leaves the question open, with the reason."""

    def __init__(
        self,
        parent: QWidget,
        question: str,
        choices: Mapping[str, Callable[[], object]],
        fields: Sequence[QWidget] = (),
        *,
        detail: str = "",
        cancel: str = "Cancel",
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle("telemammo")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(480)
        self.question, self.detail = plain_label(question, "title"), plain_label()
        self.fields, self.problem = fields, plain_label(role="warning")
        self.buttons = {cancel: button(cancel, self.reject)}
        for text, act in choices.items():
            self.buttons[text] = button(text, partial(self._choose, act), "primary")
        parts, buttons = (
            (self.question, self.detail, *fields, self.problem),
            hbox(Grow(), *self.buttons.values()),
        )
        self.setLayout(vbox(*parts, buttons, margins=(22, 20, 22, 18), spacing=12))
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
