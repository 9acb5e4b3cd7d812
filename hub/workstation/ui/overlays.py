"""What is drawn over an image: findings, CAD marks, detail regions, pins and rulers. Lines go only around things."""

import math
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPainterPath, QPolygonF

from hub.workstation.captions import asked_regions
from hub.workstation.desk import Desk
from hub.workstation.display.cues import Cue
from hub.workstation.display.pixels import Pixels
from hub.workstation.display.presentation import Ruler, format_ruler
from hub.workstation.display.sheets import Sheet
from hub.workstation.display.viewport import Viewport
from hub.workstation.reading import Reading
from shared.cases.findings import Figure, Finding, FindingKind
from shared.cases.formatting import joined
from shared.cases.lesions import format_size, size_mm
from shared.imaging.geometry import Box
from shared.imaging.marks import MarkKind
from shared.imaging.views import Laterality
from shared.ui import design
from shared.ui.figures import figure_path, stroke

_SPECK_RADIUS_MM = 0.7
_PIN_GAP_MM = 4
_CAD_DASH, _DOT = 5, 1.5  # in line widths


class Tag(NamedTuple):
    """Words beside a mark."""

    rect: QRect
    text: str
    colour: str
    cue: Cue | None = None


def paint_overlays(painter: QPainter, desk: Desk, viewport: Viewport, pixels: Pixels, weight: float) -> None:
    """Paint all that lies over one image but its tags. `weight` is a thin line's width."""
    reading, sheet = desk.reading, viewport.mount.sheet
    assert reading
    if not reading.viewer.whole_film:
        _mask(painter, viewport, pixels)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    _paint_cues(painter, reading, viewport, weight)
    if reading.shows_outlines:
        for region, _ in pixels.plan.regions:
            stroke(painter, corners(viewport, region.box), weight, design.TEXT)
    for box in _awaited(desk, sheet):
        stroke(painter, corners(viewport, box), weight, design.TEXT, _DOT)
    for pin in reading.pins:
        if (reading.case.id, pin.image) == sheet.key:
            sights = _sights(viewport, QPointF(*viewport.to_screen((pin.x, pin.y))), weight)
            stroke(painter, sights, weight * (2 if pin == reading.pin else 1), design.FINDING)
    for ruler in _rulers(reading, sheet):
        stroke(painter, _calipers(viewport, ruler, weight), weight, design.FINDING)
    for finding in reading.findings_on(sheet):
        stroke(painter, figure_path(finding, viewport.to_screen, weight), weight, design.FINDING)
        if finding.id == reading.marking.selected_id:
            stroke(painter, _grips(viewport, finding, weight), weight, design.FINDING)


def tags_for(reading: Reading, viewport: Viewport, metrics: QFontMetrics, weight: float) -> list[Tag]:
    """Return the lengths, grades and findings' names of one image, each beside its mark and over no mark or tag."""
    sheet, wanted = viewport.mount.sheet, []
    for finding in reading.findings_on(sheet):
        around = figure_path(finding, viewport.to_screen, weight).boundingRect()
        if finding.figure is Figure.ARROW:  # what it points at must stay clear too
            around |= QRectF(*viewport.rect_of(sheet.box_around(finding.end, finding.end, 2 * _PIN_GAP_MM)))
        wanted.append((around, _name(sheet, finding), design.FINDING, None))
        if finding.id == reading.marking.selected_id and finding.nipple:
            wanted.append(
                (_around(viewport.to_screen(finding.nipple), 3 * weight), "nipple", design.FINDING, None)
            )
    for ruler in reading.rulers_on(sheet):
        around = _calipers(viewport, ruler, weight).boundingRect()
        wanted.append((around, format_ruler(sheet, ruler), design.FINDING, None))
    cues = [
        (_mark(viewport, cue).boundingRect(), cue.tag, design.CAD, cue) for cue in _unaccepted(reading, sheet)
    ]
    frame, gap, tags = QRect(*viewport.mount.frame), metrics.height() // 3, []
    taken = [around.toAlignedRect() for around, *_ in (*wanted, *cues)]
    for around, text, colour, cue in (*wanted, *cues):
        mark = around.toAlignedRect()
        places = _beside(mark, metrics.horizontalAdvance(text) + 2 * gap, metrics.height(), gap, sheet.side)
        if mark.intersects(frame):
            places = [_slid_into(place, frame) for place in places]
        place = min(places, key=lambda place: sum(_area(place & other) for other in taken))
        taken.append(place)
        tags.append(Tag(place, text, colour, cue))
    return tags


def paint_tag(painter: QPainter, tag: Tag) -> None:
    """Paint words on a dark plate."""
    painter.fillRect(tag.rect, QColor(0, 0, 0, 200))
    painter.setPen(QColor(tag.colour))
    painter.drawText(tag.rect, Qt.AlignmentFlag.AlignCenter, tag.text)


