"""What can be done to one film, or to a case after it is sent."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import partial

from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QMenu, QWidget

from shared.cases.admission import AdmissionError, Doubt
from shared.cases.case import Case
from shared.cases.patients import tidy
from shared.cases.states import State
from shared.errors import InputError, TelemammoError
from shared.imaging.geometry import MIRROR, QUARTER_TURN, Orientation, Point
from shared.ui.theme import literal
from spoke.station.model.draft import Draft, Slot
from spoke.station.model.form import Form
from spoke.station.model.session import Snapshot
from spoke.station.model.thumbnails import thumbnail
from spoke.station.ui.acquisition import AcquisitionBar
from spoke.station.ui.details import DetailsForm
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.pictures import PictureView
from spoke.station.ui.prompts import Prompt, choose_files, text_field
from spoke.station.ui.slots import LabelMenus, marks_on

Items = dict[str, Callable[[], object]]

_TURNS = {
    "Flip left to right": MIRROR,
    "Flip top to bottom": Orientation(flip_y=True),
    "Turn clockwise": QUARTER_TURN,
}
_ENLARGED_SIDE = 1600


def pop_up(anchor: QWidget, items: Mapping[str, Callable[[], object]]) -> QMenu:
    menu = QMenu(anchor)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for text, act in items.items():
        menu.addAction(literal(text)).triggered.connect(lambda _=False, act=act: act())
    menu.popup(anchor.mapToGlobal(anchor.rect().bottomLeft()))
    return menu


class Actions:
    """Each is bound to the sight that she had, and to her name, when she opened the menu."""

    def __init__(
        self, parent: QWidget, dispatcher: Dispatcher, acquisition: AcquisitionBar, snapshot: Snapshot
    ) -> None:
        self._parent, self._dispatcher, self._acquisition, self._snapshot = (
            parent,
            dispatcher,
            acquisition,
            snapshot,
        )
        self._draft: Draft = snapshot.draft
        self._clinic, self._actor = dispatcher.session.clinic, dispatcher.technologist

    def for_film(self, slot: Slot) -> Items:
        draft, acquisition, held = self._draft, self._acquisition, slot.held
        items: Items = {
            "Enlarge": lambda: self.enlarge(slot),
            "Change side or view…": lambda: self._relabel(slot),
        }
        for words, turn in _TURNS.items():
            items[words] = partial(self._if_sure, slot, partial(draft.turn, slot, turn, self._actor))
        if held or not slot.prior_date:
            if self._clinic.settings.digitizer:
                items["Scan again" if held else "Scan a retake"] = lambda: acquisition.scan(draft, [slot], 1)
            items["Choose another file…" if held else "Choose a retake…"] = lambda: acquisition.choose(
                draft, slot
            )
        if held:
            items["Move to the tray"] = lambda: self._dispatcher.submit(lambda: draft.put_back([held.id]))
        elif image := slot.image:
            items["Withdraw…"] = lambda: self._withdraw(f"Withdraw {image.label}?", [image.id])
        return items

    def for_adding(self) -> Items:
        draft, acquisition, case = self._draft, self._acquisition, self._snapshot.case
        items: Items = {
            "Films from a folder or disc…": lambda: acquisition.choose(draft, folder=True),
            "Films of an earlier exam…": lambda: acquisition.ask_for_priors(
                draft, case.details.exam_date if case else date.today()
            ),
        }
        if case is None:
            return items | {
                "A report…": lambda: self._dispatcher.failed.emit("Check a film first, then add her report.")
            }
        items["A report: PDF or picture…"] = lambda: choose_files(
            self._parent, "Choose a report", lambda paths: acquisition.add_report(case, paths)
        )
        if self._clinic.settings.page_scanner:
            items["A report: scan it"] = lambda: acquisition.scan_report(case)
        return items

    def for_case(self) -> Items:
        case = self._snapshot.case
        if case is None:
            return {"Start over": lambda: self._dispatcher.submit(self._dispatcher.session.start_over)}
        if case.state is State.WITHDRAWN:
            return {}
        items: Items = {"Correct the details…": lambda: self._correct(case, Form.of(case.details))}
        reports: dict[str, list[str]] = {}
        for page in (page for page in case.pages.values() if page.id not in case.withdrawn):
            reports.setdefault(page.title, []).append(page.id)
        for title, ids in reports.items():
            items[f"Withdraw “{title}”…"] = partial(self._withdraw, f"Withdraw “{title}”?", ids)
        return items | {"Withdraw the case…": lambda: self._withdraw("Withdraw the whole case?", [None])}

    def enlarge(
        self, slot: Slot, pin: Point | None = None, picked: Callable[[Point], object] | None = None
    ) -> None:
        """With `picked`, a click on the film chooses a point."""
        film, store = slot.picture, self._clinic.store
        assert film is not None
        picture, whole = PictureView(), QCheckBox("Show the whole range of grey, to read a faint label")
        picture.pin, picture.hint = pin, "Loading"
        picture.setMinimumSize(560, int(0.66 * self._parent.window().height()))
        case = self._snapshot.case
        whose = (
            str(case.details.patient)
            if case
            else " ".join([self._snapshot.form.patient_id, self._snapshot.form.name]).strip()
        )
        title = f"Click the place on {slot.label}" if picked else str(slot.label or "Which view?")
        prompt = Prompt(self._parent, title, {}, [picture, whole], detail=whose, cancel="Close")
        is_open = [True]
        prompt.finished.connect(is_open.clear)

        def show(grey: NDArray | None) -> None:
            if is_open:
                picture.show_picture(grey, slot.hanging, (film.rows, film.columns), marks_on(slot, case))

        def load(whole_range: bool) -> None:
            self._dispatcher.run_in_background(
                lambda: thumbnail(store, film, _ENLARGED_SIDE, whole_range), show
            )

        def click(place: Point | None) -> None:
            if picked and place:
                picked(place)
                prompt.accept()

        whole.toggled.connect(load)
        picture.clicked.connect(click)
        load(False)

    def record_call_back(self, case: Case) -> None:
        typed = text_field("Such as: reached her, she comes back on Tuesday")

        def record() -> None:
            if not (outcome := tidy(typed.text())):
                raise InputError("Say what came of it.")
            self._dispatcher.submit(
                lambda: self._clinic.exams.record_call_back(case.id, outcome, self._actor)
            )

        Prompt(
            self._parent, "What came of it?", {"Record": record}, [typed], detail=str(case.details.patient)
        )

    def _relabel(self, slot: Slot) -> None:
        menus = LabelMenus()
        menus.show_label(slot.label)

        def relabel() -> None:
            if (label := menus.label) is None:
                raise InputError("Choose both the side and the view.")
            if label != slot.label:
                self._dispatcher.submit(lambda: self._draft.relabel(slot, label, self._actor))

        Prompt(
            self._parent,
            "What does the film's marker say?",
            {"Change": relabel},
            [menus],
            detail=self._warning() if slot.image else "",
        )

    def _if_sure(self, slot: Slot, change: Callable[[], object]) -> None:
        if slot.image and self._snapshot.case and self._snapshot.case.verdict:
            Prompt(
                self._parent,
                f"Turn {slot.label}?",
                {"Turn it": lambda: self._dispatcher.submit(change)},
                detail=self._warning(),
            )
        else:
            self._dispatcher.submit(change)

    def _withdraw(self, question: str, picture_ids: list) -> None:
        typed, case_id = text_field("Why? Such as: another patient's film"), str(self._snapshot.case_id)

        def withdraw() -> None:
            reason = tidy(typed.text())
            self._dispatcher.submit(
                lambda: [
                    self._clinic.exams.withdraw(case_id, each, reason, self._actor) for each in picture_ids
                ]
            )

        Prompt(self._parent, question, {"Withdraw": withdraw}, [typed], detail=self._warning())

    def _correct(self, case: Case, typed: Form) -> None:
        details = DetailsForm(with_presence=False)
        details.show_form(typed)
        details.setMinimumWidth(760)

        def save(form: Form, confirmed: bool) -> None:
            def failed(error: TelemammoError) -> None:
                if isinstance(error, AdmissionError) and error.doubt in (Doubt.KNOWN_PATIENT, Doubt.LIKE_ID):
                    Prompt(
                        self._parent,
                        "Is this the right patient?",
                        {"Yes, it is right": lambda: save(form, True)},
                        detail=str(error),
                    )
                else:
                    self._dispatcher.report(error)

            form.details()  # a slip is shown while she can still mend it
            self._dispatcher.submit(
                lambda: self._draft.correct(form, self._actor, confirmed_patient=confirmed), failed=failed
            )

        Prompt(
            self._parent,
            "Correct the details",
            {"Save": lambda: save(details.form, False)},
            [details],
            detail=self._warning(),
        )

    def _warning(self) -> str:
        case = self._snapshot.case
        voids = " An answer that rested on it no longer stands." if case and case.verdict else ""
        return f"The radiologist is told, and the log keeps both versions.{voids}"
