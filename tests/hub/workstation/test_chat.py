from datetime import UTC, date, datetime

import pytest
from PySide6.QtCore import Qt

from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import Answer, Decision, Event, Message, Origin, Procedures, Receipt
from shared.cases.patients import History, Patient
from shared.record import new_id
from shared.ui import theme
from shared.ui.chat import ChatPanel


class Talk:
    """A case, and the events that made it."""

    def __init__(self, name="Rivera^Ana"):
        patient = Patient(id="P-1", name=name, birth_date=date(1962, 3, 24))
        details = events.Details(
            patient=patient, exam_date=date(2026, 3, 23), history=History(symptoms="pain")
        )
        self.id, self.events = new_id(), []
        self.case = Case.open(self._event(events.Opened(details=details), Origin.CLINIC, 1))

    def _event(self, fact, origin, seq):
        return Event(
            id=new_id(), seq=seq, at=datetime.now(UTC), site=self.id, case=self.id, origin=origin, fact=fact
        )

    def add(self, fact, origin=Origin.CLINIC, queued=False):
        self.events.append(self._event(fact, origin, 0 if queued else len(self.events) + 2))
        self.case.apply(self.events[-1])
        return self.events[-1].id

    def text_in(self, panel):
        panel.show_case(self.case, self.events)
        return panel.transcript.toPlainText()


@pytest.fixture
def panel(qtbot):
    theme.application()
    panel = ChatPanel(Origin.CLINIC)
    qtbot.addWidget(panel)
    panel.resize(340, 640)
    panel.show()
    return panel


def test_a_message_goes_from_queued_to_seen(panel):
    talk = Talk()
    talk.add(Message(text="one"), queued=True)
    assert "queued" in talk.text_in(panel)
    talk = Talk()
    sent = talk.add(Message(text="one"))
    assert "sent" in talk.text_in(panel)
    talk.add(Receipt(events=(sent,)), Origin.READER)
    assert "delivered" in talk.text_in(panel)
    talk.add(Receipt(events=(sent,), seen=True), Origin.READER)
    talk.add(Receipt(events=(sent,)), Origin.READER)
    assert talk.text_in(panel).endswith("seen\none")


def test_names_and_messages_stay_text(panel):
    talk = Talk("<b>Ana</b>")
    talk.add(Message(text="<img src=x>\r\nmore\u2029lines"))
    talk.add(Message(text="last"))
    assert "<img src=x>\nmore\nlines" in talk.text_in(panel)
    assert panel.transcript.document().blockCount() == 2
    assert (panel.name.text(), panel.name.textFormat()) == ("<b>Ana</b>", Qt.TextFormat.PlainText)
    assert (panel.identity.text(), panel.history.text()) == ("P-1 · born 1962-03-24 (63)", "Symptoms: pain")


def test_amended_and_voided_decisions_are_kept_and_marked(panel):
    talk = Talk()
    order = Decision(answer=Answer.INSTEAD, procedures=Procedures(ultrasound=True), basis={}, revision=0)
    first = talk.add(order, Origin.READER)
    talk.add(Decision(answer=Answer.NO_FURTHER, basis={}, revision=0, amends=first), Origin.READER)
    assert "amended\nPlease do: ultrasound." in talk.text_in(panel)
    assert talk.text_in(panel).endswith(events.RELEASE_TEXT)
    talk.add(events.Corrected(details=talk.case.details))
    assert f"voided by a correction\n{events.RELEASE_TEXT}" in talk.text_in(panel)


def test_a_draft_stays_with_its_case(panel, qtbot):
    first, second = Talk(), Talk()
    first.text_in(panel)
    qtbot.keyClicks(panel.typing, "for the first")
    panel.menus.boxes["Breast"].setCurrentText("Left")
    panel.menus.boxes["Propose"].setCurrentText("Propose ultrasound")
    second.text_in(panel)
    assert not panel.typing.toPlainText() and not panel.send_button.isEnabled()
    first.text_in(panel)
    with qtbot.waitSignal(panel.message_written) as written:
        qtbot.keyClick(panel.typing, Qt.Key.Key_Return)
    assert written.args == [
        Message(
            text="for the first",
            observation=events.Observation(side="L"),
            proposal=Procedures(ultrasound=True),
        )
    ]
    assert not panel.send_button.isEnabled()


def test_too_long_a_message_is_refused_and_kept(panel):
    Talk().text_in(panel)
    panel.typing.setPlainText("x" * 2003)
    panel.send()
    assert "Too long by 3" in panel.problem.text() and len(panel.typing.toPlainText()) == 2003


def test_only_what_was_on_screen_is_seen(panel, qtbot):
    talk, seen = Talk(), []
    ids = [talk.add(Message(text=f"message {number}"), Origin.READER) for number in range(5000)]
    panel.seen.connect(seen.extend)
    talk.text_in(panel)
    qtbot.waitUntil(lambda: ids[-1] in seen, timeout=30_000)
    assert set(seen) <= set(ids[-20:])
