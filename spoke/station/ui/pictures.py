"""A film or a page on black, fitted to its space, with the marks on it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPoint, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QTransform
from PySide6.QtWidgets import QApplication, QSizePolicy, QWidget

from shared.cases.findings import Finding
from shared.imaging.geometry import Orientation, Point
from shared.imaging.marks import Mark, MarkKind
from shared.ui import design
from shared.ui.figures import figure_path, stroke
from shared.ui.images import to_qimage

_RING = 0.06  # of the picture's longer side: about 14 mm, which clears most findings


@dataclass(frozen=True)
class ShownPicture:
    """Reduced pixels, how they are turned, and what is drawn on them."""

    grey: NDArray[np.uint8] = field(compare=False)
    shape: tuple[int, ...]
    """The source's, in whose pixels the marks are."""
    hanging: Orientation = field(default_factory=Orientation)
    marks: tuple[Mark, ...] = ()
    findings: tuple[Finding, ...] = ()
    pin: Point | None = None


class PictureView(QWidget):
    """Shows a picture, or a hint while there is none. The mouse and the keyboard can press it."""

    clicked = Signal(object)
    """The place in the source's pixels, or None off the picture."""
    dragged = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.hint = ""
        self.shown: ShownPicture | None = None
        self._fitted: QPixmap | None = None
        self._pressed_at: QPoint | None = None

    def show_picture(self, shown: ShownPicture | None, hint: str = "") -> None:
        is_same = shown == self.shown and (shown and id(shown.grey)) == (self.shown and id(self.shown.grey))
        if not is_same or hint != self.hint:
            self.shown, self.hint, self._fitted = shown, hint, None
            self.update()

    def resizeEvent(self, _: object) -> None:
        self._fitted = None

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), QColor(design.BLACK))
            if self.shown:
                painter.drawPixmap(self._frame(self.shown).topLeft(), self._pixmap(self.shown))
                self._paint_marks(painter, self.shown)
            else:
                painter.setPen(QColor(design.DIM))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(design.GAP, 0, -design.GAP, 0), flags, self.hint)
            if self.hasFocus():
                painter.setPen(QPen(QColor(design.TEXT), 1, Qt.PenStyle.DashLine))
                painter.drawRect(self.rect().adjusted(1, 1, -1, -1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position().toPoint() if event.button() is Qt.MouseButton.LeftButton else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is not None:
            moved = (event.position().toPoint() - self._pressed_at).manhattanLength()
            if moved >= QApplication.startDragDistance():
                self._pressed_at = None
                self.dragged.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_pressed, self._pressed_at, place = self._pressed_at is not None, None, None
        if self.shown and self._frame(self.shown).contains(event.position()):
            place = self._to_screen(self.shown).inverted()[0].map(event.position()).toTuple()
        if was_pressed:
            self.clicked.emit(place)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.clicked.emit(None)
        else:
            super().keyPressEvent(event)

    def _paint_marks(self, painter: QPainter, shown: ShownPicture) -> None:
        frame, to_screen = self._frame(shown), self._to_screen(shown)
        radius = _RING * max(frame.width(), frame.height())
        painter.setPen(QPen(QColor(design.CAD), 1.5, Qt.PenStyle.DashLine))
        for mark in shown.marks:
            centre = to_screen.map(QPointF(mark.x, mark.y))
            ring = QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius)
            (painter.drawEllipse if mark.kind is MarkKind.MASS else painter.drawRect)(ring)
        for finding in shown.findings:
            figure = figure_path(finding, lambda at: to_screen.map(QPointF(*at)).toTuple(), 1.5)
            stroke(painter, figure, 2, design.FINDING)
        if shown.pin:
            painter.setPen(QPen(QColor(design.WARNING), 2))
            painter.drawEllipse(to_screen.map(QPointF(*shown.pin)), radius / 2, radius / 2)

    def _frame(self, shown: ShownPicture) -> QRectF:
        rows, columns = shown.hanging.apply(shown.grey).shape
        size = QSize(columns, rows).scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        spare = self.size() - size
        return QRectF(spare.width() // 2, spare.height() // 2, size.width(), size.height())

    def _pixmap(self, shown: ShownPicture) -> QPixmap:
        if self._fitted is None:
            size = (self._frame(shown).size() * self.devicePixelRatioF()).toSize()
            turned = to_qimage(shown.hanging.apply(shown.grey))
            smoothly = Qt.AspectRatioMode.IgnoreAspectRatio, Qt.TransformationMode.SmoothTransformation
            self._fitted = QPixmap.fromImage(turned.scaled(size, *smoothly))
            self._fitted.setDevicePixelRatio(self.devicePixelRatioF())
        return self._fitted

    def _to_screen(self, shown: ShownPicture) -> QTransform:
        frame = self._frame(shown)
        rows, columns = shown.shape[::-1] if shown.hanging.transpose else shown.shape
        fit = [[frame.width() / columns, 0, frame.x()], [0, frame.height() / rows, frame.y()], [0, 0, 1]]
        return QTransform(*(np.array(fit) @ shown.hanging.matrix(shown.shape)).T.ravel().tolist())
