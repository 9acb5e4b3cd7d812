"""A technologist's hands on the real window, and a radiologist's on the hub."""

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QMenu

from shared.cases import events
from shared.cases.findings import Figure, Finding, Target
from shared.record import new_id
from shared.wire.api import Action
from spoke.station.ui.cards import film_data
from spoke.station.ui.prompts import Prompt
from spoke.station.ui.viewer import FilmViewer
from tests.support.rig import wait_for

DOE = {"patient_id": "P-1", "name": "Doe, Jane", "birth_date": "24.3.1962"}


def until(condition):
    def with_events():
        QApplication.processEvents()
        return condition()

    return wait_for(with_events)


class Hands:
    """`clicks` counts each press of a button or a menu item, and each drop."""

    def __init__(self, station):
        self.station, self.exam, self.sidebar = station, station.exam, station.sidebar
        self.clicks = 0

    @property
    def case(self):
        return self.exam.snapshot.case

    @property
    def cards(self):
        return self.exam.board.cards

    def card(self, title, has=lambda slot: True):
        return until(lambda: next((c for c in self.cards if c.title.text() == title and has(c.slot)), None))

    def on_screen(self):
        return " ".join(label.text() for label in self.station.findChildren(QLabel) if label.isVisible())

    def sees(self, text):
        until(lambda: text in self.on_screen())

    def row(self, entries=None):
        """The words of the first row of a list."""
        entries = (entries or self.sidebar.today).entries
        return " | ".join(line.text for line in entries[0].lines) if entries else ""

    def click(self, button):
        until(lambda: button.isVisible() and button.isEnabled())
        self.clicks += 1
        QTest.mouseClick(button, Qt.MouseButton.LeftButton)

    def click_row(self, entries, position):
        self.clicks += 1
        at = entries.visualItemRect(entries.item(position)).center()
        QTest.mouseClick(entries.viewport(), Qt.MouseButton.LeftButton, pos=at)
        self.settle()

    def type(self, details=None, **fields):
        for name, text in fields.items():
            field = (details or self.exam.details).fields[name]
            field.selectAll()
            QTest.keyClicks(field, text)

    def drop(self, paths, on=None):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        self._drop(data, on or self.exam)

    def drag(self, held, onto):
        self._drop(film_data(held.id), onto)

    def _drop(self, data, on):
        place, self.clicks = QPointF(5, 5), self.clicks + 1
        rest = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(on, QDragEnterEvent(place.toPoint(), *rest))
        QApplication.sendEvent(on, QDropEvent(place, *rest))
        self.settle()

    def settle(self):
        """Until all that was asked for has been done and shown."""
        until(lambda: not self.exam.acquisition.is_busy)
        for _ in range(2):
            done = []
            self.station.dispatcher.submit(lambda: None, done.append)
            until(done.copy)

    def choose(self, button, item):
        self.click(button)
        menu = until(lambda: next((m for m in button.findChildren(QMenu) if m.isVisible()), None))
        (action,) = [action for action in menu.actions() if action.text().startswith(item)]
        self.clicks += 1
        action.trigger()
        menu.close()

    def dialog(self, kind):
        """The newest of its kind that is open, or None."""
        return next((each for each in self.station.findChildren(kind)[::-1] if each.isVisible()), None)

    def prompt(self, question=""):
        return until(lambda: (each := self.dialog(Prompt)) and question in each.question.text() and each)

    def viewer(self):
        return until(lambda: self.dialog(FilmViewer))

    def answer(self, choice, *typed):
        prompt = self.prompt()
        for field, text in zip(prompt.fields, typed, strict=False):
            while field.focusProxy():
                field = field.focusProxy()
            QTest.keyClicks(field, text)
        self.click(prompt.buttons[choice])
        self.settle()

    def save_as(self, path):
        dialog = until(lambda: self.dialog(QFileDialog))
        dialog.fileSelected.emit(str(path))
        dialog.close()
        until(lambda: path.exists() and path.read_bytes().rstrip().endswith(b"%%EOF"))

    def send_exam(self, paths, **fields):
        self.drop(paths)
        self.type(**DOE | fields)
        self.click(self.exam.send_button)
        return until(lambda: self.case).id


def draw(reader, case_id, view, point, number=1, size=(20, 14), **fields):
    """Draw an ellipse on a current view, and return the finding."""
    reader.act(case_id, Action(fact=events.Claimed()))
    image = next(image for image in reader.case(case_id).current_images if str(image.label) == view)
    start, end = ((point[0] + sign * size[0], point[1] + sign * size[1]) for sign in (-1, 1))
    finding = Finding(
        id=new_id(), number=number, image=image.id, figure=Figure.ELLIPSE, start=start, end=end, **fields
    )
    reader.act(case_id, Action(fact=events.FindingDrawn(finding=finding)))
    return finding


def decide(reader, case_id, answer, text="", finding=None, **procedures):
    """It amends any decision in force. With `finding`, all that it asks for is aimed at that."""
    reader.act(case_id, Action(fact=events.Claimed()))
    case, asked = reader.case(case_id), events.Procedures(**procedures)
    aims = [*asked.views, *([None] if asked.ultrasound or not asked else [])]
    decision = events.Decision(
        answer=answer,
        procedures=asked,
        text=text,
        basis={image.id: case.stage_of(image.id) for image in case.current_images},
        revision=case.revision,
        amends=case.verdict and case.verdict.id,
        targets=[Target(finding=finding.id, view=view) for view in aims] if finding else (),
        checks=events.ReleaseChecks(symptoms_acknowledged=True),
    )
    reader.act(case_id, Action(fact=decision))
