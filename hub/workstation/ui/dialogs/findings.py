"""Correcting where a finding lies."""

from PySide6.QtWidgets import QComboBox, QSpinBox, QWidget

from hub.workstation.ui.dialogs.form import CaseDialog
from hub.workstation.ui.host import Host
from shared.cases.findings import Position, Sector
from shared.cases.lesions import Lesion, sector_at
from shared.errors import RefusedError

_UNKNOWN = "Not known"


class PositionDialog(CaseDialog):
    """A lesion's sector, clock position and distance from the nipple. Its side is its film's."""

    def __init__(self, parent: QWidget, host: Host, lesion: Lesion) -> None:
        super().__init__(
            parent, host, f"Finding {lesion.number}, {lesion.side.name.lower()} breast", "Confirm"
        )
        self._lesion, at = lesion, lesion.position
        self.clock, self.sector = QComboBox(), QComboBox()
        self.clock.addItems([_UNKNOWN, *(f"{hour} o'clock" for hour in range(1, 13))])
        self.sector.addItems([_UNKNOWN, *(sector.capitalize() for sector in Sector)])
        self.distance = QSpinBox(minimum=-1, maximum=500, suffix=" mm")
        self.distance.setSpecialValueText(_UNKNOWN)
        self.clock.setCurrentIndex(at.clock or 0)
        self._show_sector(at.sector)
        self.distance.setValue(-1 if at.nipple_mm is None else round(at.nipple_mm))
        for name, field in {
            "Clock": self.clock,
            "Sector": self.sector,
            "From the nipple": self.distance,
        }.items():
            self.add(name, field)
        self.clock.currentIndexChanged.connect(self._follow_clock)
        self.sector.activated.connect(self._follow_sector)

    def submit(self) -> None:
        now = self.reading.marking.lesion
        if now is None or (now.number, now.side) != (self._lesion.number, self._lesion.side):
            raise RefusedError("That finding is no longer the one in hand.")
        distance = self.distance.value()
        position = Position(
            sector=self._sector,
            clock=self.clock.currentIndex() or None,
            nipple_mm=distance if distance >= 0 else None,
        )
        self.reading.marking.confirm(position)

    @property
    def _sector(self) -> Sector | None:
        return [None, *Sector][self.sector.currentIndex()]

    def _show_sector(self, sector: Sector | None) -> None:
        self.sector.setCurrentIndex([None, *Sector].index(sector))

    def _follow_clock(self, hour: int) -> None:
        if hour:
            self._show_sector(sector_at(self._lesion.side, hour))

    def _follow_sector(self) -> None:
        """An hour that lies in another sector is dropped, so that the two never disagree."""
        if (hour := self.clock.currentIndex()) and sector_at(self._lesion.side, hour) is not self._sector:
            self.clock.setCurrentIndex(0)
