"""A film or a page on black, fitted to its space, with CAD's marks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QSizePolicy, QWidget

from shared.imaging.geometry import Orientation, Point
from shared.imaging.marks import Mark, MarkKind
from shared.ui import theme
from shared.ui.images import to_qimage

_RING = 0.06  # of the picture's longer side: about 14 mm, which clears most findings


class PictureView(QWidget):
    clicked = Signal(object)
    """The place in the source's pixels, or None off the picture."""

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hint = ""
        self.pin: Point | None = None
        self._grey: NDArray[np.uint8] | None = None
        self._hanging, self._shape = Orientation(), (1, 1)
        self._marks: Sequence[Mark] = ()
        self._fitted: QPixmap | None = None

    def show_picture(
        self,
        grey: NDArray[np.uint8] | None,
        hanging: Orientation,
        shape: tuple[int, int],
        marks: Sequence[Mark] = (),
    ) -> None:
        """`shape` is the source's, in whose pixels the marks are."""
        if grey is not self._grey or (hanging, marks) != (self._hanging, self._marks):
            self._grey, self._hanging, self._shape, self._marks, self._fitted = (
                grey,
                hanging,
                shape,
                marks,
                None,
            )
            self.update()

    def resizeEvent(self, _: object) -> None:
        self._fitted = None

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), QColor(theme.BLACK))
            if self._grey is None:
                painter.setPen(QColor(theme.DIM))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(8, 0, -8, 0), flags, self.hint)
                return
            frame = self._frame()
            painter.drawPixmap(frame.topLeft(), self._pixmap(frame))
            painter.setPen(QPen(QColor(theme.ACCENT), 1.5))
            radius = _RING * max(frame.width(), frame.height())
            for mark in self._marks:
                centre = self._on_screen((mark.x, mark.y))
                ring = QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius)
                (painter.drawEllipse if mark.kind is MarkKind.MASS else painter.drawRect)(ring)
            if self.pin:
                painter.setPen(QPen(QColor(theme.WARNING), 2))
                painter.drawEllipse(self._on_screen(self.pin), radius / 2, radius / 2)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        place = None
        if self._grey is not None and self._frame().contains(at := event.position()):
            x, y, _ = np.linalg.inv(self._to_screen()) @ (at.x(), at.y(), 1)
            place = float(x), float(y)
        self.clicked.emit(place)

    def _frame(self) -> QRectF:
        assert self._grey is not None
        rows, columns = self._hanging.apply(self._grey).shape
        size = QSize(columns, rows).scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
        return QRectF(
            (self.width() - size.width()) // 2,
            (self.height() - size.height()) // 2,
            size.width(),
            size.height(),
        )

    def _pixmap(self, frame: QRectF) -> QPixmap:
        if self._fitted is None:
            assert self._grey is not None
            size = (frame.size() * self.devicePixelRatioF()).toSize()
            turned = to_qimage(self._hanging.apply(self._grey))
            self._fitted = QPixmap.fromImage(
                turned.scaled(
                    size, Qt.AspectRatioMode.IgnoreAspectRatio, Qt.TransformationMode.SmoothTransformation
                )
            )
            self._fitted.setDevicePixelRatio(self.devicePixelRatioF())
        return self._fitted

    def _to_screen(self) -> NDArray:
        frame = self._frame()
        rows, columns = self._shape[::-1] if self._hanging.transpose else self._shape
        fit = [[frame.width() / columns, 0, frame.x()], [0, frame.height() / rows, frame.y()], [0, 0, 1]]
        return np.array(fit) @ self._hanging.matrix(self._shape)

    def _on_screen(self, place: Point) -> QPointF:
        x, y, _ = self._to_screen() @ (*place, 1)
        return QPointF(x, y)
