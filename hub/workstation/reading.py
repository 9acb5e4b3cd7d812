"""One reader with one case: what she has had on the screen, and what she can ask or decide on that basis."""

from collections.abc import Sequence

from hub.workstation.display.cues import Cue, CueKey, cues_of
from hub.workstation.display.hanging import Layout, Step
from hub.workstation.display.pixels import Pixels
from hub.workstation.display.sheets import Sheet, sheets_of
from hub.workstation.display.viewer import MonitorLayout, Pane, Viewer
from shared.cases import rules
from shared.cases.case import Case
from shared.cases.events import Answer, Decision, Pin, Procedures, RegionAdded
from shared.errors import RefusedError
from shared.imaging.geometry import Box, Point
from shared.imaging.pictures import Purpose, Region, Stage
from shared.record import new_id

DETAIL_SIDE_MM = 13  # at 10:1, what a modem carries in five seconds


class Reading:
    def __init__(self, case: Case, reader: str, wall: MonitorLayout, cad_at_once: bool = False) -> None:
        self.case, self.reader = case, reader
        self.viewer = Viewer(sheets_of(case), case.finished, wall)
        self.shows_marks, self.shows_outlines = cad_at_once, False
        self.pin: Pin | None = None
        self._focus: CueKey | None = None
        self._displayed: dict[str, Stage] = {}
        self._cues_seen: set[CueKey] = set()
        self._revision = case.revision
        self.cues = cues_of(list(self.viewer.sheets.values()))

    def update(self, earlier: Sequence[Case] = ()) -> None:
        """After events have changed the case, or the patient's earlier cases have come."""
        if self.case.revision != self._revision:
            self._revision, before = self.case.revision, self.viewer.sheets
            for image in self.case.live_images:  # a view under a new label has not been seen as that view
                if (known := before.get((self.case.id, image.id))) and known.picture != image:
                    self._displayed.pop(image.id, None)
        sheets = sheets_of(self.case, earlier)
        self.viewer.rehang(sheets, self.case.finished)
        self.cues = cues_of(sheets)

    def note_displayed(self, pane: Pane, pixels: Pixels) -> None:
        """Called by whatever put these pixels in front of the reader."""
        sheet, viewport = pane.sheet, pane.viewport
        if not (sheet and viewport and sheet.image and sheet.case.id == self.case.id):
            return
        stages = pixels.plan.received.stage, self._displayed.get(sheet.image.id, Stage.RECEIVING)
        self._displayed[sheet.image.id] = max(stages, key=lambda stage: stage.rank)
        for cue in self.cues_on(sheet):
            if viewport.mount.frame.holds(viewport.to_screen(cue.centre)):
                self._cues_seen.add(cue.key)

    @property
    def basis(self) -> dict[str, Stage]:
        return {image: stage for image, stage in self._displayed.items() if image not in self.case.withdrawn}

    # CAD

    def cues_on(self, sheet: Sheet) -> list[Cue]:
        """Those that are to be drawn."""
        return [cue for cue in self.cues if self.shows_marks and cue.sheet.key == sheet.key]

    @property
    def focus(self) -> Cue | None:
        return next((cue for cue in self.cues if self.shows_marks and cue.key == self._focus), None)

    def is_in_focus(self, cue: Cue) -> bool:
        """It is the mark that she has stepped to, or its partner."""
        return (focus := self.focus) is not None and (cue is focus or cue.mark is focus.partner)

    def step_to_mark(self, by: int) -> None:
        """Hang the next (1) or the previous (-1) mark's view beside the breast's other one."""
        if not self.cues:
            raise RefusedError("There are no CAD marks.")
        start = self.cues.index(self.focus) if self.focus else min(0, -by)
        at = (start + by) % len(self.cues)
        cue = self.cues[at]
        self.shows_marks, self._focus = True, cue.key
        views = sorted(filter(None, (cue.sheet, cue.opposite)), key=lambda sheet: sheet.name)
        self.viewer.go_to(Step(f"Mark {at + 1} of {len(self.cues)}", Layout.PAIR, tuple(views)))
        self.viewer.select(cue.sheet)
        self._bring_into_view([cue])

    def _bring_into_view(self, cues: Sequence[Cue]) -> None:
        self.viewer.whole_film |= not all(cue.sheet.tissue.holds(*cue.centre) for cue in cues)

    # Pins and detail

    @property
    def pins(self) -> list[Pin]:
        """Those that are to be drawn."""
        return [self.pin] if self.pin else []

    def pin_at(self, sheet: Sheet, point: Point) -> Pin:
        if sheet.image is None or sheet.case.id != self.case.id:
            raise RefusedError("A pin goes on a mammogram that came with this case.")
        self.pin = Pin(image=sheet.image.id, x=round(point[0], 1), y=round(point[1], 1))
        return self.pin

    def show_pin(self, pin: Pin) -> None:
        if (sheet := self.viewer.sheets.get((self.case.id, pin.image))) is None:
            raise RefusedError("That image was withdrawn.")
        self.pin = pin
        self.viewer.reveal(sheet)

    def detail_request(self, sheet: Sheet, box: Box, purpose: Purpose = Purpose.REQUEST) -> RegionAdded:
        """To be added to the sheet's own case."""
        if sheet.image is None:
            raise RefusedError("Only a mammogram can be sent in more detail.")
        case, image = sheet.case, sheet.image.id
        if case.original_of(image) or case.held(image).lossless:
            raise RefusedError(f"The hub has {sheet.name} without loss already.")
        for region in case.regions_of(image):
            if region.purpose is purpose and region.box.encloses(box):
                raise RefusedError("That has been asked for already.")
        fact = RegionAdded(region=Region(id=new_id(), image=image, box=box, purpose=purpose))
        rules.check(case, fact, self.reader)
        return fact

    # Deciding

    @property
    def is_early(self) -> bool:
        return rules.is_early(self.case, self.basis)

    def decision(
        self,
        answer: Answer,
        procedures: Procedures | None = None,
        text: str = "",
        confirmed_early: bool = False,
    ) -> Decision:
        """One that the hub's rules allow. CAD marks not seen yet are shown instead, and the reader asks again."""
        if answer is Answer.AS_PROPOSED:
            procedures = self.case.proposal
        if answer.is_order and not procedures:
            raise RefusedError(
                "Choose what is to be done." if answer is Answer.INSTEAD else "Nothing is proposed."
            )
        decision = Decision(
            answer=answer,
            procedures=procedures if procedures and answer.is_order else Procedures(),
            text=text,
            basis=self.basis,
            revision=self.case.revision,
            amends=self.case.verdict.id if self.case.verdict else None,
            confirmed_early=confirmed_early,
            default_window=self.viewer.has_default_windows,
        )
        rules.check(self.case, decision, self.reader)
        unseen = [cue for cue in self.cues if cue.key not in self._cues_seen and _has_come(cue.sheet)]
        if unseen:
            self.shows_marks = True
            self.viewer.go_to(self.viewer.steps[0])
            self._bring_into_view(unseen)
            raise RefusedError("The CAD marks are now shown. Look at them, then send again.")
        return decision


def _has_come(sheet: Sheet) -> bool:
    return sheet.case.held(sheet.picture.id).layers > 0
