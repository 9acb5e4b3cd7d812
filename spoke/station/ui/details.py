"""The form for a patient's details and history."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QGridLayout, QWidget

from shared.cases.events import Presence
from shared.ui.theme import plain_label
from spoke.station.model.form import Form
from spoke.station.ui.prompts import text_field

# A field's caption, hint, row, column and span.
_FIELDS = {
    "patient_id": ("Patient id", "", 0, 0, 1),
    "name": ("Name", "Family, given", 0, 1, 2),
    "birth_date": ("Birth date", "yyyy-mm-dd", 0, 3, 1),
    "accession": ("Accession", "optional", 0, 4, 1),
    "exam_date": ("Exam date", "today", 0, 5, 1),
    "symptoms": ("Symptoms", "optional", 1, 0, 2),
    "lump_site": ("Lump site", "optional", 1, 2, 1),
    "surgery": ("Surgery", "optional", 1, 3, 1),
}
_IMPLANTS = {"Not asked": None, "No": False, "Yes": True}
PRESENCE = {"Waiting": Presence.WAITING, "Has left": Presence.GONE, "Not urgent": Presence.NOT_URGENT}


class DetailsForm(QWidget):
    edited = Signal()

    def __init__(self, *, with_presence: bool = True) -> None:
        super().__init__()
        self.fields = {name: text_field(hint) for name, (_, hint, *_) in _FIELDS.items()}
        self.implants, self.presence = QComboBox(), QComboBox()
        self._suggested = Form()
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(2)
        for name, (caption, _, row, column, span) in _FIELDS.items():
            self._add(caption, self.fields[name], row, column, span)
            self.fields[name].textEdited.connect(self.edited)
        for box, choices in ((self.implants, _IMPLANTS), (self.presence, PRESENCE)):
            box.addItems(list(choices))
            box.activated.connect(self.edited)
        self._add("Implants", self.implants, 1, 4, 1)
        if with_presence:
            self._add("Patient", self.presence, 1, 5, 1)
        for column in range(6):
            self._grid.setColumnStretch(column, 1)

    @property
    def form(self) -> Form:
        typed = Form(**{name: field.text() for name, field in self.fields.items()})  # type: ignore[arg-type]
        return replace(
            typed,
            implants=_IMPLANTS[self.implants.currentText()],
            presence=PRESENCE[self.presence.currentText()],
        )

    def show_form(self, form: Form) -> None:
        for name, field in self.fields.items():
            field.setText(getattr(form, name))
            field.setCursorPosition(0)
        self.implants.setCurrentIndex(list(_IMPLANTS.values()).index(form.implants))
        self.presence.setCurrentIndex(list(PRESENCE.values()).index(form.presence))
        self._suggested = Form()

    def suggest(self, tagged: Form) -> None:
        """From a film's tags. What she typed stays, and what an earlier film suggested leaves with it."""
        if tagged != self._suggested:
            for name, field in self.fields.items():
                if field.text() in ("", getattr(self._suggested, name)):
                    field.setText(getattr(tagged, name))
            self._suggested = tagged
            self.edited.emit()

    def _add(self, caption: str, widget: QWidget, row: int, column: int, span: int) -> None:
        label = plain_label(caption, "dim", wrap=False)
        label.setContentsMargins(0, 5 * row, 0, 0)
        widget.setAccessibleName(caption)
        widget.setMinimumSize(80, 32)
        self._grid.addWidget(label, 2 * row, column, 1, span)
        self._grid.addWidget(widget, 2 * row + 1, column, 1, span)
