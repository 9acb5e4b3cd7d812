"""Both breasts as clock faces, seen from the front: the patient's right is on the viewer's left."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from shared.cases.findings import Position, Sector
from shared.imaging.views import SIDES, Laterality
from shared.ui import design

_AREOLA = 0.2  # of the radius
_USUAL_REACH = 0.6
_REACH_STEP = 0.2
_DEGREES_AN_HOUR = 30
_RADIUS_MM = 100  # from the nipple to the edge of a breast of middling size
# Each sector's middle hour and its span on the left breast. The right is its mirror image.
_LEFT_SECTORS = {
    Sector.UPPER: (12, 6),
    Sector.UPPER_OUTER: (1.5, 3),
    Sector.OUTER: (3, 6),
    Sector.LOWER_OUTER: (4.5, 3),
    Sector.LOWER: (6, 6),
    Sector.LOWER_INNER: (7.5, 3),
    Sector.INNER: (9, 6),
    Sector.UPPER_INNER: (10.5, 3),
}


class Spot(NamedTuple):
    """A place on the diagram, or as much of one as is known."""

    side: Laterality
    clock: float | None = None
    """The hour as the examiner sees it. With none, the whole breast is meant, or the nipple at a reach of 0."""
    reach: float | None = None
    """From 0 at the nipple to 1 at the edge."""
    span: float = 0
    """How many hours, centred on `clock`, it may lie in: 3 for a quadrant, 6 for a half."""


def spot_of(side: Laterality, position: Position) -> Spot:
    """Return where a finding's position lies on the diagram, no more exactly than it is known."""
    if position.clock:
        reach = (
            None if position.nipple_mm is None else min(0.9, max(_AREOLA, position.nipple_mm / _RADIUS_MM))
        )
        return Spot(side, position.clock, reach)
    if position.sector is Sector.CENTRAL:
        return Spot(side, None, 0)
    if position.sector is None:
        return Spot(side)
    hour, span = _LEFT_SECTORS[position.sector]
    return Spot(side, hour if side is Laterality.LEFT else 12 - hour, span=span)


class BreastDiagram(QWidget):
    """Shows spots on two breasts and, if editable, lets the mouse or the keys place one."""

    picked = Signal(object)
    """A Spot on a whole hour or on the nipple, or None when it is cleared."""

    def __init__(self, *, editable: bool = False, colour: str = design.WARNING) -> None:
        super().__init__()
        self.spots: tuple[Spot, ...] = ()
        self._is_editable, self._colour = editable, colour
        self.setAccessibleName("Breast diagram")
        self.setMinimumSize(160, 90)
        if editable:
            self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            self.setCursor(Qt.CursorShape.CrossCursor)
            self.setToolTip("Click the place. Keys: R or L for the side, arrows to move, Delete to clear.")

    def sizeHint(self) -> QSize:
        return QSize(300, 165)

    def show_spots(self, spots: Sequence[Spot]) -> None:
        if tuple(spots) != self.spots:
            self.spots = tuple(spots)
            self.update()

    def position_of(self, spot: Spot) -> QPointF:
        centre, radius = _face(QRectF(self.rect()), spot.side, self.fontMetrics().height())
        return _place(centre, radius, spot)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.hasFocus():
                painter.setPen(QColor(design.ACCENT))
                painter.drawRoundedRect(self.rect().adjusted(0, 0, -1, -1), 4, 4)
            paint_breasts(painter, QRectF(self.rect()), self.spots, design.DIM, self._colour)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for side in SIDES if self._is_editable else ():
            centre, radius = _face(QRectF(self.rect()), side, self.fontMetrics().height())
            offset = event.position() - centre
            reach = math.hypot(offset.x(), offset.y()) / radius
            hour = round(math.degrees(math.atan2(offset.x(), -offset.y())) / _DEGREES_AN_HOUR) % 12 or 12
            if reach <= 1.05:
                self._pick(
                    Spot(side, None, 0) if reach < _AREOLA else Spot(side, hour, round(min(reach, 1), 2))
                )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        side, clock, reach, _ = self.spots[0] if self.spots else Spot(Laterality.RIGHT)
        clock, reach = clock or 12, _USUAL_REACH if reach is None else reach
        inner = round(reach - _REACH_STEP, 2)
        moves = {
            Qt.Key.Key_R: Spot(Laterality.RIGHT, clock, reach or _USUAL_REACH),
            Qt.Key.Key_L: Spot(Laterality.LEFT, clock, reach or _USUAL_REACH),
            Qt.Key.Key_Right: Spot(side, clock % 12 + 1, max(reach, _AREOLA)),
            Qt.Key.Key_Left: Spot(side, (clock - 1) % 12 or 12, max(reach, _AREOLA)),
            Qt.Key.Key_Up: Spot(side, clock, min(1, round(reach + _REACH_STEP, 2))),
            Qt.Key.Key_Down: Spot(side, clock, inner) if inner >= _AREOLA else Spot(side, None, 0),
            Qt.Key.Key_Delete: None,
            Qt.Key.Key_Backspace: None,
        }
        key = Qt.Key(event.key())
        if not self._is_editable or key not in moves:
            super().keyPressEvent(event)
        elif self.spots or key in (Qt.Key.Key_R, Qt.Key.Key_L):  # an arrow never chooses a side
            self._pick(moves[key])

    def _pick(self, spot: Spot | None) -> None:
        self.show_spots([spot] if spot else [])
        self.picked.emit(spot)


