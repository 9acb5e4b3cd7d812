"""One reader with one case: what hangs, what has been on the screen, and what the reader has pointed at."""

from collections.abc import Sequence

from hub.workstation.display.cues import Cue, CueKey, cues_of, format_cad
from hub.workstation.display.hanging import USUAL_ORDER, Layout, Step, StepKind
from hub.workstation.display.pixels import Pixels
from hub.workstation.display.presentation import Ruler
from hub.workstation.display.sheets import Sheet, sheets_of
from hub.workstation.display.viewer import MonitorLayout, Pane, Viewer
from hub.workstation.drafts import CaseDraft
from hub.workstation.marking import Marking
from shared.cases import rules
from shared.cases.case import Case
from shared.cases.events import CadState, Pin, RegionAdded
from shared.cases.findings import Finding
from shared.cases.formatting import count
from shared.errors import RefusedError
from shared.imaging.geometry import Box, Point
from shared.imaging.pictures import Purpose, Region, Stage
from shared.record import new_id

DETAIL_SIDE_MM = 13  # at 10:1, what a modem carries in five seconds


class Reading:
    """The open case, as it is on the monitors."""

    def __init__(
        self,
        case: Case,
        reader: str,
        wall: MonitorLayout,
        marking: Marking,
        draft: CaseDraft | None = None,
        cad_at_once: bool = False,
        order: Sequence[StepKind] = USUAL_ORDER,
    ) -> None:
        self.case, self.reader, self.marking, self.draft = case, reader, marking, draft or CaseDraft()
        self.viewer = Viewer(sheets_of(case), case.finished, wall, order)
        self.shows_marks, self.shows_outlines, self.shows_findings = cad_at_once, False, True
        self.pin: Pin | None = None
        self._focus: CueKey | None = None
        self._is_at_marks = False
        self.update()

    def update(self, earlier: Sequence[Case] = ()) -> None:
        """After events have changed the case, or the patient's earlier cases have come."""
        self.draft.seen.forget_changed(self.case)
        sheets = sheets_of(self.case, earlier)
        self.viewer.rehang(sheets, self.case.finished)
        self.cues = cues_of(sheets)

    def panes(self) -> list[Pane]:
        """Return what hangs where. Coming to the step of CAD's marks switches them on."""
        was_at_marks, self._is_at_marks = self._is_at_marks, self.viewer.step.shows_marks
        if self._is_at_marks and not was_at_marks:
            self.shows_marks = True
            self._bring_into_view(self.cues)
        self.draft.seen.was_cued |= self.shows_marks
        return self.viewer.panes()

    def note_displayed(self, pane: Pane, pixels: Pixels) -> None:
        """Called by whatever put these pixels in front of the reader. An enlarged thumbnail does not count."""
        sheet, viewport, seen = pane.sheet, pane.viewport, self.draft.seen
        if not (sheet and viewport and pixels.is_sharp_at(viewport.zoom)):
            return
        is_sweep = self.viewer.step.layout is Layout.SWEEP
        tile = (self.viewer.tile, len(viewport.mount.tiles())) if is_sweep else (0, 1)
        seen.note(sheet, pixels.plan.received.stage, pane.is_large, *tile)
        for cue in self.cues_on(sheet):
            if viewport.mount.frame.holds(viewport.to_screen(cue.centre)):
                seen.cues.add(cue.key)

    @property
    def basis(self) -> dict[str, Stage]:
        """Each of this case's images that has been displayed, and the best stage at which it was."""
        displayed = self.draft.seen.displayed
        return {  # the hub may since have lost some of what was displayed, and takes no claim to more than it has
            image.id: min(stage, self.case.stage_of(image.id), key=lambda each: each.rank)
            for image in self.case.live_images
            if (stage := displayed.get((self.case.id, image.id)))
        }

    def reset(self) -> None:
        """Undo windows, turns and zoom, and clear the rulers that measure no finding."""
        self.viewer.reset()
        self.draft.rulers.clear()

    # CAD

    @property
    def cad_words(self) -> str:
        """How CAD stands. What it found is told only once its marks have been switched on."""
        state, marks = self.case.cad.state, count(len(self.cues), "mark") if self.cues else "no marks"
        if not self.draft.seen.was_cued:
            return format_cad(state)
        if state is CadState.DONE:
            return f"CAD: {marks}"
        return format_cad(state) + (f", {marks} so far" if self.cues else "")

    def cues_on(self, sheet: Sheet) -> list[Cue]:
        """Those that are to be drawn."""
        return [cue for cue in self.cues if self.shows_marks and cue.sheet.key == sheet.key]

    @property
    def focus(self) -> Cue | None:
        return next((cue for cue in self.cues if self.shows_marks and cue.key == self._focus), None)

    def is_in_focus(self, cue: Cue) -> bool:
        """It is the mark that the reader has stepped to, or its partner."""
        return (focus := self.focus) is not None and (cue is focus or cue.mark is focus.partner)

    def step_to_mark(self, by: int) -> None:
        """Hang the next (1) or the previous (-1) mark's view beside the breast's other one."""
        if not self.cues:
            self.shows_marks = True
            raise RefusedError("There are no CAD marks.")
        start = self.cues.index(self.focus) if self.focus else min(0, -by)
        at = (start + by) % len(self.cues)
        cue = self.cues[at]
        self.shows_marks, self._focus = True, cue.key
        views = sorted(filter(None, (cue.sheet, cue.opposite)), key=lambda sheet: sheet.name)
        self.viewer.go_to(Step(f"Mark {at + 1} of {len(self.cues)}", Layout.PAIR, tuple(views)))
        self.viewer.select(cue.sheet)
        self._bring_into_view([cue])

    @property
    def unseen_cues(self) -> list[Cue]:
        """The marks, on views that have come, that have not been on the screen."""
        seen = self.draft.seen.cues
        return [
            cue for cue in self.cues if cue.key not in seen and self.case.held(cue.sheet.picture.id).layers
        ]

    def show_marks(self) -> None:
        """Hang the overview with every mark in sight."""
        self.shows_marks = True
        self.viewer.go_to(
            next((step for step in self.viewer.steps if step.shows_marks), self.viewer.steps[0])
        )
        self._bring_into_view(self.cues)

    def cue_at(self, sheet: Sheet, point: Point) -> Cue | None:
        """Return the smallest shown mark around a point."""
        around = (cue for cue in self.cues_on(sheet) if cue.holds(point))
        return min(around, key=lambda cue: cue.radius_mm, default=None)

    def accept(self, cue: Cue) -> None:
        self.marking.accept(cue, self.cues)
        self.shows_findings = True

    def accept_focus(self) -> None:
        if self.focus is None:
            raise RefusedError("Step to a CAD mark first, or click one.")
        self.accept(self.focus)

    def _bring_into_view(self, cues: Sequence[Cue]) -> None:
        self.viewer.whole_film |= not all(cue.sheet.marked_tissue.holds(*cue.centre) for cue in cues)

    # Rulers and findings

    def rulers_on(self, sheet: Sheet) -> tuple[Ruler, ...]:
        """Return those that measure no finding."""
        return self.draft.rulers.get(sheet.key, ())

    def finish_ruler(self, sheet: Sheet) -> None:
        """The ruler just drawn becomes a measurement of the finding that it crosses, if there is one."""
        rulers = self.rulers_on(sheet)
        if rulers and self.shows_findings and sheet.is_calibrated and self.marking.attach(sheet, rulers[-1]):
            self.draft.rulers[sheet.key] = rulers[:-1]

    def clear_rulers(self, sheet: Sheet, point: Point) -> None:
        """Clear those of the finding at a point, if it has any, or else the sheet's loose ones."""
        if (finding := self.marking.at(sheet, point)) and finding.rulers:
            self.marking.clear_rulers(finding)
        else:
            self.draft.rulers.pop(sheet.key, None)

    def findings_on(self, sheet: Sheet) -> list[Finding]:
        """Return those that are to be drawn."""
        return self.marking.on(sheet) if self.shows_findings or self.marking.sketch else []

    def show_finding(self, finding: Finding) -> None:
        """Take a finding in hand, and hang its view unless that hangs already."""
        self.marking.selected_id, self.shows_findings = finding.id, True
        sheet = self.viewer.sheets[self.case.id, finding.image]
        if any(pane.sheet is sheet for pane in self.viewer.panes()):
            self.viewer.select(sheet)
        else:
            self.viewer.reveal(sheet)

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
        self.viewer.alone = True

    def detail_request(self, sheet: Sheet, box: Box, purpose: Purpose = Purpose.REQUEST) -> RegionAdded:
        """To be added to the sheet's own case."""
        if sheet.image is None:
            raise RefusedError("Only a mammogram can be sent in more detail.")
        case, image = sheet.case, sheet.image.id
        if case.original_of(image) or case.held(image).lossless:
            raise RefusedError(f"The hub has all that the clinic has of {sheet.name} already.")
        for region in case.regions_of(image):
            if region.purpose is purpose and region.box.encloses(box):
                raise RefusedError("That has been asked for already.")
        fact = RegionAdded(region=Region(id=new_id(), image=image, box=box, purpose=purpose))
        rules.check(case, fact, self.reader)
        return fact
