"""The first run, and signing in."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from shared.errors import TelemammoError
from shared.ui.layouts import Aligned, Grow, panel, vbox
from shared.ui.theme import button, plain_label, say
from spoke.clinic import Clinic
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.prompts import text_field
from spoke.store.technologists import Technologists, check_name_and_pin


class SignInPage(QWidget):
    """It asks only for what is missing, and shows nothing about any patient."""

    entered = Signal(str)

    def __init__(self, clinic: Clinic, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._clinic, self._dispatcher, self._staff = clinic, dispatcher, Technologists(clinic.database)
        self.is_enrolled = self._is_staffed = False
        self.title, self.advice = plain_label(role="headline"), plain_label(role="dim")
        self.code, self.name = text_field("Enrolment code", 2000), text_field("Your name", 64)
        self.names, self.pin = QComboBox(), text_field("PIN", 12)
        self.go = button("", self._enter, "next")
        self.problem, self.news = plain_label(role="warning"), plain_label(role="accent")
        fields = self.code, self.name, self.names, self.pin
        for field in fields:
            field.setMinimumHeight(42)
        below = self.go, self.problem, self.news
        form = panel(vbox(self.title, self.advice, *fields, *below, margins=None, spacing=12))
        form.setFixedWidth(400)
        centred = Aligned(form, Qt.AlignmentFlag.AlignHCenter)
        self.setLayout(vbox(Grow(share=2), centred, Grow(share=3), margins=None))
        for typed in (self.code, self.name, self.pin):
            typed.returnPressed.connect(self.go.click)

    def prepare(self, last_name: str = "") -> None:
        names, enrolment = self._staff.names(), self._clinic.enrolment()
        self.is_enrolled, self._is_staffed = enrolment is not None, bool(names)
        is_ready = self.is_enrolled and self._is_staffed
        self.title.setText(enrolment.name if enrolment else "Set up this clinic")
        steps = ["Paste the code from the hub's admin."] * (not enrolment) + [
            "Give your name, and choose a PIN of 4 to 12 digits."
        ] * (not names)
        self.advice.setText(" ".join(steps) or "Sign in. Sending goes on while the station is locked.")
        self.go.setText("Sign in" if is_ready else "Start")
        self.names.clear()
        self.names.addItems(names)
        self.names.setCurrentText(last_name)
        self.pin.clear()
        # A new PIN is typed only once, so she must see it.
        self.pin.setEchoMode(QLineEdit.EchoMode.Password if names else QLineEdit.EchoMode.Normal)
        say(self.problem, "")
        for widget, is_needed in (
            (self.code, not enrolment),
            (self.name, not names),
            (self.names, bool(names)),
        ):
            widget.setVisible(is_needed)
        (self.code if not enrolment else self.pin if names else self.name).setFocus()

    def _enter(self) -> None:
        code, pin = self.code.text(), self.pin.text()
        name = self.names.currentText() if self._is_staffed else self.name.text()
        is_enrolled, is_staffed = self.is_enrolled, self._is_staffed

        def enter() -> str:
            # She is checked first, since a code can be used only once.
            known_as = self._staff.sign_in(name, pin) if is_staffed else check_name_and_pin(name, pin)
            if not is_enrolled:
                self._clinic.enrol(code)
            return known_as if is_staffed else self._staff.add(name, pin)

        self.go.setEnabled(False)
        say(self.problem, "")
        if not is_enrolled:
            self.go.setText("Reaching the hub…")
        self._dispatcher.run_in_background(enter, self._then(self.entered.emit), self._then(self._refuse))

    def _then(self, call: Callable) -> Callable[[object], None]:
        def then(value: object) -> None:
            self.go.setEnabled(True)
            call(value)

        return then

    def _refuse(self, error: TelemammoError) -> None:
        if self._is_staffed:
            self.prepare(self.names.currentText())
        else:
            self.go.setText("Start")
        say(self.problem, str(error))
