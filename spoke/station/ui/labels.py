"""Saying which view a film is."""

from PySide6.QtWidgets import QComboBox, QGridLayout, QWidget

from shared.errors import InputError
from shared.imaging.views import SIDES, Laterality, Modifier, View, ViewLabel
from shared.ui import design


class LabelMenus(QWidget):
    """Menus for a side, a view and up to two modifiers."""

    def __init__(self, label: ViewLabel | None = None) -> None:
        super().__init__()
        self.side, self.view, self.modifier, self.second = QComboBox(), QComboBox(), QComboBox(), QComboBox()
        self._choices: dict[QComboBox, list] = {
            self.side: [None, *Laterality],
            self.view: [None, *View],
            self.modifier: [None, *Modifier],
            self.second: [None, *Modifier],
        }
        self.side.addItems(["Side", *(side.name.capitalize() for side in Laterality)])
        self.view.addItems(["View", *View])
        for box, none in ((self.modifier, "No modifier"), (self.second, "No other modifier")):
            box.addItems([none, *(modifier.capitalize() for modifier in Modifier)])
        grid = QGridLayout(self)
        grid.setSpacing(design.GAP_SMALL)
        grid.setContentsMargins(0, 0, 0, 0)
        for position, (box, choices) in enumerate(self._choices.items()):
            box.setAccessibleName(box.itemText(0))
            grid.addWidget(box, *divmod(position, 2))
            values = [label.side, label.view, *label.modifiers, None, None] if label else [None] * 4
            box.setCurrentIndex(choices.index(values[position]))

    def label(self) -> ViewLabel:
        """Return what is chosen, or raise InputError saying what is missing."""
        side, view, *modifiers = (choices[box.currentIndex()] for box, choices in self._choices.items())
        if not (side and view):
            raise InputError("Choose both the side and the view.")
        if side not in SIDES and Modifier.CLEAVAGE not in modifiers:
            raise InputError("Only a cleavage view shows both breasts.")
        return ViewLabel(side=side, view=view, modifiers=tuple(dict.fromkeys(filter(None, modifiers))))
