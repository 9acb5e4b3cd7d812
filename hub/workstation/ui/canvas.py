"""The part of a window that shows images. It paints in the monitor's own pixels, and only what Qt asks for."""

import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPaintEvent, QPen, QRegion
from PySide6.QtWidgets import QWidget

from hub.workstation.captions import Caption, asked_regions, caption_for
from hub.workstation.desk import Desk
from hub.workstation.display.cues import Cue
from hub.workstation.display.pixels import Pixels, render
from hub.workstation.display.presentation import PresentationState
from hub.workstation.display.viewer import DisplayArea, Pane
from hub.workstation.display.viewport import Rect, Viewport
from hub.workstation.ui.caption_painter import margins_px, paint_caption
from hub.workstation.ui.overlays import Tag, corners, paint_overlays, paint_tag, tags_for
from hub.workstation.ui.pattern import paint_pattern
from shared.imaging.geometry import Box, Point
from shared.ui import design
from shared.ui.figures import stroke
from shared.ui.images import to_qimage

_LENS_MM = 90  # of the glass; about a hand magnifier


class Hung(NamedTuple):
    """A pane as it is to be painted."""

    pane: Pane
    pixels: Pixels | None
    look: PresentationState | None
    caption: Caption
    is_selected: bool
    overlays: object
    """Differs whenever the overlays do."""
    tags: list[Tag]


