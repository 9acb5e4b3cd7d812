"""Laying a caption out above and below its image, on the side away from the chest wall, where lead markers go."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter

from hub.workstation.captions import Caption
from hub.workstation.display.viewer import Pane
from shared.imaging.views import Laterality
from shared.ui import design

_NAME_SCALE = 1.4
_LEAST_STATE_LINES = 5  # in less room, "zoom 15%" would be cut to another number


def margins_px(font: QFont) -> tuple[int, int]:
    """Return the room that a caption needs above an image, and below it."""
    line = QFontMetrics(font).height()
    return round((_NAME_SCALE + 1.3) * line), round(2.2 * line)


def paint_caption(painter: QPainter, pane: Pane, caption: Caption, is_selected: bool, plain: QFont) -> None:
    """Paint a caption in its pane's margins. The selected view's name is underlined."""
    metrics, large = QFontMetrics(plain), QFont(plain)
    large.setPixelSize(round(plain.pixelSize() * _NAME_SCALE))
    large.setWeight(QFont.Weight.DemiBold)
    line, is_left = metrics.height(), pane.slot.side is Laterality.LEFT
    side = Qt.AlignmentFlag.AlignRight if is_left else Qt.AlignmentFlag.AlignLeft
    room = QRect(*pane.cell).adjusted(line // 2, line // 6, -line // 2, 0)

    def write(text: str, font: QFont, colour: str, down: int, indent: int = 0) -> int:
        own, box = QFontMetrics(font), room.adjusted(0, down, 0, 0)
        box.adjust(*((0, 0, -indent, 0) if is_left else (indent, 0, 0, 0)))
        painter.setFont(font)
        painter.setPen(QColor(colour))
        painter.drawText(box, side, own.elidedText(text, Qt.TextElideMode.ElideRight, box.width()))
        return own.horizontalAdvance(text) + line if text else 0

    # A long name gives way to a caution, such as that the film is a prior.
    spare = room.width() - metrics.horizontalAdvance(caption.caution) - line
    is_large = QFontMetrics(large).horizontalAdvance(caption.name) <= spare
    font = QFont(large if is_large else plain)
    font.setUnderline(is_selected)
    name = QFontMetrics(font).elidedText(caption.name, Qt.TextElideMode.ElideRight, max(spare, 3 * line))
    lower = QFontMetrics(large).ascent() - metrics.ascent()
    colour = design.ACCENT if is_selected else design.TEXT if pane.sheet else design.DIM
    indent = write(name, font, colour, 0 if is_large else lower)
    write(caption.caution, plain, design.WARNING, lower, indent)
    second = round(_NAME_SCALE * line)
    indent = write(caption.fidelity, plain, design.TEXT, second)
    if room.width() - indent >= _LEAST_STATE_LINES * line:
        write(caption.state, plain, design.WARNING if caption.is_held_up else design.DIM, second, indent)

    # Warnings take the second line too, if they need it. Marks are told beside themselves as well.
    foot = pane.cell.height - margins_px(plain)[1]
    first, rest = _broken(caption.warnings, metrics, room.width())
    write(first, plain, design.WARNING, foot)
    write(rest or caption.marks, plain, design.WARNING if rest else design.DIM, foot + (line if first else 0))
    painter.setPen(QColor(design.DIM))
    painter.drawText(room, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, caption.absent)


def _broken(text: str, metrics: QFontMetrics, width: int) -> tuple[str, str]:
    """As many words as fit one line, and the rest."""
    words = text.split()
    fitting = len(words)
    while fitting > 1 and metrics.horizontalAdvance(" ".join(words[:fitting])) > width:
        fitting -= 1
    return " ".join(words[:fitting]), " ".join(words[fitting:])
