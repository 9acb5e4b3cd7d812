"""Questions that the station asks. None runs an event loop of its own, so locking can close them all."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QDialog, QFileDialog, QFrame, QLineEdit, QMenu, QWidget

from shared.cases.patients import tidy
from shared.errors import InputError, TelemammoError
from shared.ui import design
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, literal, plain_label, say
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.widgets import named

_REASON_LENGTH = 200

Choices = Mapping[str, Callable[[], object]]
"""The words of each button or menu item, and what it does."""


class Prompt(QDialog):
    """A question with a button for each choice. One that raises a TelemammoError leaves it open, with the reason."""

    def __init__(
        self,
        parent: QWidget,
        question: str,
        choices: Choices,
        fields: Sequence[QWidget] = (),
        *,
        detail: str = "",
        cancel: str = "Cancel",
        by_enter: bool = True,
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle("telemammo")
        self.setAccessibleName(question)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(540)
        self._is_waiting = self._stays_open = False
        self.question, self.detail = plain_label(question, "title"), plain_label()
        self.fields, self.problem = fields, plain_label(role="warning")
        self.buttons = {cancel: button(cancel, self.reject)}
        for text, act in choices.items():
            self.buttons[text] = button(text, partial(self._choose, act), "primary")
        parts, buttons = (
            (self.question, self.detail, *fields, self.problem),
            hbox(Grow(), *self.buttons.values()),
        )
        self.setLayout(vbox(*parts, buttons, margins=design.GAP_SECTION, spacing=12))
        say(self.detail, detail)
        say(self.problem, "")
        # Where someone types, Enter answers. Elsewhere a stray key must not.
        if by_enter and fields and len(choices) == 1:
            self.buttons[next(iter(choices))].setDefault(True)
        self._dim(parent.window())
        self.open()

    def _dim(self, window: QWidget) -> None:
        """Darken what lies behind, for as long as the question is open."""
        scrim = QFrame(window)
        scrim.setObjectName("scrim")
        scrim.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        scrim.setGeometry(window.rect())
        scrim.show()
        self.finished.connect(scrim.close)

    def stay_open(self) -> None:
        """From a choice that asks a further question."""
        self._stays_open = True

    def wait_for(
        self,
        dispatcher: Dispatcher,
        action: Callable[[], object],
        refused: Callable[[TelemammoError], bool] = lambda _: False,
    ) -> None:
        """From a choice: stay open until the action has succeeded, so that a refusal loses nothing typed.

        `refused` returns whether it has dealt with the error.
        """

        def failed(error: TelemammoError) -> None:
            self._is_waiting = False
            say(self.problem, "" if refused(error) else str(error))

        self._is_waiting = True
        dispatcher.submit(action, lambda _: self.accept(), failed, self)

    def _choose(self, act: Callable[[], object]) -> None:
        if self._is_waiting:  # a double click
            return
        self._stays_open = False
        try:
            act()
        except TelemammoError as error:
            say(self.problem, str(error))
        else:
            if not (self._is_waiting or self._stays_open):
                self.accept()


class ReasonField(QWidget):
    """A reason that must be given: one of the usual ones by a click, or any other by typing."""

    def __init__(self, question: str, usual: Sequence[str]) -> None:
        super().__init__()
        self.typed = text_field("Choose above, or type", _REASON_LENGTH)
        self.typed.setAccessibleName(question)
        self.buttons = {words: button(words, partial(self.typed.setText, words)) for words in usual}
        self.setFocusProxy(self.typed)
        self.setLayout(vbox(plain_label(question, "dim"), hbox(*self.buttons.values(), Grow()), self.typed))

    def text(self) -> str:
        """Return the reason, or raise InputError if there is none."""
        if not (reason := tidy(self.typed.text()).replace("\\", "/")[:_REASON_LENGTH]):
            raise InputError("Choose or type a reason.")
        return reason


def pop_up(anchor: QWidget, items: Choices) -> QMenu:
    """Open a menu under a button."""
    menu = QMenu(anchor)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for text, act in items.items():
        menu.addAction(literal(text)).triggered.connect(lambda _=False, act=act: act())
    menu.popup(anchor.mapToGlobal(anchor.rect().bottomLeft()))
    return menu


def text_field(hint: str, max_length: int = 500) -> QLineEdit:
    return named(QLineEdit(placeholderText=hint, maxLength=max_length), hint)


def pin_field(hint: str) -> QLineEdit:
    return named(QLineEdit(placeholderText=hint, maxLength=12, echoMode=QLineEdit.EchoMode.Password), hint)


def captioned(caption: str, field: QWidget) -> QBoxLayout:
    """Return a field under its caption, which is also its accessible name."""
    field.setAccessibleName(caption)
    return vbox(plain_label(caption, "dim", wrap=False), field, spacing=2)


def choose_files(
    parent: QWidget, title: str, chosen: Callable[[list[Path]], object], *, folder: bool = False
) -> None:
    dialog = QFileDialog(parent.window(), title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(QFileDialog.FileMode.Directory if folder else QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(lambda names: chosen([Path(name) for name in names]))
    dialog.open()


def choose_pdf(parent: QWidget, title: str, name: str, chosen: Callable[[Path], object]) -> None:
    """Ask where to save a PDF. `name` is offered, and holds no patient's details."""
    dialog = QFileDialog(parent.window(), title, filter="PDF (*.pdf)", defaultSuffix="pdf")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(name)
    dialog.fileSelected.connect(lambda path: chosen(Path(path)))
    dialog.open()
