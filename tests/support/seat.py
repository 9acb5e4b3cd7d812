"""A reader at a real workstation: keys, mouse, and what is on the glass."""

import os
import time

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QImage, QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from hub.centre import OWNER
from hub.workstation.launch import open_workstation
from hub.workstation.sync.client import HubClient
from hub.workstation.ui.monitors import side_by_side
from shared.cases import events
from shared.wire.api import Role
from shared.wire.trust import meet
from spoke.store import case_store
from tests.support.rig import PASSWORD, wait_for

os.environ["TELEMAMMO_SOUND"] = "false"

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class Seat:
    def __init__(self, rig, name="Dr Okafor", monitors=None, **options):
        rig.hub.accounts.add(name=name, role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
        client = HubClient(meet(rig.hub.workstation_code(rig.url)))
        self.folder = rig.folder / f"workstation of {name}"
        self.station = open_workstation(client, client.sign_in(name, PASSWORD), self.folder, **options)
        self.station.room.place(monitors or side_by_side(1150, 1150))
        self.sidebar = self.station.sidebar

    @property
    def viewer(self):
        return self.station.reading.viewer

    @property
    def notice(self):
        return self.station.windows[0].notice.text()

    def open(self, case_id):
        self.station.open_case(case_id)
        self.until(lambda: self.station.is_settled and self.station.reading.case.reader)
        return self

    def until(self, condition):
        def after_events():
            QApplication.processEvents()
            return condition()

        return wait_for(after_events)

    def settle(self):
        self.until(lambda: self.station.is_settled)

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def press(self, *keys):
        window = self.station.windows[0]
        window.activateWindow()
        window.canvas.setFocus()
        self.until(window.isActiveWindow)
        for key in keys:
            QTest.keySequence(window.canvas, QKeySequence(key))
            QApplication.processEvents()

    def click(self, button):
        assert button.isVisible() and button.isEnabled()
        QTest.mouseClick(button, LEFT)
        QApplication.processEvents()

    @property
    def hung(self):
        return [each for window in self.station.windows for each in window.canvas.hung]

    def view(self, name):
        """Where a view of that name is largest."""
        named = [each for each in self.hung if each.caption.name == name and each.pane.viewport]
        return max(named, key=lambda each: each.pane.cell.width * each.pane.cell.height)

    def colours(self, monitor):
        image = (
            self.station.windows[monitor].canvas.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
        )
        return (
            np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., 2::-1].astype(np.int16)
        )

    def frame(self, hung):
        """The colours of an image's frame."""
        x, y, width, height = hung.pane.viewport.mount.frame
        return self.colours(hung.pane.monitor)[y : y + height, x : x + width]

    def grey_at(self, hung, source_point):
        x, y = hung.pane.viewport.to_screen(source_point)
        return self.colours(hung.pane.monitor)[int(y), int(x), 0]

    def accent(self, hung):
        """Screen positions, as rows of x and y, of the coloured lines on an image, less their tags."""
        left, top = hung.pane.viewport.mount.frame[:2]
        coloured = np.ptp(self.frame(hung), axis=2) > 60
        for tag in hung.tags:
            x, y, width, height = tag.rect.translated(-left, -top).getRect()
            coloured[max(0, y) : max(0, y + height), max(0, x) : max(0, x + width)] = False
        return np.argwhere(coloured)[:, ::-1] + (left, top)

    def accent_centre(self, hung):
        points = self.accent(hung)
        return (points.min(axis=0) + points.max(axis=0) + 1) / 2

    def point(self, name, start, end=None):
        """Click or drag on a view, between points of its source."""
        view = self.view(name)
        self.drag(view, view.pane.viewport.to_screen(start), end and view.pane.viewport.to_screen(end))

    def order(self, words):
        """Press one of the usual orders."""
        self.click(next(each for each in self.sidebar.decision.orders if each.text() == words))

    def step(self, *keys):
        """Press keys, and look at what each brings."""
        for key in keys:
            self.press(key)
            self.settle()

    def ask(self, button):
        """Press a button that opens a dialog, and return that."""
        self.click(button)
        return self.station.room.dialog

    def sign_in_again(self):
        form = self.station.sign_in
        form.password.setText(PASSWORD)
        self.click(form.submit)
        self.until(lambda: self.station.desk)

    def mouse(self, hung, kind, at, button=Qt.MouseButton.NoButton, held=Qt.MouseButton.NoButton):
        canvas = self.station.windows[hung.pane.monitor].canvas
        point = QPointF(*at) / canvas.devicePixelRatioF()
        QApplication.sendEvent(
            canvas, QMouseEvent(kind, point, point, button, held, Qt.KeyboardModifier.NoModifier)
        )
        QApplication.processEvents()

    def drag(self, hung, start, end=None, button=LEFT):
        """Between screen points. With no end, a click."""
        self.mouse(hung, QEvent.Type.MouseButtonPress, start, button, button)
        if end:
            self.mouse(hung, QEvent.Type.MouseMove, end, held=button)
        self.mouse(hung, QEvent.Type.MouseButtonRelease, end or start, button)

    def wheel(self, notches):
        at, no = QPointF(100, 100), (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
        event = QWheelEvent(
            at, at, QPoint(), QPoint(0, -120 * notches), *no, Qt.ScrollPhase.NoScrollPhase, False
        )
        QApplication.sendEvent(self.station.windows[0].canvas, event)


def clinic_on_request(rig, **options):
    """One that sends an original only when a reader asks."""
    clinic = rig.clinic(**options)
    rig.hub.sites.set_policy("Ridge Clinic", OWNER, originals="request")
    if options.get("sending", True):
        wait_for(lambda: clinic.line().hub.policy.originals == "request")
    return clinic


def report_marks(clinic, case_id, findings):
    """As CAD would, by each view's name."""
    ids = {str(image.label): image.id for image in clinic.case(case_id).current_images}
    result = events.CadResult(
        state="done", images=tuple(map(ids.get, findings)), findings=tuple(findings.values())
    )
    with clinic.database.write() as connection:
        case_store.queue_events(connection, case_id, [result])
