"""In a study, this takes the place of the worklist, the chat and the decision."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QListWidget, QWidget

from hub.workstation.desk import Desk
from hub.workstation.study_session import StudyReading, StudySpot
from shared.cases import formatting
from shared.errors import RefusedError
from shared.imaging.marks import MarkKind
from shared.ui.layouts import Grow, hbox, panel, vbox
from shared.ui.theme import button, plain_label, say
from shared.wire.reader_study import ReaderTask, StudyProgress

_SCORES = [tenths / 10 for tenths in range(1, 11)]
_ASKED = {
    ReaderTask.FINDINGS: "Mark the centre of each finding, in every view that shows it, and rate it.",
    ReaderTask.RECALL: "Would you recall this patient for more procedures?",
}


class StudyOffers(QWidget):
    """A button for each study with cases left, under the worklist."""

    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._offers: list[StudyProgress] = []
        self._column = vbox()
        self.setLayout(self._column)

    def show_offers(self, offers: list[StudyProgress]) -> None:
        if offers == self._offers:
            return
        self._offers = offers
        while (item := self._column.takeAt(0)) and (old := item.widget()):
            old.hide()
            old.deleteLater()
        for offer in offers:
            left = (
                f"more in {formatting.duration(offer.wait_s)}"
                if offer.wait_s
                else f"{offer.total - offer.done} left"
            )
            name = self.fontMetrics().elidedText(
                offer.name, Qt.TextElideMode.ElideRight, 9 * self.fontMetrics().height()
            )
            made = button(f"Study: {name} · {left}", partial(self.chosen.emit, offer))
            made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self._column.addWidget(made)
            made.show()


class StudyPanel(QWidget):
    """A study's question, and the reader's rating of the case."""

    changed = Signal()
    marking_asked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._desk: Desk | None = None
        self.name, self.standing = plain_label(role="strong"), plain_label(role="dim")
        self.problem = plain_label(role="warning")
        self.mark = button("Mark a finding (S)", self.marking_asked.emit)
        self.list = QListWidget()
        self.list.pressed.connect(lambda index: self._change(lambda it: _show(it, index.row())))
        self.kinds = {
            kind: button(kind.capitalize(), partial(self._describe, "kind", kind)) for kind in MarkKind
        }
        self.scores = {
            each: button(f"{each:.0%}", partial(self._describe, "score", each)) for each in _SCORES
        }
        self.remove = button("Remove this finding", partial(self._change, StudyReading.remove_spot))
        self.recalls = {
            answer: button(words, partial(self._change, partial(_recall, answer)))
            for answer, words in ((False, "No recall"), (True, "Recall"))
        }
        self.next = button("", partial(self._try, lambda desk: desk.study.go_on()), "primary")
        self.leave = button("Leave the study", partial(self._try, lambda desk: desk.study.leave()))
        for each in (*self.kinds.values(), *self.scores.values(), *self.recalls.values()):
            each.setCheckable(True)
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setAccessibleName("Findings")
        self.list.activated.connect(self.list.pressed)

        scores = [hbox(*list(self.scores.values())[at : at + 5]) for at in (0, 5)]
        asked = plain_label("Your confidence that it is there", "dim")
        self._spot = panel(vbox(self.remove, hbox(*self.kinds.values()), asked, *scores))
        self._findings = panel(vbox(self.mark, self.list))
        self._recall = panel(hbox(*self.recalls.values()))
        heading = self.leave, self.name, self.standing
        # A problem comes and goes above the buttons, so that none moves under the pointer.
        buttons = self.problem, self._spot, self._recall, self.next
        self.setLayout(vbox(*heading, Grow(self._findings), Grow(share=0), *buttons, spacing=10))

    def show_desk(self, desk: Desk | None) -> None:
        self._desk = desk
        if desk is None or (offer := desk.study.offer) is None:
            return
        study, reading = desk.study, desk.study.reading
        self.name.setText(offer.name)
        self.standing.setText(_ASKED[offer.task] if reading else f"{offer.done} of {offer.total} cases read.")
        say(self.problem, study.problem)
        for part in (self._findings, self._spot):
            part.setVisible(reading is not None and offer.task is ReaderTask.FINDINGS)
        self._recall.setVisible(reading is not None and offer.task is ReaderTask.RECALL)
        self.next.setVisible(bool(reading or study.problem))
        for each in (self._findings, self._recall, self.next):
            each.setEnabled(not study.is_busy)
        self._spot.setEnabled(bool(reading and reading.spot) and not study.is_busy)
        is_clear = reading and offer.task is ReaderTask.FINDINGS and not reading.spots
        self.next.setText(
            "No findings: next case" if is_clear else "Save: next case" if reading else "Try again"
        )
        if reading:
            self._show_reading(reading)

    def _show_reading(self, reading: StudyReading) -> None:
        spot = reading.spot
        lines = [_format_spot(reading, number, each) for number, each in enumerate(reading.spots, 1)]
        if lines != [self.list.item(row).text() for row in range(self.list.count())]:
            self.list.clear()
            self.list.addItems(lines)
        self.list.setCurrentRow(reading.spots.index(spot) if spot else -1)
        for score, choice in self.scores.items():
            choice.setChecked(spot is not None and spot.score == score)
        for kind, choice in self.kinds.items():
            choice.setChecked(spot is not None and spot.kind is kind)
        for answer, choice in self.recalls.items():
            choice.setChecked(reading.recall is answer)

    def _describe(self, field: str, value: object) -> None:
        self._change(lambda reading: setattr(reading.spot, field, value) if reading.spot else None)

    def _change(self, change: Callable[[StudyReading], object]) -> None:
        self._try(lambda desk: desk.study.reading and change(desk.study.reading))

    def _try(self, action: Callable[[Desk], object]) -> None:
        if desk := self._desk:
            try:
                desk.study.problem = ""
                action(desk)
            except RefusedError as error:
                desk.study.problem = str(error)
            self.changed.emit()


def _show(reading: StudyReading, row: int) -> None:
    reading.show_pin(reading.spots[row].pin)


def _recall(answer: bool, reading: StudyReading) -> None:
    reading.recall = answer


def _format_spot(reading: StudyReading, number: int, spot: StudySpot) -> str:
    score = "not rated" if spot.score is None else f"{spot.score:.0%}"
    return f"{number}. {reading.case.images[spot.pin.image].label} · {spot.kind or 'kind not set'} · {score}"
