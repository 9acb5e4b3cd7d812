"""The part of a window that shows images. It paints in the monitor's own pixels, and only what Qt asks for."""

import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPaintEvent, QRegion
from PySide6.QtWidgets import QWidget

from hub.workstation.captions import Caption, asked_regions, caption_for
from hub.workstation.desk import Desk
from hub.workstation.display.pixels import Pixels, render
from hub.workstation.display.presentation import PresentationState
from hub.workstation.display.viewer import DisplayArea, Pane
from hub.workstation.display.viewport import Rect, Viewport
from hub.workstation.ui.overlays import corners, paint_overlays, stroke
from hub.workstation.ui.pattern import paint_pattern
from shared.imaging.geometry import Box, Point
from shared.imaging.views import Laterality
from shared.ui import theme
from shared.ui.images import to_qimage

_LENS_MM = 90  # of the glass; about a hand magnifier
_NAME_SCALE = 1.5


class Hung(NamedTuple):
    """A pane as it is to be painted."""

    pane: Pane
    pixels: Pixels | None
    look: PresentationState | None
    caption: Caption
    is_selected: bool
    overlays: object
    """Differs whenever the overlays do."""


class ImageCanvas(QWidget):
    def __init__(self, pixel_mm: float | None) -> None:
        super().__init__(mouseTracking=True, focusPolicy=Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("Images")
        self.setMinimumSize(200, 200)
        self._pixel_mm = pixel_mm
        self._desk: Desk | None = None
        self.hung: list[Hung] = []
        self._empty_words, self._shows_pattern = "", False
        self.is_stale = False
        """Something has changed that has not been painted yet."""
        self._lens_at: Point | None = None
        self._band: tuple[Viewport, Box] | None = None

    @property
    def glass(self) -> DisplayArea:
        ratio, line = self.devicePixelRatioF(), QFontMetrics(self._font()).height()
        px_per_mm = (
            1 / self._pixel_mm if self._pixel_mm else self.screen().physicalDotsPerInch() * ratio / 25.4
        )
        heading, footing = round((_NAME_SCALE + 1.3) * line), round(2.3 * line)
        return DisplayArea(
            round(self.width() * ratio), round(self.height() * ratio), px_per_mm, heading, footing
        )

    def show_panes(self, desk: Desk | None, panes: list[Pane], empty_words: str, pattern: bool) -> None:
        before, self._desk = self.hung, desk
        self.hung = [_hang(desk, pane) for pane in panes] if desk else []
        moved = [each.pane.cell for each in before] != [pane.cell for pane in panes]
        if moved or (empty_words, pattern) != (self._empty_words, self._shows_pattern):
            self._empty_words, self._shows_pattern = empty_words, pattern
            self._mark(self.rect())
            return
        for old, new in zip(before, self.hung, strict=True):
            self._invalidate(old, new)

    def pane_at(self, point: Point) -> Pane | None:
        return next((each.pane for each in self.hung if each.pane.cell.holds(point)), None)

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

    def _paint(self, painter: QPainter, area: Rect) -> None:
        painter.setClipRect(*area)
        films = [(each, _film(each.pane.viewport, area) if each.pixels else None) for each in self.hung]
        bare = QRegion(*area)
        for _, film in films:
            bare -= QRegion(*film) if film else QRegion()
        for part in _rects(bare):
            painter.fillRect(part, Qt.GlobalColor.black)
        if not self.hung:
            painter.setPen(QColor(theme.DIM))
            painter.drawText(QRect(0, 0, *self.glass[:2]), Qt.AlignmentFlag.AlignCenter, self._empty_words)
        for hung, film in films:
            viewport = hung.pane.viewport
            if viewport and hung.pixels and (visible := area.overlap(viewport.mount.frame)):
                self._paint_film(painter, hung, viewport, visible, film)
                if self._desk and self._desk.reading and film and not self.window().isMinimized():
                    self._desk.reading.note_displayed(hung.pane, hung.pixels)
            if visible := area.overlap(hung.pane.cell):
                painter.setClipRect(*visible)
                self._paint_caption(painter, hung)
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
        weight = self._font().pixelSize() / 7
        painter.save()
        paint_overlays(painter, self._desk, viewport, hung.pixels, weight)
        if self._band and self._band[0].mount.frame == viewport.mount.frame:
            stroke(painter, corners(viewport, self._band[1]), weight, theme.TEXT)
        painter.restore()

    def _paint_lens(self, painter: QPainter, hung: Hung, lens: Rect, area: Rect) -> None:
        viewport = hung.pane.viewport
        assert viewport and hung.pixels and self._lens_at
        magnification = viewport.mount.native * max(1, math.ceil(2 * viewport.zoom - 0.5))
        enlarged = Viewport(viewport.mount, viewport.magnified(magnification, self._lens_at))
        painter.setClipRect(*area)
        painter.fillRect(*area, Qt.GlobalColor.black)
        self._paint_film(painter, hung, enlarged, area, _film(enlarged, area))
        painter.setPen(
            QColor(theme.WARNING if hung.pixels.finest else theme.DIM)
        )  # until it is full resolution
        painter.drawRect(lens.x, lens.y, lens.width - 1, lens.height - 1)

    def _lens(self) -> tuple[Hung, Rect] | None:
        for hung in self.hung:
            viewport, at = hung.pane.viewport, self._lens_at
            if at and viewport and hung.pixels and (frame := viewport.mount.frame).holds(at):
                side = round(min(_LENS_MM * viewport.mount.px_per_mm, 0.45 * min(self.glass[:2])))
                lens = Rect(round(at[0]) - side // 2, round(at[1]) - side // 2, side, side).overlap(frame)
                return (hung, lens) if lens else None
        return None

    def _paint_caption(self, painter: QPainter, hung: Hung) -> None:
        """On the side away from the chest wall, where lead markers go."""
        caption, cell, glass, plain = hung.caption, hung.pane.cell, self.glass, self._font()
        large = self._font(_NAME_SCALE)
        large.setWeight(QFont.Weight.DemiBold)
        slot, line = hung.pane.slot, QFontMetrics(plain).height()
        side = Qt.AlignmentFlag.AlignRight if slot.side is Laterality.LEFT else Qt.AlignmentFlag.AlignLeft
        room = QRect(*cell).adjusted(line // 2, line // 6, -line // 2, 0)

        def write(text: str, font: QFont, colour: str, down: int, indent: int = 0) -> int:
            metrics, box = QFontMetrics(font), room.adjusted(0, down, 0, 0)
            box.adjust(*((0, 0, -indent, 0) if slot.side is Laterality.LEFT else (indent, 0, 0, 0)))
            painter.setFont(font)
            painter.setPen(QColor(colour))
            painter.drawText(box, side, metrics.elidedText(text, Qt.TextElideMode.ElideRight, box.width()))
            return metrics.horizontalAdvance(text) + line // 2

        name_colour = theme.ACCENT if hung.is_selected else theme.TEXT if hung.pane.sheet else theme.DIM
        # A long name gives way to a caution, such as that the film is a prior.
        spare = room.width() - QFontMetrics(plain).horizontalAdvance(caption.caution) - line
        font = large if QFontMetrics(large).horizontalAdvance(caption.name) <= spare else plain
        name = QFontMetrics(font).elidedText(caption.name, Qt.TextElideMode.ElideRight, max(spare, 3 * line))
        lower = round((_NAME_SCALE - 1) * line * 0.8)
        indent = write(name, font, name_colour, 0 if font is large else lower)
        write(caption.caution, plain, theme.WARNING, lower, indent)
        write(caption.fidelity, plain, theme.DIM, round(_NAME_SCALE * line))
        foot = cell.height - glass.footing_px
        write(caption.marks, plain, theme.ACCENT, foot)
        write(caption.state, plain, theme.WARNING if "offline" in caption.state else theme.DIM, foot + line)
        painter.setPen(QColor(theme.DIM))
        painter.drawText(room, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, caption.absent)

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

    def _font(self, scale: float = 1) -> QFont:
        font = QFont(self.font())
        font.setPixelSize(round(self.fontInfo().pixelSize() * self.devicePixelRatioF() * scale))
        return font


def _hang(desk: Desk, pane: Pane) -> Hung:
    reading, sheet = desk.reading, pane.sheet
    assert reading
    if sheet is None:
        return Hung(pane, None, None, caption_for(desk, pane, None), False, None)
    pixels, focus = desk.pixel_cache.pixels(sheet), reading.focus
    marks = [cue.mark for cue in reading.cues_on(sheet)], focus and focus.key
    overlays = marks, reading.shows_outlines, reading.pins, reading.pin, asked_regions(desk, sheet)
    is_selected = sheet is reading.viewer.selected
    return Hung(
        pane, pixels, reading.viewer.look(sheet), caption_for(desk, pane, pixels), is_selected, overlays
    )


def _rects(region: QRegion) -> list[QRect]:
    return list(region)  # type: ignore[call-overload]  # PySide's stubs lack __iter__


def _film(viewport: Viewport | None, area: Rect) -> Rect | None:
    """The part of `area` that the image covers."""
    in_frame = viewport and area.overlap(viewport.mount.frame)
    return in_frame.overlap(viewport.rect_of(viewport.mount.sheet.whole)) if viewport and in_frame else None
