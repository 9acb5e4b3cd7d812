"""The technologist's menus: what was noticed, and what is proposed."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QGridLayout, QWidget

from shared.cases.events import Comparison, Observation, Procedures
from shared.imaging.marks import MarkKind
from shared.imaging.views import Laterality, View

# The Pittsburgh system's five menus, with their choices.
_MENUS: dict[str, Mapping[str, Any]] = {
    "Breast": {"Right": Laterality.RIGHT, "Left": Laterality.LEFT},
    "View": {"CC": (View.CC,), "MLO": (View.MLO,), "CC and MLO": (View.CC, View.MLO)},
    "Finding": {kind.capitalize(): kind for kind in MarkKind},
    "Comparison": {each.capitalize(): each for each in Comparison},
    "Propose": {
        "Propose more views": Procedures(more_views=True),
        "Propose ultrasound": Procedures(ultrasound=True),
        "Propose more views and ultrasound": Procedures(more_views=True, ultrasound=True),
    },
}
NOTHING_CHOSEN = (0,) * len(_MENUS)


class Menus(QWidget):
    """The drop-down lists from which a technologist words a message."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        self.boxes = {name: QComboBox() for name in _MENUS}
        for position, (name, box) in enumerate(self.boxes.items()):
            box.setAccessibleName(name)
            box.setMinimumSize(60, 32)
            box.addItems([f"{name}…", *_MENUS[name]])
            box.currentIndexChanged.connect(self.changed)
            grid.addWidget(box, position // 2, position % 2, 1, 2 if name == "Propose" else 1)

    @property
    def choices(self) -> tuple[int, ...]:
        return tuple(box.currentIndex() for box in self.boxes.values())

    def choose(self, choices: tuple[int, ...]) -> None:
        for box, choice in zip(self.boxes.values(), choices, strict=True):
            box.setCurrentIndex(choice)

    def stated(self) -> tuple[Observation | None, Procedures | None]:
        side, views, finding, comparison, proposal = (
            _MENUS[name].get(box.currentText()) for name, box in self.boxes.items()
        )
        observation = Observation(side=side, views=views or (), finding=finding, comparison=comparison)
        return None if observation == Observation() else observation, proposal