def paint_breasts(painter: QPainter, box: QRectF, spots: Sequence[Spot], ink: str, colour: str) -> None:
    """Draw the diagram in `box`, on a screen or on paper."""
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    text_height = painter.fontMetrics().height()
    for side in SIDES:
        centre, radius = _face(box, side, text_height)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(QColor(ink), max(1, radius / 50)))
        painter.drawEllipse(centre, radius, radius)
        painter.drawEllipse(centre, radius * _AREOLA, radius * _AREOLA)
        for hour in range(1, 13):
            start = 0.92 if hour % 3 else _AREOLA
            painter.drawLine(*(_place(centre, radius, Spot(side, hour, reach)) for reach in (start, 1)))
        caption = QRectF(centre.x() - box.width() / 4, centre.y() + radius + 2, box.width() / 2, text_height)
        painter.drawText(caption, Qt.AlignmentFlag.AlignCenter, side.name.capitalize())
        for spot in spots:
            if spot.side is side:
                _paint_spot(painter, centre, radius, spot, QColor(colour))
    painter.restore()


def _paint_spot(painter: QPainter, centre: QPointF, radius: float, spot: Spot, colour: QColor) -> None:
    """A dot only for a place that is known. Anything vaguer is shaded."""
    shade = QColor(colour)
    shade.setAlpha(90)
    painter.setPen(QPen(colour, max(1.5, radius / 35)))
    painter.setBrush(shade)
    if spot.clock is None and spot.reach != 0:
        painter.drawEllipse(centre, radius, radius)
    elif spot.clock is not None and (spot.span or spot.reach is None):
        span = (spot.span or 1) * _DEGREES_AN_HOUR
        start = 90 - spot.clock * _DEGREES_AN_HOUR - span / 2
        face = QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius)
        painter.drawPie(face, round(16 * start), round(16 * span))
    else:
        painter.setBrush(colour)
        painter.drawEllipse(_place(centre, radius, spot), radius / 8, radius / 8)


def _face(box: QRectF, side: Laterality, text_height: float) -> tuple[QPointF, float]:
    radius = 0.9 * min(box.width() / 4, (box.height() - text_height) / 2)
    offset = 1.1 * radius * (-1 if side is Laterality.RIGHT else 1)
    return box.center() + QPointF(offset, -text_height / 2), radius


def _place(centre: QPointF, radius: float, spot: Spot) -> QPointF:
    angle = math.radians((spot.clock or 0) * _DEGREES_AN_HOUR)
    return centre + QPointF(math.sin(angle), -math.cos(angle)) * radius * (spot.reach or 0)
