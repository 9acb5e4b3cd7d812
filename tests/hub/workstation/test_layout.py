"""The strip, the steps, the side panel, and what a keyboard or a screen reader can reach."""

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPointF, QRect, Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QWidget,
)

from hub.cases.service import OPENED
from hub.workstation.display.hanging import StepKind
from hub.workstation.preferences import Preferences
from hub.workstation.ui.monitors import Monitor, side_by_side
from shared.cases.events import Accessed, Answer
from tests.support.rig import SMALL_MM
from tests.support.samples import film, write_dicom
from tests.support.seat import LEFT


@pytest.mark.slow
def test_thumbnails_are_clicked_and_dragged_into_place(rig, sit):
    clinic = rig.clinic()
    old = rig.send(
        clinic, [write_dicom(rig.folder / "old.dcm", "RCC", 7, StudyDate="20200102")], patient_id=None
    )
    case_id = rig.send(clinic, pixel_size_mm=SMALL_MM, patient_id="D-1")
    other = rig.send(clinic, rig.exam(2.0)[:1], patient_id="Z-900")
    seat = sit(monitors=side_by_side(1366, 768, 1)).open(case_id)
    strip = seat.station.strip
    seat.until(lambda: len(strip.entries) == 5 and seat.station.desk.is_fetched_ahead)
    assert [each.words for each in strip.entries][3:] == [
        "LMLO · complete · not seen",
        "RCC · 2020-01-02 · complete · not seen",
    ]

    def opened():
        return [
            each
            for each in (old, case_id, other)
            if Accessed(how=OPENED) in [e.fact for e in rig.hub.cases.events(each)]
        ]

    def hanging():
        seat.settle()
        return [(each.caption.name, each.caption.caution) for each in seat.hung]

    assert seat.until(opened) == [case_id]
    QTest.mouseClick(strip.list.viewport(), LEFT, pos=strip.list.visualItemRect(strip.list.item(3)).center())
    assert hanging() == [("LMLO", "")]
    seat.until(lambda: [each.is_seen for each in strip.entries] == [False, False, False, True, False])

    seat.press("Space")
    at, data = QPointF(*seat.view("LCC").pane.cell.centre), strip.list.mimeData([strip.list.item(4)])
    how = Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier
    for event in (QDragEnterEvent(at, *how), QDropEvent(at, *how)):
        QApplication.sendEvent(seat.station.windows[0].canvas, event)
    assert hanging() == [("RCC", ""), ("RCC", "PRIOR 2020-01-02")]
    seat.until(lambda: opened() == [old, case_id])
    seat.press("Space", "Q")
    assert hanging() == [("RCC", "PRIOR 2020-01-02"), ("LCC", "")]


def test_a_readers_steps_and_panel_are_remembered_and_a_third_monitor_takes_the_panel(rig, sit):
    seat = sit().open(case_id := rig.send(rig.clinic(), rig.exam(2.0)))
    seat.press("Shift+H")
    steps = seat.station.room.dialog
    seat.click(steps.down)
    steps.list.item(list(StepKind).index(StepKind.SWEEP)).setCheckState(Qt.CheckState.Unchecked)
    seat.click(steps.go)
    seat.press("B", "Ctrl+L")
    kept = Preferences.load(seat.folder)
    assert kept.sidebar_folded and kept.steps["Dr Okafor"][0] is StepKind.BOTH_MLO
    seat.sign_in_again()
    seat.open(case_id)
    assert [step.title for step in seat.viewer.steps] == [
        "Overview",
        "Both MLO",
        "Both CC",
        "Right breast",
        "Left breast",
    ]
    home = seat.station.windows[1]
    assert not seat.sidebar.isVisible() and home.canvas.width() == home.width()
    seat.press("T")
    assert seat.sidebar.chat.typing.isVisible()

    seat.station.room.place(side_by_side(1150, 1150), Monitor(QRect(2300, 0, 1366, 768)))
    seat.settle()
    assert seat.sidebar.window() not in seat.station.windows and home.canvas.width() == home.width()
    assert seat.sidebar.worklist.isVisible() and seat.sidebar.decision.isVisible()
    seat.press("Ctrl+L")
    assert not seat.sidebar.isVisible()
    seat.sign_in_again()
    seat.station.room.place(side_by_side(1150, 1150))
    assert seat.sidebar.isVisible() and seat.sidebar.window() is home


def test_on_a_laptop_every_control_fits_has_a_name_and_can_be_reached_by_keyboard(rig, sit):
    name = "Featherstonehaugh-Villalobos^María de los Ángeles Guadalupe"
    seat = sit(monitors=side_by_side(1366, 768, 1)).open(
        rig.send(rig.clinic(), rig.exam(2.0)[:2], patient_name=name)
    )
    seat.station.room.place(side_by_side(1150, 1600, 1))
    seat.station.room.place(side_by_side(1366, 700, 1))  # less a title bar and a task bar
    seat.press("Ins", "V", "Ins")
    window = seat.station.windows[0]
    seat.until(lambda: seat.sidebar.findings.list.count() == 2)
    assert window.size().toTuple() == (1366, 700)
    for control in (*seat.sidebar.decision.findChildren(QPushButton), seat.sidebar.chat.typing):
        assert control.visibleRegion().boundingRect().height() >= control.fontMetrics().height()
    kinds = QAbstractButton, QAbstractItemView, QComboBox, QLineEdit, QPlainTextEdit
    for tab in (0, 1):
        seat.sidebar.tabs.setCurrentIndex(tab)
        for control in (
            each for each in window.findChildren(QWidget) if isinstance(each, kinds) and each.isVisible()
        ):
            assert control.accessibleName() or control.text()
            is_a_key = control.parent() is seat.station.controls.bar
            assert is_a_key or control.focusPolicy() & Qt.FocusPolicy.TabFocus


def test_a_double_click_on_a_row_presses_nothing_that_takes_its_place(rig, sit):
    seat = sit(monitors=side_by_side(1366, 768, 1)).open(rig.send(rig.clinic(), rig.exam(2.0)[:1]))
    button, at = seat.sidebar.decision.answers[Answer.WORK_UP], QPointF(5, 5)
    for kind in (QEvent.Type.MouseButtonDblClick, QEvent.Type.MouseButtonRelease):
        QApplication.sendEvent(button, QMouseEvent(kind, at, at, LEFT, LEFT, Qt.KeyboardModifier.NoModifier))
    assert not button.isChecked()
    seat.click(button)
    assert button.isChecked()


def test_a_films_white_edge_is_masked_unless_the_whole_film_is_asked_for(rig, sit):
    pixels = film().copy()
    pixels[:, -10:] = 4095
    path = write_dicom(rig.folder / "edged.dcm", pixels=pixels, DetectorType="FILM")
    seat = sit().open(rig.send(rig.clinic(), [path], patient_id=None))
    seat.step("-", "-")
    masked = seat.grey_at(seat.view("LCC"), (345, 300)), seat.grey_at(seat.view("LCC"), (3, 300))
    seat.step("3")
    whole = seat.grey_at(seat.view("LCC"), (345, 300)), seat.grey_at(seat.view("LCC"), (3, 300))
    assert masked[0] == 0 and whole[0] > 200
    assert masked[1] > 60 and np.isclose(masked[1], whole[1], atol=8)
