"""The strip of thumbnails: every view, prior and page, with its stage and whether it has been seen."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QMimeData, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QImage, QKeyEvent, QPainter, QPen
from PySide6.QtWidgets import (
    QFrame,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from hub.workstation.desk import Desk
from hub.workstation.display.pixels import Pixels, render
from hub.workstation.display.presentation import PresentationState
from hub.workstation.display.sheets import Sheet, SheetKey
from hub.workstation.display.viewport import Framing, Mount, Rect, Viewport
from hub.workstation.navigator import StripEntry, entries_of
from hub.workstation.ui.host import Host
from hub.workstation.ui.keys import KeyKeeper
from hub.workstation.ui.labels import plain_tip
from shared.imaging.geometry import Orientation
from shared.ui import design
from shared.ui.icons import icon
from shared.ui.images import to_qimage
from shared.ui.layouts import vbox

_MIME = "application/x-telemammo-sheet"
_WIDTH_LINES, _PICTURE_LINES = 6.6, 4.6


def dragged_key(data: QMimeData) -> SheetKey:
    """Return the key of the sheet that is being dragged. For anything else it matches no sheet."""
    case_id, _, picture_id = bytes(data.data(_MIME).data()).decode(errors="replace").partition("/")
    return case_id, picture_id


class ThumbnailStrip(KeyKeeper):
    """The open case's thumbnails. A click or Enter hangs one in the selected place, and a drag in any."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self.list = _List()
        self.list.itemClicked.connect(self._hang)
        self.setLayout(vbox(self.list))

    @property
    def entries(self) -> list[StripEntry]:
        return self.list.entries

    def fit(self, line_px: int) -> None:
        self.setFixedWidth(round(_WIDTH_LINES * line_px))

    def show_desk(self, desk: Desk | None) -> None:
        entries = entries_of(desk.reading) if desk and desk.reading else []
        self.list.show_entries(
            entries, [desk.pixel_cache.pixels(each.sheet) for each in entries] if desk else []
        )

    def _hang(self, item: QListWidgetItem) -> None:
        if (desk := self._host.desk) and desk.reading:
            self._host.do(partial(desk.reading.viewer.put, self.entries[self.list.row(item)].sheet))


class _List(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setUniformItemSizes(True)
        self.setDragEnabled(True)
        self.entries: list[StripEntry] = []
        self._pixels: Sequence[Pixels | None] = []
        self._shown: object = None
        self._pictures: dict[int, tuple[object, QImage]] = {}
        self.setAccessibleName("Thumbnails")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setItemDelegate(_Tiles(self))

    def show_entries(self, entries: list[StripEntry], pixels: Sequence[Pixels | None]) -> None:
        self.entries, self._pixels = entries, pixels
        shown = [(each.sheet.key, each.sheet.hanging, each.words, each.is_hung) for each in entries]
        plans = [each and each.plan for each in pixels]
        if (shown, plans) == self._shown:
            return
        self._shown = shown, plans
        if self.count() != len(entries):
            self.clear()
            self.addItems([""] * len(entries))
            self._pictures.clear()
        for row, entry in enumerate(entries):
            self.item(row).setText(entry.words)
            self.item(row).setToolTip(plain_tip(entry.words))
        self.viewport().update()

    def picture(self, row: int, size: QSize) -> QImage | None:
        sheet, pixels = self.entries[row].sheet, self._pixels[row]
        if pixels is None:
            return None
        made_of = sheet.key, sheet.hanging, sheet.side, pixels.plan, size
        if self._pictures.get(row, (None,))[0] != made_of:
            self._pictures[row] = made_of, _thumbnail(sheet, pixels, size)
        return self._pictures[row][1]

    def mimeData(self, items: Sequence[QListWidgetItem]) -> QMimeData:
        data = QMimeData()
        data.setData(_MIME, "/".join(self.entries[self.row(items[0])].sheet.key).encode())
        return data

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space) and self.currentItem():
            self.itemClicked.emit(self.currentItem())
        else:
            super().keyPressEvent(event)


class _Tiles(QStyledItemDelegate):
    def __init__(self, strip: _List) -> None:
        super().__init__(strip)
        self._strip = strip
        self._seen, self._unseen = icon("check", design.CLEAR), icon("eye-off-outline", design.WARNING)

    def sizeHint(self, option: QStyleOptionViewItem, _: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(1, round((_PICTURE_LINES + 2.7) * option.fontMetrics.height()))

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        entry, line = self._strip.entries[index.row()], option.fontMetrics.height()
        tile = option.rect.adjusted(3, 3, -3, -2)
        painter.save()
        painter.fillRect(tile, QColor(design.ACCENT_DARK if entry.is_hung else design.RAISED))
        film = QRect(tile.x(), tile.y(), tile.width(), round(_PICTURE_LINES * line))
        painter.fillRect(film, Qt.GlobalColor.black)
        ratio = self._strip.devicePixelRatioF()
        if picture := self._strip.picture(index.row(), film.size() * ratio):
            painter.drawImage(film, picture)
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QPen(QColor(design.TEXT), 2, Qt.PenStyle.DashLine))
            painter.drawRect(tile)
        elif entry.is_hung:
            painter.setPen(QPen(QColor(design.ACCENT), 1))
            painter.drawRect(tile)
        words = QRect(tile.x() + 3, film.bottom() + 3, tile.width() - 6, line)
        (self._seen if entry.is_seen else self._unseen).paint(
            painter, words.adjusted(words.width() - line, 0, 0, 0)
        )
        _write(painter, option.fontMetrics, entry.sheet.name, words.adjusted(0, 0, -line, 0), design.TEXT)
        _write(painter, option.fontMetrics, entry.stage, words.translated(0, line), design.DIM)
        if entry.group:
            plate = QRect(film.x() + 1, film.bottom() - line, film.width() - 1, line + 1)
            painter.fillRect(plate, QColor(0, 0, 0, 200))
            _write(painter, option.fontMetrics, entry.group, plate.adjusted(2, 0, 0, 0), design.WARNING)
        painter.restore()


def _write(painter: QPainter, metrics: QFontMetrics, text: str, box: QRect, colour: str) -> None:
    painter.setPen(QColor(colour))
    painter.drawText(box, 0, metrics.elidedText(text, Qt.TextElideMode.ElideRight, box.width()))


def _thumbnail(sheet: Sheet, pixels: Pixels, size: QSize) -> QImage:
    frame = Rect(0, 0, size.width(), size.height())
    mount = Mount(sheet, Orientation(), sheet.tissue, frame, 1)
    viewport = Viewport(mount, Framing(mount.fitted))
    picture = QImage(size, QImage.Format.Format_RGB32)
    picture.fill(Qt.GlobalColor.black)
    if film := frame.overlap(viewport.rect_of(sheet.tissue)):
        table = PresentationState(sheet.greyscale, sheet.auto_window).table
        with QPainter(picture) as painter:
            painter.drawImage(film.x, film.y, to_qimage(render(pixels, viewport.matrix, film, table, True)))
    return picture
