"""The bottom of the window: the line, the radiologists, and anything that is wrong with the station."""

from PySide6.QtWidgets import QWidget

from shared.ui import design
from shared.ui.layouts import Grow, hbox
from shared.ui.theme import plain_label, say, set_role
from spoke.station.model import worklist
from spoke.station.model.worklist import Overview
from spoke.station.ui.widgets import IconLabel


class StatusLine(QWidget):
    """It names no patient, so it shows while the station is locked too."""

    def __init__(self) -> None:
        super().__init__()
        self.icon, self.line, self.readers = IconLabel(), plain_label(wrap=False), plain_label(wrap=False)
        self.alarm, self.disk = plain_label(role="warning"), plain_label(role="dim", wrap=False)
        link = hbox(self.icon, self.line, spacing=design.GAP_SMALL)
        self.setLayout(hbox(link, self.readers, Grow(self.alarm), self.disk, spacing=design.GAP_LARGE))

    def show_overview(self, overview: Overview, *, is_enrolled: bool) -> None:
        line, owed = overview.line, overview.backlog
        say(self.line, worklist.format_link(line) if is_enrolled else "")
        set_role(self.line, "warning" if line.problem else "dim")
        self.icon.setVisible(is_enrolled)
        colour = design.WARNING if line.problem else design.DIM
        self.icon.show_icon("cloud-check-outline" if line.connected else "cloud-off-outline", colour)
        say(self.readers, worklist.format_readers(line))
        set_role(self.readers, "dim" if line.hub.readers else "warning")
        alarms = [
            f"{line.problem} Cases stay queued." if line.problem else "",
            overview.format_phone,
            overview.format_elsewhere,
            worklist.LOW_DISK_TEXT if owed.is_disk_low else "",
            *overview.source_problems,
        ]
        self.alarm.setText(" ".join(filter(None, alarms)))
        self.disk.setText(f"Disk: {worklist.format_disk(owed)}")
        self.disk.setVisible(owed.is_disk_low or not self.alarm.text())
