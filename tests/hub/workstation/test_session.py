"""Signing in, locking, colleagues, outages and monitors."""

import time
from pathlib import Path

from PySide6.QtCore import QRect, Qt
from PySide6.QtTest import QTest

from hub.centre import OWNER
from hub.workstation.ui.gateway import jobs_offered
from hub.workstation.ui.monitors import Monitor, for_reading, for_worklist, overview_position, side_by_side
from hub.workstation.ui.workstation import Workstation
from shared.cases.events import Answer, Message
from shared.wire.api import Role
from tests.support.rig import PASSWORD


def sign_in(station, qtbot, password=PASSWORD):
    form = station.sign_in
    form.password.setText(password)
    QTest.keyClick(form.password, Qt.Key.Key_Return)
    qtbot.waitUntil(form.submit.isEnabled, timeout=60_000)
    return form.problem.text()


def write(seat, text):
    seat.sidebar.chat.typing.setPlainText(text)
    seat.click(seat.sidebar.chat.send_button)


def test_the_first_start_asks_for_the_code_and_later_ones_do_not(rig, qtbot, tmp_path):
    rig.hub.accounts.add(name="Dr Okafor", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
    station, code = Workstation(tmp_path / "ws"), str(rig.hub.workstation_code(rig.url))
    station.sign_in.name.setText("Dr Okafor")
    assert sign_in(station, qtbot) == "Enter the hub's code."
    station.sign_in.code.setText(code[:-4])
    assert "mistyped" in sign_in(station, qtbot)
    station.sign_in.code.setText(code.lower())
    assert sign_in(station, qtbot, "not her password") == "The name or password is wrong."
    assert not sign_in(station, qtbot) and station.sidebar.isVisible()
    station.controls.actions["Swap monitors"].trigger()
    station.close()

    station = Workstation(tmp_path / "ws")
    assert not station.sign_in.code.isVisible() and station.sign_in.name.text() == "Dr Okafor"
    assert not sign_in(station, qtbot) and station.sidebar.window() is station.windows[0]
    station.close()


def test_idleness_locks_and_frees_the_case(rig, sit, qtbot, monkeypatch):
    case_id = rig.send(rig.clinic(), rig.exam(2.0)[:1], patient_name="Rivera^Ana")
    seat = sit().open(case_id)
    later = time.time() + 601
    monkeypatch.setattr("shared.ui.idle.time", type("Clock", (), {"time": lambda: later}))
    seat.until(lambda: seat.station.sign_in.isVisible() and rig.case(case_id).reader is None)
    assert not seat.hung and not seat.sidebar.isVisible()
    assert "Rivera" not in seat.station.windows[0].patient.text() + seat.sidebar.heading.name.text()
    assert not sign_in(seat.station, qtbot)
    assert seat.open(case_id).station.reading.case.reader == "Dr Okafor"


def test_two_readers_cannot_both_decide(rig, sit):
    case_id = rig.send(rig.clinic(), rig.exam(2.0)[:1])
    first = sit().open(case_id)
    second = sit("Dr Lind").open(case_id)
    assert second.sidebar.decision.text == "Dr Okafor is reading this case."
    assert not second.sidebar.decision.answers[Answer.NO_FURTHER].isEnabled()
    second.click(second.sidebar.decision.take_over)
    first.until(lambda: first.sidebar.decision.text == "Dr Lind is reading this case.")
    assert not first.sidebar.decision.answers[Answer.NO_FURTHER].isEnabled()
    second.station.close()
    first.until(lambda: rig.case(case_id).reader == "Dr Okafor")


def test_messages_wait_out_an_outage_and_a_lock(rig, sit, qtbot):
    clinic = rig.clinic()
    case_id = rig.send(clinic, rig.exam(2.0)[:1])
    seat = sit().open(case_id)
    rig.stop_hub()
    seat.until(lambda: seat.notice.startswith("Offline"))
    write(seat, "first")
    assert "queued\nfirst" in seat.sidebar.chat.transcript.toPlainText()
    seat.click(seat.sidebar.decision.answers[Answer.NO_FURTHER])
    seat.click(seat.sidebar.decision.send)
    assert "out of reach" in seat.sidebar.decision.text
    seat.station.windows[0].close()
    assert "1 message not sent yet" in seat.notice and seat.station.windows[0].isVisible()
    rig.start_hub()
    seat.until(lambda: not seat.station.desk.pending(case_id) and not seat.notice.startswith("Offline"))

    rig.stop_hub()
    write(seat, "second")
    seat.press("Ctrl+L")
    rig.start_hub()
    assert not sign_in(seat.station, qtbot)

    def texts():
        return [event.fact.text for event in rig.hub.cases.events(case_id) if isinstance(event.fact, Message)]

    seat.until(lambda: texts() == ["first", "second"])


def test_a_monitor_is_unplugged_mid_case(rig, sit):
    seat = sit().open(rig.send(rig.clinic(), rig.exam(2.0)[:2]))
    assert jobs_offered(seat.station.desk) == []  # this hub has no PACS or printer
    seat.press("Space", "I")
    seat.sidebar.chat.typing.setPlainText("half written")
    for monitors, places in ((side_by_side(1366, 768, 1), [0, 0]), (side_by_side(1150, 1400), [0, 1])):
        seat.station.room.place(monitors)
        seat.settle()
        assert [(each.caption.name, each.look.inverted) for each in seat.hung] == [
            ("RCC", True),
            ("LCC", True),
        ]
        assert [each.pane.monitor for each in seat.hung] == places
        assert seat.station.windows[-1].size() == monitors[-1].area.size()
        assert seat.sidebar.isVisible() and seat.sidebar.chat.typing.toPlainText() == "half written"


def test_portrait_monitors_are_chosen_and_the_better_one_enlarges():
    def monitor(x, width, height):
        return Monitor(QRect(x, 0, width, height), width * height)

    office, left, right = monitor(0, 3840, 2160), monitor(3840, 2048, 2560), monitor(5888, 2048, 2560)
    assert for_reading([right, office, left]) == [left, right]
    assert for_worklist([right, office, left]) == office and for_worklist([left, right]) is None
    assert for_reading([office, monitor(0, 1920, 1080)]) == [office]
    assert [overview_position([left, right], swapped) for swapped in (False, True)] == [1, 0]
    assert overview_position([monitor(0, 1366, 768), right], False) == 0


def test_the_manuals_script_runs_as_it_stands(rig):
    case_id = rig.send(rig.clinic(), rig.exam(2.0)[:1])
    rig.reader("Dr Okafor")
    manual = (Path(__file__).parents[3] / "docs" / "workstation.md").read_text(encoding="utf-8")
    given = {"code": str(rig.hub.workstation_code(rig.url)), "name": "Dr Okafor", "password": PASSWORD}
    exec(manual.split("```python")[1].split("```")[0], given | {"case_id": case_id})
    assert Message(text="Is the lump palpable?") in [event.fact for event in rig.hub.cases.events(case_id)]