def corners(viewport: Viewport, box: Box) -> QPainterPath:
    """Return brackets around a box, which cannot be taken for a cluster's square."""
    rect, path = QRectF(*viewport.rect_of(box)), QPainterPath()
    for corner in (rect.topLeft(), rect.topRight(), rect.bottomLeft(), rect.bottomRight()):
        inward = (rect.center() - corner) / 2
        path.moveTo(corner + QPointF(inward.x(), 0))
        path.lineTo(corner)
        path.lineTo(corner + QPointF(0, inward.y()))
    return path


def _mask(painter: QPainter, viewport: Viewport, pixels: Pixels) -> None:
    path = QPainterPath()
    for outline in pixels.edges:
        on_screen = outline @ viewport.matrix[:2, :2].T + viewport.matrix[:2, 2]
        path.addPolygon(QPolygonF([QPointF(x, y) for x, y in on_screen.tolist()]))
    painter.fillPath(path, Qt.GlobalColor.black)


def _paint_cues(painter: QPainter, reading: Reading, viewport: Viewport, weight: float) -> None:
    sheet, focus = viewport.mount.sheet, reading.focus
    for cue in _unaccepted(reading, sheet):
        stroke(
            painter,
            _mark(viewport, cue),
            weight * (2 if reading.is_in_focus(cue) else 1),
            design.CAD,
            _CAD_DASH,
        )
    for cue in reading.cues_on(sheet) if reading.shows_outlines else ():
        stroke(painter, _specks(viewport, cue), weight, design.CAD)
    if focus and focus.opposite is sheet and focus.arc:
        nipple, distance_mm = focus.arc
        arc = QPainterPath()
        arc.addEllipse(_around(viewport.to_screen(nipple), distance_mm * viewport.px_per_mm))
        painter.save()
        painter.setClipRect(QRectF(*viewport.rect_of(sheet.tissue)), Qt.ClipOperation.IntersectClip)
        stroke(painter, arc, weight, design.CAD, _DOT)
        painter.restore()


def _unaccepted(reading: Reading, sheet: Sheet) -> list[Cue]:
    """An accepted mark gives way to its finding, while that shows."""
    return [
        cue
        for cue in reading.cues_on(sheet)
        if not (reading.shows_findings and reading.marking.accepted(cue))
    ]


def _rulers(reading: Reading, sheet: Sheet) -> list[Ruler]:
    return [
        *reading.rulers_on(sheet),
        *(ruler for each in reading.findings_on(sheet) for ruler in each.rulers),
    ]


def _name(sheet: Sheet, finding: Finding) -> str:
    kind = "" if finding.kind is FindingKind.OTHER else f" {finding.kind}"
    return joined(
        [f"#{finding.number}{kind}", format_size(size_mm(sheet.image, finding)) if sheet.image else ""]
    )


def _beside(mark: QRect, width: int, height: int, gap: int, side: Laterality | None) -> list[QRect]:
    """Toward the skin first, where there is least to hide."""
    middle, level = mark.center().x() - width // 2, mark.center().y() - height // 2
    across = [(mark.right() + gap + 1, level), (mark.left() - gap - width, level)]
    skin, wall = across[::-1] if side is Laterality.RIGHT else across
    starts = skin, (middle, mark.top() - gap - height), (middle, mark.bottom() + gap + 1), wall
    return [QRect(x, y, width, height) for x, y in starts]


def _slid_into(rect: QRect, frame: QRect) -> QRect:
    x = max(frame.left(), min(rect.x(), frame.right() + 1 - rect.width()))
    y = max(frame.top(), min(rect.y(), frame.bottom() + 1 - rect.height()))
    return QRect(x, y, rect.width(), rect.height())


def _area(rect: QRect) -> int:
    return rect.width() * rect.height()


def _around(centre: tuple[float, float], radius: float) -> QRectF:
    return QRectF(centre[0] - radius, centre[1] - radius, 2 * radius, 2 * radius)


def _awaited(desk: Desk, sheet: Sheet) -> list[Box]:
    regions = (each for each in asked_regions(desk, sheet) if each.id not in sheet.case.unavailable)
    return [each.box for each in regions if each.box != sheet.whole and not sheet.case.held(each.id).layers]


def _mark(viewport: Viewport, cue: Cue) -> QPainterPath:
    path, around = QPainterPath(), _around(viewport.to_screen(cue.centre), cue.radius_mm * viewport.px_per_mm)
    (path.addEllipse if cue.mark.kind is MarkKind.MASS else path.addRect)(around)
    return path


def _specks(viewport: Viewport, cue: Cue) -> QPainterPath:
    path, radius = QPainterPath(), max(3, _SPECK_RADIUS_MM * viewport.px_per_mm)
    for point in cue.mark.calcifications:
        path.addEllipse(_around(viewport.to_screen(point), radius))
    return path


def _grips(viewport: Viewport, finding: Finding, weight: float) -> QPainterPath:
    """An arrow's tip can be dragged too, but nothing is drawn on what it points at."""
    path = QPainterPath()
    for point in (finding.start,) if finding.figure is Figure.ARROW else (finding.start, finding.end):
        path.addRect(_around(viewport.to_screen(point), math.ceil(1.2 * weight)))
    if finding.nipple:
        path.addEllipse(_around(viewport.to_screen(finding.nipple), 3 * weight))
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
