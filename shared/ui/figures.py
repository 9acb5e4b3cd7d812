"""Drawing a reader's finding, the same at both ends."""

from collections.abc import Callable

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from shared.cases.findings import Figure, Finding
from shared.imaging.geometry import Point


def figure_path(finding: Finding, to_screen: Callable[[Point], Point], weight: float) -> QPainterPath:
    """Return a finding's ellipse or arrow on the screen. `weight` is a thin line's width."""
    start, end = (QPointF(*to_screen(each)) for each in (finding.start, finding.end))
    path = QPainterPath()
    if finding.figure is Figure.ELLIPSE:
        path.addEllipse(QRectF(start, end).normalized())
        return path
    path.moveTo(start)
    path.lineTo(end)
    for degrees in (-25, 25):
        barb = QLineF.fromPolar(9 * weight, QLineF(end, start).angle() + degrees).translated(end)
        path.moveTo(barb.p1())
        path.lineTo(barb.p2())
    return path


def stroke(painter: QPainter, path: QPainterPath, width: float, colour: str, dash: float = 0) -> None:
    """Draw a line with a dark edge, so that it shows on dense tissue and on a grey-scale monitor.

    `dash` is the length of a dash in line widths; with 0 the line is solid.
    """
    edge = width + 2.5
    reach = path.controlPointRect().adjusted(-edge, -edge, edge, edge)
    if painter.hasClipping() and not painter.clipBoundingRect().intersects(reach):
        return  # a pan repaints thin strips, and Qt would work out every dash for each
    for shade, thickness in ((QColor(0, 0, 0, 170), edge), (QColor(colour), width)):
        pen = QPen(shade, thickness, c=Qt.PenCapStyle.FlatCap)
        if dash:
            pen.setDashPattern([dash * width / thickness, 0.6 * dash * width / thickness])
        painter.strokePath(path, pen)
