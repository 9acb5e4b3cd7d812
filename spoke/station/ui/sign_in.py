"""The first run, and signing in."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from shared.errors import InputError, TelemammoError
from shared.ui.layouts import Grow, hbox, panel, vbox
from shared.ui.theme import button, plain_label, say
from spoke.clinic import Clinic
from spoke.station.model import setup
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.prompts import pin_field, text_field
from spoke.station.ui.widgets import named
from spoke.store.technologists import Technologists, check_name_and_pin


def check_new_pin(name: str, pin: str, again: str) -> str:
    """Return the name as it will be shown. A PIN is hidden as it is typed, so a new one is typed twice."""
    name = check_name_and_pin(name, pin)
    if again != pin:
        raise InputError("The two PINs differ. Type them again.")
    return name


def proxy_field(clinic: Clinic) -> QLineEdit:
    """Return a field for the clinic's web proxy. It shows only while typed in, since it may hold a password."""
    field = text_field("Web proxy, only if the clinic has one")
    field.setEchoMode(QLineEdit.EchoMode.PasswordEchoOnEdit)
    field.setText(clinic.settings.proxy or "")
    return field


class SignInPage(QWidget):
    """The page that sets a clinic up or signs a technologist in. It shows nothing about any patient."""

    entered = Signal(str)
    cautioned = Signal(str)
    """Something that enrolling found, for the technologist to pass on. Any thread may emit it."""

    def __init__(self, clinic: Clinic, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._clinic, self._dispatcher, self._staff = clinic, dispatcher, Technologists(clinic.database)
        self.is_enrolled = self._is_staffed = False
        self.title, self.advice = plain_label(role="headline"), plain_label(role="dim")
        self.code, self.name = text_field("Enrolment code", 2000), text_field("Your name", 64)
        self.names, self.pin = named(QComboBox(), "Your name"), pin_field("PIN")
        self.proxy = proxy_field(clinic)
        self.pin_again = pin_field("The PIN again")
        self.go = button("Sign in", self._enter, "next")
        self.go.setObjectName("large")
        self.problem, self.news = plain_label(role="warning"), plain_label(role="accent")
        fields = self.code, self.proxy, self.name, self.names, self.pin, self.pin_again
        for field in fields:
            field.setMinimumHeight(42)
        below = self.go, self.problem, self.news
        form = panel(vbox(self.title, self.advice, *fields, *below, margins=None, spacing=12))
        form.setFixedWidth(400)
        centred = hbox(Grow(), form, Grow())
        self.setLayout(vbox(Grow(share=2), centred, Grow(share=3), margins=None))
        for typed in (self.code, self.proxy, self.name, self.pin_again):
            typed.returnPressed.connect(self.go.click)
        self.pin.returnPressed.connect(
            lambda: self.go.click() if self._is_staffed else self.pin_again.setFocus()
        )

    def prepare(self, last_name: str = "") -> None:
        names, enrolment = self._staff.names(), self._clinic.enrolment()
        self.is_enrolled, self._is_staffed = enrolment is not None, bool(names)
        is_ready = self.is_enrolled and self._is_staffed
        self.title.setText(enrolment.name if enrolment else "Set up this clinic")
        steps = []
        if not enrolment:
            steps.append("Paste the code from the hub's admin.")
        if not names:
            steps.append("Give your name, and choose a PIN of 4 to 12 digits.")
        self.advice.setText(" ".join(steps) or "Sign in. Sending goes on while the station is locked.")
        self.go.setText("Sign in" if is_ready else "Start")
        self.names.clear()
        self.names.addItems(names)
        self.names.setCurrentText(last_name)
        self.pin.clear()
        self.pin_again.clear()
        say(self.problem, "")
        for widget, is_needed in (
            (self.code, not enrolment),
            (self.proxy, not enrolment),
            (self.name, not names),
            (self.pin_again, not names),
            (self.names, bool(names)),
        ):
            widget.setVisible(is_needed)
        (self.code if not enrolment else self.pin if names else self.name).setFocus()

    def _enter(self) -> None:
        code, pin, again = self.code.text(), self.pin.text(), self.pin_again.text()
        name = self.names.currentText() if self._is_staffed else self.name.text()
        proxy = self.proxy.text().strip() or None
        is_enrolled, is_staffed = self.is_enrolled, self._is_staffed

        def enter() -> str:
            # The technologist is checked first, since a code can be used only once.
            known_as = self._staff.sign_in(name, pin) if is_staffed else check_new_pin(name, pin, again)
            if not is_enrolled and (caution := setup.enrol(self._clinic, code, proxy)):
                self.cautioned.emit(caution)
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
