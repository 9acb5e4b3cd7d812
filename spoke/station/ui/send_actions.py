"""Sending films, and the questions that stand in the way."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from shared.cases.admission import AdmissionError, Doubt
from shared.errors import TelemammoError
from spoke.station.model.draft import MissingViewsError, UnansweredError
from spoke.station.model.slots import Slot, repeated
from spoke.station.ui.actions import BoundActions
from spoke.station.ui.prompts import Prompt, ReasonField
from spoke.station.ui.settings import PixelSizeQuestion

REPEAT_REASONS = "Blurred", "Positioning", "Exposure", "Artefact", "The breast needs two films"
MISSING_REASONS = (
    "Mastectomy",
    "Only one side was ordered",
    "The patient could not go on",
    "The film is spoilt",
)
# For each doubt that a person can settle, the question and the answer that sends.
_QUESTIONS = {
    Doubt.KNOWN_PATIENT: ("Is this the right patient?", "Yes, it is right"),
    Doubt.LIKE_ID: ("Is this the right patient?", "Yes, it is right"),
    Doubt.CORRECTED: ("Is this the right patient?", "Yes, it is right"),
    Doubt.NO_DATE: ("Is this film of this visit?", "Yes, of this visit"),
    Doubt.OTHER_VISIT: ("Is this film of this visit?", "Yes, of this visit"),
    Doubt.WITHDRAWN: ("Send a film that was withdrawn?", "Send it again"),
}
_ANY_OTHER = "Is the exam as you meant it?", "Send anyway"


class SendActions(BoundActions):
    """Sends the slots that the technologist saw, asking about each doubt in turn."""

    def send(self, slots: Sequence[Slot], look_at: Callable[[Slot], object], **options: Any) -> None:
        """`look_at` shows a film large. `options` are those of `Draft.send`."""

        def again(**more: Any) -> None:
            self.send(slots, look_at, **options | more)

        def failed(error: TelemammoError) -> None:
            if not self._dispatcher.technologist:
                return
            if isinstance(error, UnansweredError):
                look_at(error.slot)
            elif isinstance(error, MissingViewsError):
                self._ask_about_missing(error, again)
            elif isinstance(error, AdmissionError) and error.doubt is Doubt.REPEATED_VIEW:
                self.ask_about_repeats(slots, again, str(error))
            else:
                self._ask_or_report(error, options.get("confirmed", frozenset()), again)

        self._dispatcher.failed.emit("")
        self._dispatcher.submit_once(lambda: self._draft.send(slots, self._actor, **options), failed)

    def register(self, confirmed: frozenset[Doubt] = frozenset()) -> None:
        """Open the case with no film, for a digital unit to find on its worklist."""
        self._dispatcher.failed.emit("")
        self._dispatcher.submit_once(
            lambda: self._draft.register(self._actor, confirmed),
            lambda error: self._ask_or_report(error, confirmed, self.register),
        )

    def ask_for_pixel_size(self, then: Callable[[], object] | None = None) -> None:
        """With `then`, the films are about to be sent, and may go without one."""
        question = PixelSizeQuestion(self._snapshot.unsized[0])

        def answer(action: Callable[[], object]) -> None:
            prompt.wait_for(self._dispatcher, action)

        def use() -> None:
            size_mm, for_all = question.size_mm(), question.remember.isChecked()
            answer(lambda: self._session.give_pixel_size(self._draft, size_mm, remember=for_all))

        choices: dict[str, Callable[[], object]] = {"Use it": use}
        if then:
            choices = {"Send without CAD": partial(answer, self._draft.allow_unsized)} | choices
        detail = "The scanner's own software shows it. CAD and the radiologist's measurements rest on it."
        prompt = Prompt(
            self._parent, "How large is a pixel of these films?", choices, [question], detail=detail
        )
        prompt.buttons["Use it"].setDefault(True)
        if then:
            prompt.accepted.connect(then)

    def ask_about_strangers(self, slots: Sequence[Slot]) -> None:
        """These films' files name another patient than the case does."""
        named = dict.fromkeys(str(slot.held.patient) for slot in slots if slot.held)
        choices: dict[str, Callable[[], object]] = {
            "Move them to the tray": partial(
                self._submit, lambda: self._draft.put_back(each.key for each in slots)
            ),
            "New patient": partial(
                self._submit, lambda: self._session.give_to_new_patient(self._draft, slots)
            ),
        }
        detail = f"The files say: {'; '.join(named)}\nThis exam is of: {self._snapshot.whose}"
        question = "These films are another patient's. Is this a new patient?"
        Prompt(self._parent, question, choices, detail=detail, cancel="Go back")

    def ask_about_repeats(
        self, slots: Sequence[Slot], then: Callable[[], object] = lambda: None, why: str = ""
    ) -> None:
        """The likeliest cause of a repeated view is that the next patient's films went to the last one's page."""
        repeats = repeated(slots)
        detail = f"{', '.join(dict.fromkeys(slot.name for slot in repeats))}\n{self._snapshot.whose}"
        if not repeats:  # they repeat those of another exam on file, which only admission knows of
            repeats, detail = [slot for slot in slots if slot.held and not slot.prior_date], why
        reason = ReasonField(
            "If it is the same patient, why again? The radiologist sees this.", REPEAT_REASONS
        )

        def same_patient() -> None:
            given = reason.text()
            self._submit(lambda: self._draft.give_reason(repeats, given))
            then()

        choices: dict[str, Callable[[], object]] = {"Same patient": same_patient}
        if self._case:
            choices["New patient"] = partial(
                self._submit, lambda: self._session.give_to_new_patient(self._draft, repeats)
            )
            question = "She has these views already. Is this a new patient?"
        else:
            choices["Move the repeats to the tray"] = partial(
                self._submit, lambda: self._draft.put_back(slot.key for slot in repeats)
            )
            question = "A view is repeated. Are these all one patient's films?"
        Prompt(
            self._parent,
            question,
            choices,
            [reason],
            detail=detail,
            cancel="Go back",
        )

    def _ask_or_report(
        self, error: TelemammoError, confirmed: frozenset[Doubt], again: Callable[..., object]
    ) -> None:
        if isinstance(error, AdmissionError) and error.can_confirm and self._dispatcher.technologist:
            question, yes = _QUESTIONS.get(error.doubt, _ANY_OTHER)
            choices = {yes: partial(again, confirmed=confirmed | {error.doubt})}
            Prompt(self._parent, question, choices, detail=str(error), cancel="Go back")
        else:
            self._dispatcher.report(error)

    def _ask_about_missing(self, error: MissingViewsError, again: Callable[..., object]) -> None:
        if error.needs_reason:
            reason = ReasonField("Why not? The radiologist sees this.", MISSING_REASONS)
            choices = {"Send without": lambda: again(missing_reason=reason.text())}
            Prompt(self._parent, "Is a view missing?", choices, [reason], detail=str(error), cancel="Go back")
        else:
            detail = f"{error} A view that was asked for stays on the follow-up list."
            choices = {"Send without": lambda: again(missing_reason="")}
            Prompt(self._parent, "Is a view missing?", choices, detail=detail, cancel="Go back")
