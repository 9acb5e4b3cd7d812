"""A technologist's hands on the real window, and a radiologist's on the hub."""

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from shared.cases import events
from shared.wire.api import Action
from spoke.station.ui.prompts import Prompt
from tests.support.rig import wait_for

DOE = {"patient_id": "P-1", "name": "Doe, Jane", "birth_date": "24.3.1962"}


def until(condition):
    def with_events():
        QApplication.processEvents()
        return condition()

    return wait_for(with_events)


class Hands:
    def __init__(self, station):
        self.station, self.exam = station, station.exam

    @property
    def case(self):
        return self.exam.snapshot.case

    @property
    def cards(self):
        return self.exam.grid.cards

    def card(self, title, has=lambda slot: True):
        return until(lambda: next((c for c in self.cards if c.title.text() == title and has(c.slot)), None))

    def click(self, button):
        until(lambda: button.isVisible() and button.isEnabled())
        QTest.mouseClick(button, Qt.MouseButton.LeftButton)

    def type(self, details=None, **fields):
        for name, text in fields.items():
            field = (details or self.exam.details).fields[name]
            field.selectAll()
            QTest.keyClicks(field, text)

    def drop(self, paths, on=None):
        data, place = QMimeData(), QPointF(5, 5)
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        rest = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(on or self.exam, QDragEnterEvent(place.toPoint(), *rest))
        QApplication.sendEvent(on or self.exam, QDropEvent(place, *rest))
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
        action.trigger()
        menu.close()

    def prompt(self):
        return until(lambda: next((p for p in self.station.findChildren(Prompt) if p.isVisible()), None))

    def answer(self, choice, *typed):
        prompt = self.prompt()
        for field, text in zip(prompt.fields, typed, strict=False):
            QTest.keyClicks(field, text)
        self.click(prompt.buttons[choice])
        self.settle()

    def send_exam(self, paths, **fields):
        self.drop(paths)
        self.type(**DOE | fields)
        self.click(self.exam.send_button)
        return until(lambda: self.case).id


def decide(reader, case_id, answer, text="", **procedures):
    reader.act(case_id, Action(fact=events.Claimed()))
    case = reader.case(case_id)
    decision = events.Decision(
        answer=answer,
        procedures=events.Procedures(**procedures),
        text=text,
        basis={image.id: case.stage_of(image.id) for image in case.current_images},
        revision=case.revision,
    )
    reader.act(case_id, Action(fact=decision))
