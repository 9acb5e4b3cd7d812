"""The form for a patient's details and history."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QGridLayout, QWidget

from shared.cases.conversation import format_history
from shared.cases.events import Presence
from shared.cases.patients import ExamPurpose, Lump
from shared.ui import design
from shared.ui.breast_diagram import BreastDiagram, Spot
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, plain_label
from spoke.station.model.form import Form
from spoke.station.ui.prompts import Prompt, captioned, text_field
from spoke.station.ui.widgets import ChoiceButtons, ElidedLabel

# A field's caption, hint, row, column and span.
_FIELDS = {
    "patient_id": ("Patient id", "", 0, 0, 1),
    "name": ("Name", "Family, given", 0, 1, 2),
    "birth_date": ("Birth date", "yyyy-mm-dd", 0, 3, 1),
    "phone": ("Phone", "to call her back", 0, 4, 1),
    "accession": ("Accession", "optional", 0, 5, 1),
    "exam_date": ("Exam date", "today", 0, 6, 1),
    "symptoms": ("Symptoms", "leave empty if none", 1, 0, 3),
}
_COLUMNS = 7
_PRESENCE = {"Waiting": Presence.WAITING, "Has left": Presence.GONE, "Not urgent": Presence.NOT_URGENT}
_YES_OR_NO = {"Yes": True, "No": False}
_QUESTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "purpose": ("The exam is", {purpose.capitalize(): purpose for purpose in ExamPurpose}),
    "earlier_cancer": ("Earlier breast cancer", _YES_OR_NO),
    "family_history": ("Breast cancer in the family", _YES_OR_NO),
    "hormones": ("Takes hormones", _YES_OR_NO),
    "implants": ("Implants", _YES_OR_NO),
}


class HistoryForm(QWidget):
    """The questions of a history, and a diagram to place a lump on. What is not asked stays unanswered."""

    def __init__(self, form: Form) -> None:
        super().__init__()
        self._lumps = form.lumps
        self.answers = {name: ChoiceButtons(choices, words) for name, (words, choices) in _QUESTIONS.items()}
        self.surgery, self.lump_site = text_field("what, which side, and when"), text_field("optional", 200)
        self.diagram, self.lump_words = BreastDiagram(editable=True), plain_label()
        grid = QGridLayout()
        grid.setSpacing(design.GAP)
        for row, (name, buttons) in enumerate(self.answers.items()):
            buttons.show_value(getattr(form, name))
            grid.addWidget(plain_label(_QUESTIONS[name][0], wrap=False), row, 0)
            grid.addWidget(buttons, row, 1)
        self.surgery.setText(form.surgery)
        self.lump_site.setText(form.lump_site)
        self.diagram.setMinimumSize(340, 180)
        self.diagram.picked.connect(self._place)
        under = hbox(Grow(self.lump_words), button("No lump", lambda: self._place(None)))
        lump = vbox(Grow(self.diagram), under, captioned("More about the lump", self.lump_site))
        asked = vbox(grid, Grow(), captioned("Breast surgery", self.surgery))
        self.setLayout(hbox(asked, Grow(lump), spacing=design.GAP_SECTION))
        self._show_lumps()

    def filled(self, form: Form) -> Form:
        """Return `form` with this history in it."""
        answers = {name: buttons.value for name, buttons in self.answers.items()}
        return replace(
            form, surgery=self.surgery.text(), lump_site=self.lump_site.text(), lumps=self._lumps, **answers
        )

    def _place(self, spot: Spot | None) -> None:
        """A click moves that breast's lump, and leaves the other's."""
        if spot is None:
            self._lumps = ()
        else:
            lump = Lump(side=spot.side, clock=spot.clock and round(spot.clock), reach=spot.reach)
            self._lumps = lump, *(each for each in self._lumps if each.side is not spot.side)
        self._show_lumps()

    def _show_lumps(self) -> None:
        self.diagram.show_spots([Spot(lump.side, lump.clock, lump.reach) for lump in self._lumps])
        placed = ", ".join(map(str, self._lumps))
        self.lump_words.setText(
            f"Lump: {placed}" if placed else "Click where a lump is felt, as you face her."
        )


class DetailsForm(QWidget):
    """Who the patient is, in two rows. The rest of the history is one button away."""

    edited = Signal()

    def __init__(self, *, with_presence: bool = True) -> None:
        super().__init__()
        self.fields = {name: text_field(hint) for name, (_, hint, *_) in _FIELDS.items()}
        self.presence, self.history = QComboBox(), ElidedLabel("dim")
        self.history_button = button("History and lump…", self._ask_history)
        self._rest = self._suggested = Form()
        grid = QGridLayout(self)
        grid.setVerticalSpacing(design.GAP_SMALL)
        grid.setContentsMargins(0, 0, 0, 0)
        for name, (caption, _, row, column, span) in _FIELDS.items():
            grid.addLayout(captioned(caption, self.fields[name]), row, column, 1, span)
            self.fields[name].textEdited.connect(self._edit)
        self.history.setMinimumHeight(design.TARGET)
        history = vbox(Grow(), hbox(self.history_button, Grow(self.history), spacing=design.GAP))
        grid.addLayout(history, 1, 3, 1, 3 if with_presence else 4)
        self.presence.addItems(list(_PRESENCE))
        self.presence.activated.connect(self.edited)
        if with_presence:
            grid.addLayout(captioned("The patient is", self.presence), 1, 6)
            for field, following in pairwise(self.fields.values()):
                field.returnPressed.connect(following.setFocus)  # a barcode reader ends with Enter
        for column in range(_COLUMNS):
            grid.setColumnStretch(column, 1)

    @property
    def form(self) -> Form:
        typed: dict[str, Any] = {name: field.text() for name, field in self.fields.items()}
        return replace(self._rest, presence=_PRESENCE[self.presence.currentText()], **typed)

    def show_form(self, form: Form) -> None:
        for name, field in self.fields.items():
            field.setText(getattr(form, name))
            field.setCursorPosition(0)
        self.presence.setCurrentIndex(list(_PRESENCE.values()).index(form.presence))
        self._suggested = Form()
        self._keep(form)

    def suggest(self, tagged: Form) -> None:
        """Fill from a film's tags. What was typed stays, and what an earlier film suggested leaves with it."""
        if tagged != self._suggested:
            for name, field in self.fields.items():
                if field.text() in ("", getattr(self._suggested, name)):
                    field.setText(getattr(tagged, name))
            self._suggested = tagged
            self.edited.emit()

    def _edit(self) -> None:
        if (form := self.form.less_lapsed_booking()) != self.form:
            self._rest = form
            for name in ("accession", "phone"):
                self.fields[name].setText(getattr(form, name))
        self.edited.emit()

    def _keep(self, form: Form) -> None:
        self.history.setText(format_history(replace(form, symptoms="").history()))
        self._rest = form

    def _ask_history(self) -> None:
        history = HistoryForm(self.form)

        def keep() -> None:
            self._keep(history.filled(self.form))
            self.edited.emit()

        Prompt(self, "History", {"Done": keep}, [history], detail=self.form.name)