class ImageCanvas(QWidget):
    """One monitor's panes, with their captions and overlays."""

    painted = Signal()

    def __init__(self, pixel_mm: float | None) -> None:
        super().__init__(mouseTracking=True, focusPolicy=Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("Images")
        self.setMinimumSize(200, 200)
        self._pixel_mm, self._tool_cursor = pixel_mm, Qt.CursorShape.ArrowCursor
        self._desk: Desk | None = None
        self.hung: list[Hung] = []
        self._empty_words, self._shows_pattern = "", False
        self.is_stale = False
        """Something has changed that has not been painted yet."""
        self._lens_at: Point | None = None
        self._band: tuple[Viewport, Box] | None = None

    @property
    def glass(self) -> DisplayArea:
        ratio = self.devicePixelRatioF()
        px_per_mm = (
            1 / self._pixel_mm if self._pixel_mm else self.screen().physicalDotsPerInch() * ratio / 25.4
        )
        return DisplayArea(
            round(self.width() * ratio), round(self.height() * ratio), px_per_mm, *margins_px(self._font())
        )

    def show_panes(self, desk: Desk | None, panes: list[Pane], empty_words: str, pattern: bool) -> None:
        before, self._desk = self.hung, desk
        self.hung = [_hang(desk, pane, self._font()) for pane in panes] if desk else []
        moved = [each.pane.cell for each in before] != [pane.cell for pane in panes]
        if moved or (empty_words, pattern) != (self._empty_words, self._shows_pattern):
            self._empty_words, self._shows_pattern = empty_words, pattern
            self._mark(self.rect())
            return
        for old, new in zip(before, self.hung, strict=True):
            self._invalidate(old, new)

    def pane_at(self, point: Point) -> Pane | None:
        return next((each.pane for each in self.hung if each.pane.cell.holds(point)), None)

    def tagged_cue_at(self, point: Point) -> Cue | None:
        at = QPointF(*point).toPoint()
        return next((tag.cue for each in self.hung for tag in each.tags if tag.rect.contains(at)), None)

    def set_tool_cursor(self, shape: Qt.CursorShape) -> None:
        """While the tool stays the same, the pointer keeps any shape that hovering gave it."""
        if shape is not self._tool_cursor:
            self._tool_cursor = shape
            self.setCursor(shape)
            self.setToolTip("")

    def set_lens(self, at: Point | None) -> None:
        before, self._lens_at = self._lens(), at
        for lens in filter(None, (before, self._lens())):
            self.update(self._logical(lens[1]))

    def set_band(self, band: tuple[Viewport, Box] | None) -> None:
        """The region that is being dragged out."""
        self._band = band
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio, self.is_stale = self.devicePixelRatioF(), False
        with QPainter(self) as painter:
            painter.scale(1 / ratio, 1 / ratio)
            painter.setFont(self._font())
            if self._shows_pattern:
                paint_pattern(painter, self.glass)
                return
            for part in _rects(event.region()):
                area = QRectF(QPointF(part.topLeft()) * ratio, part.size().toSizeF() * ratio).toAlignedRect()
                self._paint(painter, Rect(area.x(), area.y(), area.width(), area.height()))
        self.painted.emit()

    def _paint(self, painter: QPainter, area: Rect) -> None:
        painter.setClipRect(*area)
        films = [(each, _film(each.pane.viewport, area) if each.pixels else None) for each in self.hung]
        bare = QRegion(*area)
        for _, film in films:
            bare -= QRegion(*film) if film else QRegion()
        for part in _rects(bare):
            painter.fillRect(part, Qt.GlobalColor.black)
        if not self.hung:
            painter.setPen(QColor(design.DIM))
            painter.drawText(QRect(0, 0, *self.glass[:2]), Qt.AlignmentFlag.AlignCenter, self._empty_words)
        for hung, film in films:
            viewport = hung.pane.viewport
            if viewport and hung.pixels and (visible := area.overlap(viewport.mount.frame)):
                self._paint_film(painter, hung, viewport, visible, film)
                painter.setFont(self._font())
                for tag in hung.tags:
                    paint_tag(painter, tag)
                if self._desk and self._desk.reading and film and not self.window().isMinimized():
                    self._desk.reading.note_displayed(hung.pane, hung.pixels)
            if visible := area.overlap(hung.pane.cell):
                painter.setClipRect(*visible)
                paint_caption(painter, hung.pane, hung.caption, hung.is_selected, self._font())
        if (lens := self._lens()) and (visible := area.overlap(lens[1])):
            self._paint_lens(painter, *lens, visible)

    def _paint_film(
        self, painter: QPainter, hung: Hung, viewport: Viewport, area: Rect, film: Rect | None
    ) -> None:
        assert self._desk and hung.pixels and hung.look
        painter.setClipRect(*area)
        if film:
            padding, table = hung.look.greyscale.padding, hung.look.table
            hide_air = bool(padding and table.take(padding, mode="clip").any())
            painter.drawImage(
                film.x, film.y, to_qimage(render(hung.pixels, viewport.matrix, film, table, hide_air))
            )
        weight = _weight(self._font())
        painter.save()
        paint_overlays(painter, self._desk, viewport, hung.pixels, weight)
        if self._band and self._band[0].mount.frame == viewport.mount.frame:
            stroke(painter, corners(viewport, self._band[1]), weight, design.TEXT)
        painter.restore()

    def _paint_lens(self, painter: QPainter, hung: Hung, lens: Rect, area: Rect) -> None:
        viewport = hung.pane.viewport
        assert viewport and hung.pixels and self._lens_at
        magnification = viewport.mount.native * _lens_zoom(viewport)
        enlarged = Viewport(viewport.mount, viewport.magnified(magnification, self._lens_at))
        painter.setClipRect(*area)
        painter.fillRect(*area, Qt.GlobalColor.black)
        self._paint_film(painter, hung, enlarged, area, _film(enlarged, area))
        font, edge = self._font(), 2 * math.ceil(_weight(self._font()) / 2)
        colour = design.WARNING if hung.pixels.finest else design.TEXT
        painter.setPen(QPen(QColor(colour), edge, j=Qt.PenJoinStyle.MiterJoin))
        painter.drawRect(QRect(*lens).adjusted(*[edge // 2] * 2, *[-edge // 2] * 2))
        words = self.lens_words
        plate = QRect(
            lens.x + edge,
            lens.y + edge,
            QFontMetrics(font).horizontalAdvance(f" {words} "),
            QFontMetrics(font).height(),
        )
        painter.setFont(font)
        paint_tag(painter, Tag(plate, words, colour))

    @property
    def lens_words(self) -> str:
        """How much the magnifier enlarges what lies around it, and its scale in pixels."""
        hung, _ = self._lens() or (None, None)
        if not (hung and hung.pixels and (viewport := hung.pane.viewport)):
            return ""
        zoom = _lens_zoom(viewport)
        return f"\N{MULTIPLICATION SIGN}{zoom / viewport.zoom:.1f} · {'loading' if hung.pixels.finest else f'{zoom}:1'}"

    def _lens(self) -> tuple[Hung, Rect] | None:
        for hung in self.hung:
            viewport, at = hung.pane.viewport, self._lens_at
            if at and viewport and hung.pixels and (frame := viewport.mount.frame).holds(at):
                side = round(min(_LENS_MM * viewport.mount.px_per_mm, 0.45 * min(self.glass[:2])))
                lens = Rect(round(at[0]) - side // 2, round(at[1]) - side // 2, side, side).overlap(frame)
                return (hung, lens) if lens else None
        return None

    def _invalidate(self, old: Hung, new: Hung) -> None:
        cell, before, after = new.pane.cell, old.pane.viewport, new.pane.viewport
        same = old.pixels is new.pixels and old.look is new.look and old.overlays == new.overlays
        if not (before and after and same and new.pixels):
            if not same or old.caption != new.caption or old.is_selected != new.is_selected:
                self._mark(self._logical(cell))
            return
        frame = after.mount.frame
        if (old.caption, old.is_selected) != (new.caption, new.is_selected):
            self._mark(QRegion(self._logical(cell)) - QRegion(self._logical(frame).adjusted(0, 1, 0, -1)))
        change = after.matrix - before.matrix
        if not change.any():
            return
        # A pan slides what is painted already, where that is a whole number of Qt's own pixels.
        slide = np.array([*change[:2, 2], *frame]) / self.devicePixelRatioF()
        if change[:2, :2].any() or (slide % 1).any() or self._lens_at or self._shows_pattern:
            self._mark(self._logical(frame))
        else:
            self.scroll(int(slide[0]), int(slide[1]), self._logical(frame))

    def _mark(self, area: QRect | QRegion) -> None:
        self.is_stale = True
        self.update(area)

    def _logical(self, rect: Rect) -> QRect:
        return QRectF(*(each / self.devicePixelRatioF() for each in rect)).toAlignedRect()

    def _font(self) -> QFont:
        font = QFont(self.font())
        font.setPixelSize(round(self.fontInfo().pixelSize() * self.devicePixelRatioF()))
        return font


def _hang(desk: Desk, pane: Pane, font: QFont) -> Hung:
    reading, sheet, viewport = desk.reading, pane.sheet, pane.viewport
    assert reading
    if sheet is None or viewport is None:
        return Hung(pane, None, None, caption_for(desk, pane, None), False, None, [])
    pixels, focus = desk.pixel_cache.pixels(sheet), reading.focus
    tags = tags_for(reading, viewport, QFontMetrics(font), _weight(font))
    origin = QPoint(*(-viewport.matrix[:2, 2]).astype(int).tolist())
    overlays = (
        ([cue.mark for cue in reading.cues_on(sheet)], focus and focus.key, reading.shows_outlines),
        (reading.pins, reading.pin, asked_regions(desk, sheet), reading.viewer.whole_film),
        (reading.findings_on(sheet), reading.marking.selected_id, reading.rulers_on(sheet)),
        [(tag.text, tag.rect.translated(origin)) for tag in tags],  # so that a pan may slide them
    )
    caption = caption_for(desk, pane, pixels)
    return Hung(
        pane, pixels, reading.viewer.look(sheet), caption, sheet is reading.viewer.selected, overlays, tags
    )


def _lens_zoom(viewport: Viewport) -> int:
    return max(1, math.ceil(2 * viewport.zoom - 0.5))


def _weight(font: QFont) -> float:
    """The width of a thin line."""
    return font.pixelSize() / 8


def _rects(region: QRegion) -> list[QRect]:
    return list(region)  # type: ignore[call-overload]  # PySide's stubs lack __iter__


def _film(viewport: Viewport | None, area: Rect) -> Rect | None:
    """The part of `area` that the image covers."""
    in_frame = viewport and area.overlap(viewport.mount.frame)
    return in_frame.overlap(viewport.rect_of(viewport.mount.sheet.whole)) if viewport and in_frame else None
