"""How far an exam has come: its steps, and its way over the line."""

from PySide6.QtWidgets import QProgressBar, QWidget

from shared.cases import formatting
from shared.ui import design
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import plain_label, set_role
from spoke.station.model.rows import Row
from spoke.station.model.steps import ExamStep
from spoke.station.ui.widgets import ElidedLabel, IconLabel, named


class StepsBar(QWidget):
    """The five steps, each ticked when it is behind. The first that is not stands out."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Steps")
        self.done: set[ExamStep] | None = None
        self._parts = {step: (IconLabel(), plain_label(step, wrap=False)) for step in ExamStep}
        pairs = (hbox(*pair, spacing=design.GAP_SMALL) for pair in self._parts.values())
        self.setLayout(hbox(*pairs, spacing=12))

    def show_steps(self, done: set[ExamStep]) -> None:
        if done == self.done:
            return
        self.done, now = done, next((step for step in ExamStep if step not in done), None)
        for number, (step, (icon, words)) in enumerate(self._parts.items(), 1):
            if step in done:
                icon.show_icon("check-circle", design.CLEAR)
            elif step is now:
                icon.show_icon(f"numeric-{number}-circle", design.ACCENT)
            else:
                icon.show_icon(f"numeric-{number}-circle-outline", design.DIM)
            set_role(words, "accent" if step is now else "dim")
        self.setAccessibleDescription(f"Now: {now}" if now else "All done")


class TransferBar(QWidget):
    """What of a case has not reached the hub, and how long it will take."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.bar = ElidedLabel(), named(QProgressBar(textVisible=False), "Sending")
        self.setLayout(vbox(Grow(), self.words, self.bar, Grow(), spacing=design.GAP_SMALL))

    def show_row(self, row: Row | None, unchecked: int) -> None:
        """`unchecked` counts the films on screen that have not been sent."""
        role, is_idle = "", row is None or (row.is_all_sent and bool(unchecked or not row.case.images))
        self.bar.setVisible(not is_idle)
        if row is None or is_idle:
            self.words.setText(
                f"{formatting.count(unchecked, 'film')} to check and send" if unchecked else ""
            )
        else:
            self.words.setText(row.format_transfer)
            self.bar.setValue(round(100 * row.share_sent))
            if row.is_all_sent or row.is_held_up:
                role = "clear" if row.is_all_sent else "warning"
        set_role(self.bar, role)
        set_role(self.words, role)
