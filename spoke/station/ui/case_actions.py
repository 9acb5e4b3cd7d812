"""What can be done to a whole exam: adding to it, correcting it, and following it up."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox

from shared.cases import formatting
from shared.cases.admission import AdmissionError
from shared.cases.case import Case
from shared.cases.events import Details, Outcome, Presence
from shared.cases.follow_up import FollowUpItem
from shared.cases.follow_up_rules import outcomes_for
from shared.cases.follow_up_words import OUTCOMES, format_item
from shared.cases.patients import History
from shared.errors import InputError, TelemammoError
from shared.ui.layouts import Grow, hbox, panel
from shared.ui.theme import literal
from spoke.station.model import papers
from spoke.station.model.answer import format_phone
from spoke.station.model.corrections import earlier_pictures, reports
from spoke.station.model.form import Form, parse_ending
from spoke.station.ui.actions import BoundActions, save_paper
from spoke.station.ui.details import DetailsForm
from spoke.station.ui.labels import LabelMenus
from spoke.station.ui.prompts import Prompt, ReasonField, captioned, choose_files, text_field
from spoke.station.ui.send_actions import MISSING_REASONS
from spoke.station.ui.widgets import ChoiceButtons

_ATTEMPTS = "No answer", "Left a message", "Wrong number", "Spoke to her: she will come"
_FORM_WIDTH = 980


class CaseActions(BoundActions):
    """The actions on the exam that is on screen."""

    def additions(self) -> dict[str, Callable[[], object]]:
        draft, acquisition = self._draft, self._acquisition
        items: dict[str, Callable[[], object]] = {
            "A slot for another view…": self._plan_view,
            "Films from a folder or disc…": lambda: acquisition.choose(draft, folder=True),
            "Films of an earlier exam…": lambda: acquisition.ask_for_priors(self._snapshot),
        }
        items["A report: PDF or picture…"] = lambda: choose_files(
            self._parent, "Choose a report", lambda paths: acquisition.add_reports(draft, paths)
        )
        if self._snapshot.settings.page_scanner:
            items["A report: scan it"] = lambda: acquisition.scan_report(draft)
        return items

    def menu(self, swap_sides: Callable[[], object]) -> dict[str, Callable[[], object]]:
        case = self._case
        items: dict[str, Callable[[], object]] = {"Swap left and right": swap_sides}
        if case is None:
            return items | {"Start over": self._start_over}
        if case.missing_views:
            items["Say why a view is missing…"] = lambda: self._explain_missing(case)
        if case.follow_ups.root:
            items["Referral slip…"] = self.print_slip
        for title, ids in reports(case).items():
            items[f"Withdraw “{title}”…"] = partial(self._withdraw, f"Withdraw “{title}”?", ids)
        return items | {"Withdraw the case…": lambda: self._withdraw("Withdraw the whole case?", [None])}

    def toggle_presence(self) -> None:
        if case := self._case:
            presence = Presence.GONE if case.presence is Presence.WAITING else Presence.WAITING
            self._submit(lambda: self._exams.set_presence(case.id, presence, self._actor))

    def retry(self) -> None:
        self._submit(lambda: self._session.clinic.retry(self._case_id))

    def move_here(self) -> None:
        """Only a person can know that a case which was made for another site is this one's."""
        enrolment, row = self._session.clinic.enrolment(), self._snapshot.row
        if not (enrolment and row):
            return

        def move() -> None:
            self._session.open(self._session.clinic.move_here(self._case_id, self._actor).id)

        detail = (
            f"{self._snapshot.whose}\nThe case was made for {row.progress.other_site}. If she is a patient of "
            f"{enrolment.name}, it goes there as a new case, and is read afresh."
        )
        Prompt(
            self._parent,
            f"Send this case to {enrolment.name}?",
            {"Send it there": partial(self._submit, move)},
            detail=detail,
        )

    def log_attempt(self) -> None:
        note = ReasonField("What came of it? This ends nothing.", _ATTEMPTS)

        def log() -> None:
            said = note.text()
            prompt.wait_for(
                self._dispatcher, lambda: self._exams.record_call_back(self._case_id, said, self._actor)
            )

        detail = f"{self._snapshot.whose}\n{format_phone(self._case) if self._case else ''}".strip()
        prompt = Prompt(self._parent, "Log an attempt to reach her", {"Log it": log}, [note], detail=detail)

    def end_item(self, item: FollowUpItem) -> None:
        outcome = ChoiceButtons({OUTCOMES[each]: each for each in outcomes_for(item)}, "Outcome")
        where, when, note = (
            text_field("hospital or clinic", 200),
            text_field("yyyy-mm-dd"),
            text_field("optional"),
        )
        referral = panel(
            hbox(Grow(captioned("Referred to", where), 2), Grow(captioned("Appointment on", when)))
        )
        referral.setEnabled(False)
        outcome.changed.connect(lambda: referral.setEnabled(outcome.value is Outcome.REFERRED))

        def record() -> None:
            if outcome.value is None:
                raise InputError("Choose the outcome.")
            ending = parse_ending(item, outcome.value, note.text(), where.text(), when.text())
            prompt.wait_for(
                self._dispatcher, lambda: self._exams.end_follow_up(self._case_id, ending, self._actor)
            )

        detail = f"{self._snapshot.whose}\nThe radiologists see the outcome, under your name."
        fields = [outcome, referral, panel(captioned("Note", note))]
        prompt = Prompt(
            self._parent, f"{format_item(item)}: how did it end?", {"Record": record}, fields, detail=detail
        )

    def reopen_item(self, item: FollowUpItem) -> None:
        reopen = partial(
            self._submit, lambda: self._exams.reopen_follow_up(self._case_id, item.id, self._actor)
        )
        Prompt(
            self._parent,
            f"{format_item(item)}: put it back on the list?",
            {"Open it again": reopen},
            detail=self._snapshot.whose,
        )

    def print_slip(self) -> None:
        make = partial(papers.referral_slip, self._session.clinic, self._case_id)
        save_paper(self._parent, self._dispatcher, make, f"referral-{self._case_id[:6]}.pdf")

    def _start_over(self) -> None:
        def start_over(discard_films: bool) -> None:
            self._submit(lambda: self._session.start_over(discard_films=discard_films))

        if not (films := len(self._snapshot.held_slots)):
            return start_over(False)
        choices = {
            "Discard the films": partial(start_over, True),
            "Keep them in the tray": partial(start_over, False),
        }
        detail = f"The form is emptied. It has {formatting.count(films, 'film')}, and none has been sent."
        Prompt(self._parent, "Start over?", choices, detail=detail)
        return None

    def _plan_view(self) -> None:
        menus = LabelMenus()

        def plan() -> None:
            label = menus.label()
            self._submit(lambda: self._draft.plan(label))

        Prompt(
            self._parent,
            "Which view?",
            {"Add the slot": plan},
            [menus],
            detail="The feeder fills it after the standard views.",
        )

    def _explain_missing(self, case: Case) -> None:
        reason = ReasonField("Why not? The radiologist sees this.", MISSING_REASONS)

        def record() -> None:
            why = reason.text()
            self._submit(lambda: self._exams.omit_views(case.id, case.missing_views, why, self._actor))

        views = ", ".join(map(str, case.missing_views))
        Prompt(self._parent, f"There is no film for {views}.", {"Record": record}, [reason])

    def correct(self) -> None:
        if (case := self._case) is None:
            return
        form = DetailsForm(with_presence=False)
        form.show_form(Form.of(case.details))
        form.setMinimumWidth(_FORM_WIDTH)

        def save() -> None:
            details = form.form.correction_of(case.details)
            if details.patient == case.details.patient:
                self._save(prompt, details, same_patient=True)
            else:
                prompt.stay_open()
                self._ask_whose(prompt, case, details)

        detail = "The radiologist is told, and the log keeps both versions."
        if case.verdict:
            detail += " The answer stands, unless the history changes or the films are another woman's."
        prompt = Prompt(self._parent, "Correct the details", {"Save": save}, [form], detail=detail)

    def _ask_whose(self, form: Prompt, case: Case, details: Details) -> None:
        """A typo and another woman's films look alike, and only a person can tell them apart."""
        groups = earlier_pictures(case)
        kept = {words: QCheckBox(literal(f"Keep: {words.lower()[0]}{words[1:]}")) for words in groups}
        history = QCheckBox("Keep: the history and symptoms")
        boxes = [*kept.values(), *([history] if details.history == case.details.history != History() else [])]

        def another() -> None:
            keep = [each for words, box in kept.items() if box.isChecked() for each in groups[words]]
            self._save(form, details, same_patient=False, keep=keep, keep_history=history.isChecked())

        detail = f"It was: {case.details.patient}\nIt is now: {details.patient}"
        if boxes:
            detail += "\n\nIf it is another woman, these leave the case unless you tick them as hers."
        choices: dict[str, Callable[[], object]] = {
            "A typo: same woman": partial(self._save, form, details, same_patient=True),
            "Another woman": another,
        }
        Prompt(
            form,
            "Is this a typo, or are the films another woman's?",
            choices,
            boxes,
            detail=detail,
            cancel="Go back",
        )

    def _save(self, form: Prompt, details: Details, **options: Any) -> None:
        def refused(error: TelemammoError) -> bool:
            if not (isinstance(error, AdmissionError) and error.can_confirm):
                return False
            confirmed = {*options.get("confirmed", ()), error.doubt}
            again = partial(self._save, form, details, **options | {"confirmed": confirmed})
            Prompt(
                form,
                "Is this the right patient?",
                {"Yes, it is right": again},
                detail=str(error),
                cancel="Go back",
            )
            return True

        form.wait_for(
            self._dispatcher,
            lambda: self._exams.correct(self._case_id, details, self._actor, **options),
            refused,
        )
