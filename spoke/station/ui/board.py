"""An exam's films: the job in hand large, and all the others on a shelf beside it."""

import math

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QLayout, QWidget

from shared.ui import design
from shared.ui.layouts import Grow, hbox, vbox
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.cards import Card
from spoke.station.ui.findings import FindingPanel
from spoke.station.ui.widgets import scroller

_LEAST_ROW = 190
_LEAST_CARD = 120
_SMALL_WIDTH, _SMALL_HEIGHTS = 112, (100, 190)
_SHELF_SHARE = 0.42
_SCROLL_BAR = 12


class FilmBoard(QWidget):
    """Lays out a card for each slot. Cards are kept and used again, since making them is slow."""

    card_added = Signal(object)
    finding_pressed = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.cards: list[Card] = []
        """The large ones, then the shelf's."""
        self.findings: list[FindingPanel] = []
        self._all_cards: list[Card] = []
        self._all_findings: list[FindingPanel] = []
        self._shape: tuple[tuple[tuple[int, int], ...], int] = (), 0
        """For each row its films with a finding and its slots; then the shelf's slots."""
        self._arranged: object = None
        self._rows, self._grid = vbox(spacing=design.GAP), QGridLayout()
        self._grid.setSpacing(design.GAP_SMALL)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._stage, self.shelf = scroller(self._rows, "Films"), scroller(self._grid, "Other films")
        self.setLayout(hbox(Grow(self._stage), self.shelf, spacing=design.GAP))

    def show_board(self, snapshot: Snapshot) -> None:
        board = snapshot.board
        large = [slot for row in board.rows for slot in row.slots]
        marked = [row for row in board.rows if row.lesions]
        while len(self._all_cards) < len(large) + len(board.shelf):
            self._all_cards.append(Card())
            self.card_added.emit(self._all_cards[-1])
        while len(self._all_findings) < len(marked):
            self._all_findings.append(FindingPanel())
            self._all_findings[-1].pressed.connect(self.finding_pressed)
        self.cards, self.findings = (
            self._all_cards[: len(large) + len(board.shelf)],
            self._all_findings[: len(marked)],
        )
        for position, (card, slot) in enumerate(zip(self.cards, [*large, *board.shelf], strict=True)):
            card.show_slot(slot, snapshot, is_small=position >= len(large))
        for finding, row in zip(self.findings, marked, strict=True):
            finding.show_row(row, snapshot)
        films = iter(len(finding.films) for finding in self.findings)
        rows = tuple((next(films) if row.lesions else 0, len(row.slots)) for row in board.rows)
        self._shape = rows, len(board.shelf)
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _arrange(self) -> None:
        if (arranged := (self._shape, self.size())) == self._arranged:
            return
        self._arranged = arranged
        for layout in (self._rows, self._grid):
            _empty(layout)
        for spare in (*self._all_cards[len(self.cards) :], *self._all_findings[len(self.findings) :]):
            spare.hide()
        rows, _ = self._shape
        cards, findings = iter(self.cards), iter(self.findings)
        for films, slots in rows:
            line = hbox(spacing=design.GAP)
            self._rows.addLayout(line, 1)
            if films:
                line.addWidget(finding := next(findings), 2 * films + 2)
                finding.setMinimumHeight(_LEAST_ROW)
                finding.show()
            for card in (next(cards) for _ in range(slots)):
                card.setMinimumSize(_LEAST_CARD, _LEAST_ROW)
                card.setMaximumSize(max(self.width() // 3, _LEAST_CARD), self.maximumHeight())
                line.addWidget(card, 2)
                card.show()
            if not films and slots < 3:
                line.addStretch()
        self._fill_shelf(list(cards))
        for earlier, later in zip(self.cards, self.cards[1:], strict=False):
            self.setTabOrder(earlier.check, later.more)

    def _fill_shelf(self, cards: list[Card]) -> None:
        """It widens, a column at a time, until all its films are in sight."""
        self.shelf.setVisible(bool(cards))
        gap, (lowest, highest) = design.GAP_SMALL, _SMALL_HEIGHTS
        width = max(_SMALL_WIDTH, self.width() // 12)
        down = max(1, (self.height() + gap) // (lowest + gap))
        across = min(math.ceil(len(cards) / down), int(_SHELF_SHARE * self.width() / width)) or 1
        used = math.ceil(len(cards) / across) or 1
        height = min(highest, max(lowest, (self.height() + gap) // used - gap))
        for position, card in enumerate(cards):
            card.setFixedSize(width, height)
            self._grid.addWidget(card, *divmod(position, across))
            card.show()
        self.shelf.setFixedWidth(across * (width + gap) - gap + (_SCROLL_BAR if used > down else 0))


def _empty(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if inner := item.layout():
            _empty(inner)
            inner.deleteLater()
