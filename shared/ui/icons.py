"""Icons, from the Material Design set that QtAwesome carries."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QToolButton

# isort: split
import qtawesome  # after PySide6, since it works with whichever binding is loaded

from shared.ui import design


def icon(name: str, colour: str = design.TEXT, when_on: str = "") -> QIcon:
    """Return the icon of this name, such as `ruler`. `when_on` is its colour on a checked button."""
    return qtawesome.icon(
        f"mdi6.{name}", color=colour, color_on=when_on or colour, color_disabled=design.DISABLED
    )


def icon_button(name: str, words: str, pressed: Callable[[], object], key: str = "") -> QToolButton:
    """Return a button that shows only an icon. `words` are its tooltip and its accessible name."""
    made = QToolButton()
    made.setIcon(icon(name))
    made.setIconSize(QSize(design.ICON, design.ICON))
    made.setAccessibleName(words)
    made.setToolTip(f"{words} ({key})" if key else words)
    made.clicked.connect(lambda: pressed())
    return made
