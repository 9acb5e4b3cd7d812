"""An exam's films: the job in hand large, and all the others on a shelf beside it."""

import math

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QLayout, QWidget

from shared.ui import design
from shared.ui.layouts import Grow, hbox, vbox
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.cards import Card
from spoke.station.ui.findings import FindingPanel
from spoke.station.ui.widgets import scroller

_LEAST_ROW = 190
_LEAST_CARD = 120
_ORDER_WIDTHS = 170, 340
_STACKED = 2
"""Beside a finding, this many slots stand above one another."""
_SMALL_WIDTH, _SMALL_HEIGHTS = 112, (92, 190)
_CARD_CHROME = 52
"""The height of a small card's title and caption."""
_FILM_SHAPE = 0.7
_SHELF_SHARE = 0.45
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
        self._is_shelf_asking = False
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
        self._is_shelf_asking = any(slot.question for slot in board.shelf)
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _arrange(self) -> None:
        if (arranged := (self._shape, self._is_shelf_asking, self.size())) == self._arranged:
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
            own = [next(cards) for _ in range(slots)]
            if films:
                self._fill_order(line, next(findings), own, _STACKED if len(rows) == 1 else 1)
            else:
                self._fill_row(line, own)
        self._fill_shelf(list(cards))
        for earlier, later in zip(self.cards, self.cards[1:], strict=False):
            self.setTabOrder(earlier.check, later.more)

    def _fill_row(self, line: QBoxLayout, cards: list[Card]) -> None:
        for card in cards:
            card.setMinimumSize(_LEAST_CARD, _LEAST_ROW)
            card.setMaximumSize(max(self.width() // 3, _LEAST_CARD), self.maximumHeight())
            line.addWidget(card, 1)
            card.show()
        if len(cards) < 3:
            line.addStretch()

    def _fill_order(self, line: QBoxLayout, finding: FindingPanel, cards: list[Card], stacked: int) -> None:
        """The finding takes all the room that the slots beside it leave."""
        line.addWidget(finding, 1)
        finding.setMinimumHeight(_LEAST_ROW)
        finding.show()
        columns = [cards[first : first + stacked] for first in range(0, len(cards), stacked)]
        narrowest, widest = _ORDER_WIDTHS
        width = min(widest, max(narrowest, self.width() // (4 + len(columns))))
        for column in columns:
            for card in column:
                card.setMinimumSize(width, _LEAST_ROW // len(column))
                card.setMaximumSize(width, self.maximumHeight())
                card.show()
            line.addLayout(vbox(*map(Grow, column), spacing=design.GAP))

    def _fill_shelf(self, cards: list[Card]) -> None:
        self.shelf.setVisible(bool(cards))
        across, size = _shelf_grid(len(cards) or 1, self.size(), is_large=self._is_shelf_asking)
        for position, card in enumerate(cards):
            card.setFixedSize(size)
            self._grid.addWidget(card, *divmod(position, across))
            card.show()
        gap = design.GAP_SMALL
        scrolls = math.ceil(len(cards) / across) * (size.height() + gap) - gap > self.height()
        self.shelf.setFixedWidth(across * (size.width() + gap) - gap + (_SCROLL_BAR if scrolls else 0))


def _shelf_grid(count: int, board: QSize, *, is_large: bool) -> tuple[int, QSize]:
    """The columns and the card size with which every film is in sight, if any is.

    The shelf is as narrow as it can be or, while a film on it must be looked at, as large as its share allows.
    """
    gap, (lowest, highest), room = design.GAP_SMALL, _SMALL_HEIGHTS, int(_SHELF_SHARE * board.width())
    options = range(1, max(1, min(count, room // (_SMALL_WIDTH + gap))) + 1)

    def height(across: int) -> int:
        return (board.height() + gap) // math.ceil(count / across) - gap

    def film_width(across: int) -> int:
        return min(room // across - gap, int(_FILM_SHAPE * (height(across) - _CARD_CHROME)))

    if is_large:
        across = max(options, key=film_width)
        return across, QSize(max(_SMALL_WIDTH, film_width(across)), max(lowest, height(across)))
    across = next((each for each in options if height(each) >= lowest), options[-1])
    width = max(_SMALL_WIDTH, min(board.width() // 12, room // across - gap))
    return across, QSize(width, min(highest, max(lowest, height(across))))


def _empty(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if inner := item.layout():
            _empty(inner)
            inner.deleteLater()
