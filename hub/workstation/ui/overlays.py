"""What is drawn over an image: CAD marks, detail regions, pins and rulers. Lines only, and only around things."""

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from hub.workstation.captions import asked_regions
from hub.workstation.desk import Desk
from hub.workstation.display.cues import Cue
from hub.workstation.display.pixels import Pixels
from hub.workstation.display.presentation import Ruler
from hub.workstation.display.sheets import Sheet
from hub.workstation.display.viewport import Viewport
from shared.imaging.geometry import Box
from shared.imaging.marks import MarkKind
from shared.ui import theme

_SPECK_RADIUS_MM = 0.7
_PIN_GAP_MM = 4


def paint_overlays(painter: QPainter, desk: Desk, viewport: Viewport, pixels: Pixels, weight: float) -> None:
    """`weight` is a thin line's width."""
    reading, sheet = desk.reading, viewport.mount.sheet
    assert reading
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    focus = reading.focus
    for cue in reading.cues_on(sheet):
        stroke(painter, _mark(viewport, cue), weight * (2 if reading.is_in_focus(cue) else 1))
        if reading.shows_outlines:
            stroke(painter, _specks(viewport, cue), weight)
    if focus and focus.opposite is sheet and focus.arc:
        nipple, distance_mm = focus.arc
        arc = QPainterPath()
        arc.addEllipse(QPointF(*viewport.to_screen(nipple)), *[distance_mm * viewport.px_per_mm] * 2)
        painter.save()
        painter.setClipRect(QRectF(*viewport.rect_of(sheet.tissue)), Qt.ClipOperation.IntersectClip)
        stroke(painter, arc, weight, dashed=True)
        painter.restore()
    if reading.shows_outlines:
        for region, _ in pixels.plan.regions:
            stroke(painter, corners(viewport, region.box), weight, theme.TEXT)
    for box in _awaited(desk, sheet):
        stroke(painter, corners(viewport, box), weight, theme.TEXT, dashed=True)
    for pin in reading.pins:
        if (reading.case.id, pin.image) == sheet.key:
            sights = _sights(viewport, QPointF(*viewport.to_screen((pin.x, pin.y))), weight)
            stroke(painter, sights, weight * (2 if pin == reading.pin else 1))
    for ruler in reading.viewer.look(sheet).rulers:
        stroke(painter, _calipers(viewport, ruler, weight), weight)


def stroke(
    painter: QPainter, path: QPainterPath, width: float, colour: str = theme.ACCENT, dashed: bool = False
) -> None:
    """With a dark edge, so that it shows on dense tissue and on a grey-scale monitor."""
    for shade, thickness in ((QColor(0, 0, 0, 170), width + 2.5), (QColor(colour), width)):
        pen = QPen(shade, thickness)
        if dashed:
            pen.setDashPattern([6 * width / thickness] * 2)
        painter.strokePath(path, pen)


def corners(viewport: Viewport, box: Box) -> QPainterPath:
    """Brackets, which cannot be taken for a cluster's square."""
    rect, path = QRectF(*viewport.rect_of(box)), QPainterPath()
    for corner in (rect.topLeft(), rect.topRight(), rect.bottomLeft(), rect.bottomRight()):
        inward = (rect.center() - corner) / 2
        path.moveTo(corner + QPointF(inward.x(), 0))
        path.lineTo(corner)
        path.lineTo(corner + QPointF(0, inward.y()))
    return path


def _awaited(desk: Desk, sheet: Sheet) -> list[Box]:
    regions = asked_regions(desk, sheet)
    return [each.box for each in regions if each.box != sheet.whole and not sheet.case.held(each.id).layers]


def _mark(viewport: Viewport, cue: Cue) -> QPainterPath:
    (x, y), radius, path = viewport.to_screen(cue.centre), cue.radius_mm * viewport.px_per_mm, QPainterPath()
    around = QRectF(x - radius, y - radius, 2 * radius, 2 * radius)
    (path.addEllipse if cue.mark.kind is MarkKind.MASS else path.addRect)(around)
    return path


def _specks(viewport: Viewport, cue: Cue) -> QPainterPath:
    path, radius = QPainterPath(), max(3, _SPECK_RADIUS_MM * viewport.px_per_mm)
    for point in cue.mark.calcifications:
        path.addEllipse(QPointF(*viewport.to_screen(point)), radius, radius)
    return path


def _sights(viewport: Viewport, at: QPointF, weight: float) -> QPainterPath:
    path, gap = QPainterPath(), _PIN_GAP_MM * viewport.px_per_mm
    for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
        path.moveTo(at + way * gap)
        path.lineTo(at + way * (gap + 14 * weight))
    return path


def _calipers(viewport: Viewport, ruler: Ruler, weight: float) -> QPainterPath:
    start, end = (QPointF(*viewport.to_screen(each)) for each in ruler)
    path = QPainterPath(start)
    path.lineTo(end)
    if start != end:
        normal = QLineF(start, end).normalVector().unitVector()
        tick = QPointF(normal.dx(), normal.dy()) * 5 * weight
        for point in (start, end):
            path.moveTo(point - tick)
            path.lineTo(point + tick)
    return path
