"""Signing in: at first with the hub's code, and again after each lock."""

from functools import partial

from pydantic import ValidationError
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from hub.workstation.sync.client import HubClient
from shared.errors import InputError, SignInError, TelemammoError
from shared.ui.background import Background
from shared.ui.layouts import vbox
from shared.ui.theme import button, plain_label, say
from shared.wire.api import Role, Session
from shared.wire.hub_code import HubCode
from shared.wire.trust import meet, pinning_caution


class SignInForm(QWidget):
    """All that a locked workstation shows."""

    signed_in = Signal(object, object)
    """The client, and its session."""
    cautioned = Signal(str)

    def __init__(self, proxy_setting: str | None = None) -> None:
        super().__init__()
        self._proxy_setting = proxy_setting
        self._client: HubClient | None = None
        self._background = Background(self)
        self.reason, self.problem = plain_label(role="dim"), plain_label(role="warning")
        self.code = QLineEdit(placeholderText="The hub's code")
        self._code_help = plain_label("The hub's admin gets the code from telemammo hub add-user.", "dim")
        self.name = QLineEdit(placeholderText="Name", maxLength=64)
        self.password = QLineEdit(placeholderText="Password", maxLength=1024)
        self.password.setEchoMode(QLineEdit.EchoMode.Password)
        self.submit = button("Sign in", self._submit, "primary")
        self._other_hub = button("Use another hub", lambda: self._ask_code(True))
        self.waiting = plain_label()
        heading = plain_label("telemammo", "title"), self.waiting, self.reason
        fields = self.code, self._code_help, self.name, self.password
        form = vbox(*heading, *fields, self.submit, self.problem, self._other_hub, margins=None, spacing=10)
        form.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(form)
        for field in (self.code, self.name, self.password):
            field.setAccessibleName(field.placeholderText())
            field.returnPressed.connect(self._submit)

    def begin(self, client: HubClient | None, name: str, reason: str) -> None:
        self._client = client
        self.name.setText(name)
        say(self.reason, reason)
        say(self.problem, "")
        self._ask_code(client is None)

    def _ask_code(self, wanted: bool) -> None:
        self.code.clear()
        self.code.setVisible(wanted)
        self._code_help.setVisible(wanted)
        self._other_hub.setVisible(not wanted)
        (self.code if wanted else self.password if self.name.text() else self.name).setFocus()

    def _submit(self) -> None:
        if not self.submit.isEnabled():
            return
        code, known = self.code.text().strip(), self._client
        name, password = self.name.text(), self.password.text()
        self._set_busy(True)
        say(self.problem, "")
        call = partial(_sign_in, known, code, name, password, self._proxy_setting)
        self._background.run(call, partial(self._done, code), self._failed)

    def _done(self, code: str, result: tuple[HubClient, Session]) -> None:
        self._set_busy(False)
        self.password.clear()
        self.signed_in.emit(*result)
        if code and (caution := pinning_caution(HubCode.parse(code), result[0].hub)):
            self.cautioned.emit(caution)

    def _failed(self, error: TelemammoError) -> None:
        self._set_busy(False)
        self.password.selectAll()
        say(self.problem, str(error))

    def _set_busy(self, busy: bool) -> None:
        self.submit.setEnabled(not busy)
        self.submit.setText("Signing in…" if busy else "Sign in")


def _sign_in(
    client: HubClient | None, code: str, name: str, password: str, proxy_setting: str | None
) -> tuple[HubClient, Session]:
    if not (name.strip() and password and (code or client)):
        raise InputError("Enter your name and password." if code or client else "Enter the hub's code.")
    if code or client is None:
        client = HubClient(meet(HubCode.parse(code), proxy_setting), proxy_setting)
    try:
        session = client.sign_in(name, password)
    except ValidationError:
        raise SignInError("The name or password is wrong.") from None
    if session.role is not Role.RADIOLOGIST:
        client.sign_out()
        raise SignInError("Only a radiologist may read cases. Admins use the hub's dashboard.")
    return client, session
