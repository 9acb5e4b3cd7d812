"""Where a reader is in a case's steps, and what hangs where on the monitors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hub.workstation.display.hanging import USUAL_ORDER, Layout, Slot, Step, StepKind, prior_of, steps_for
from hub.workstation.display.presentation import PresentationState, voi_choices
from hub.workstation.display.sheets import Sheet, SheetKey
from hub.workstation.display.viewport import Framing, Mount, Rect, Viewport, extent_mm
from shared.cases.formatting import joined
from shared.errors import RefusedError
from shared.imaging.geometry import Box, Orientation, Point

_MAX_ZOOM = 8  # screen pixels for one of the image
_GUTTER_PX = 2
_OWN_HANGING = "Your own hanging"


class DisplayArea(NamedTuple):
    """The part of one monitor that shows images."""

    width: int = 2048
    height: int = 2560
    px_per_mm: float = 6.06  # a 5-megapixel mammography monitor has 0.165 mm pixels
    heading_px: int = 0
    footing_px: int = 0
    """Kept above and below each image for its captions, so that no text lies over tissue."""


class MonitorLayout(NamedTuple):
    """One or two monitors, from left to right."""

    monitors: tuple[DisplayArea, ...] = (DisplayArea(), DisplayArea())
    overview_on: int = 1


@dataclass(frozen=True, eq=False)
class Pane:
    """One slot, in its place on a monitor."""

    monitor: int
    cell: Rect
    slot: Slot
    viewport: Viewport | None
    """None for an absent view."""
    is_enlargement: bool = False
    """The selected view of a grid."""
    is_large: bool = False
    """It hangs alone or in a pair."""

    @property
    def sheet(self) -> Sheet | None:
        return self.slot if isinstance(self.slot, Sheet) else None

    @property
    def key(self) -> SheetKey | None:
        """An enlargement keeps its zoom and pan whichever view is selected."""
        return self.sheet.key if self.sheet and not self.is_enlargement else None


class Viewer:
    """The step that a reader is at, with each sheet's window, turn, zoom and pan."""

    step: Step
    _home: Step
    """The last step that was no aside."""
    _is_aside: bool

    def __init__(
        self,
        sheets: Sequence[Sheet],
        finished: bool,
        wall: MonitorLayout,
        order: Sequence[StepKind] = USUAL_ORDER,
    ) -> None:
        self.wall, self.order = wall, order
        self.linked = True
        self.whole_film = False
        self._looks: dict[SheetKey, PresentationState] = {}
        self._selected: SheetKey | None = None
        self.steps = steps_for(sheets, finished, order)
        self.go_to(self.steps[0])
        self.rehang(sheets, finished)

    def rehang(self, sheets: Sequence[Sheet], finished: bool) -> None:
        """Take in a change to the case, and stay at the same step if it is still there."""
        self.sheets = {sheet.key: sheet for sheet in sheets}
        was_flipped = self.is_flipped
        self._unflip()
        self.steps = steps_for(sheets, finished, self.order)
        self._home = self._titled(self._home.title) or self.steps[0]
        if same := self._titled(self.step.title):
            self.step = same
        elif all(sheet.key in self.sheets for sheet in self.step.sheets) and self._is_aside:
            slots = (self.sheets[slot.key] if isinstance(slot, Sheet) else slot for slot in self.step.slots)
            self.step = self.step._replace(slots=tuple(slots))
        else:
            self.go_to(self._home)
            return
        if was_flipped:
            self._flip()

    # Steps

    def go_to(self, step: Step) -> None:
        """`step` may be an aside of the caller's own. The next advance returns from it."""
        self.step, self.tile = step, 0
        self._is_aside = self._titled(step.title) is None
        if not self._is_aside:
            self._home = step
        self._framings: dict[SheetKey | None, Framing] = {}
        self._unflipped: Step | None = None
        self.alone = self._crossed = False

    def go_to_title(self, title: str) -> None:
        self.go_to(self._titled(title) or self.steps[0])

    def advance(self, by: int) -> None:
        """One step, or one tile of a sweep, on (1) or back (-1). The last step leads round to the overview."""
        self._unflip()
        if self._is_aside:
            self.go_to(self._home)
        elif 0 <= self.tile + by < self.tile_count:
            self.tile += by
            self._framings.clear()
        else:
            self.go_to(self.steps[(self.steps.index(self.step) + by) % len(self.steps)])
            self.tile = 0 if by > 0 else self.tile_count - 1

    @property
    def place(self) -> str:
        """The step's name, with the tile of a sweep."""
        tiles = self.tile_count
        return joined(
            [
                self.step.title + (f" {self.tile + 1}/{tiles}" if tiles > 1 else ""),
                "prior" if self.is_flipped else "",
            ]
        )

    @property
    def tile_count(self) -> int:
        if self.step.layout is not Layout.SWEEP:
            return 1
        return max(len(pane.viewport.mount.tiles()) for pane in self.panes() if pane.viewport)

    @property
    def selected(self) -> Sheet | None:
        """The sheet that tools act on."""
        hung = self.step.sheets
        return next((sheet for sheet in hung if sheet.key == self._selected), hung[0] if hung else None)

    def select(self, sheet: Sheet) -> None:
        self._selected = sheet.key

    def select_next(self) -> None:
        if self.selected:
            hung = self.step.sheets
            self.select(hung[(hung.index(self.selected) + 1) % len(hung)])

    def reveal(self, sheet: Sheet) -> None:
        """Show it large: in the first pair that has it, or else alone."""
        pairs = (step for step in self.steps if step.layout is Layout.PAIR and _has(step, sheet))
        self.go_to(next(pairs, Step(_OWN_HANGING, Layout.GRID, (sheet,))))
        self.select(sheet)

    def put(self, sheet: Sheet, in_place_of: Slot | None = None) -> None:
        """Hang a sheet where another slot is, by default the selected one. If both hang, they change places."""
        step, old = self.step, in_place_of or self.selected
        is_hung = _has(step, sheet)
        if old is None:
            self.go_to(Step(_OWN_HANGING, Layout.GRID, (sheet,)))
        elif (in_place_of or not is_hung) and old is not sheet:
            slots = (sheet if slot is old else old if slot is sheet else slot for slot in step.slots)
            layout = Layout.PAIR if step.layout is Layout.SWEEP else step.layout
            was_alone, was_crossed = self.alone, self._crossed
            self.go_to(Step(_OWN_HANGING, layout, tuple(slots)))
            self.alone, self._crossed = was_alone, was_crossed
        self.select(sheet)
        self.alone |= in_place_of is None and len(step.slots) > 2

    @property
    def is_flipped(self) -> bool:
        """Whether priors stand in for today's views."""
        return self._unflipped is not None

    def flip_to_prior(self) -> None:
        """Put each view's latest prior in its place, at the same scale and place in the breast; or go back."""
        if self.is_flipped:
            self._unflip()
        elif not self._flip():
            raise RefusedError("These views have no prior to flip to.")

    def _flip(self) -> bool:
        step, sheets = self.step, list(self.sheets.values())
        priors = {sheet: prior for sheet in step.sheets if (prior := prior_of(sheet, sheets))}
        if not priors or any(sheet.prior_date for sheet in step.sheets):
            return False
        slots = tuple(priors.get(slot, slot) if isinstance(slot, Sheet) else slot for slot in step.slots)
        self._hang_in_place(step._replace(slots=slots))
        self._unflipped = step
        return True

    def _unflip(self) -> None:
        if self._unflipped:
            self._hang_in_place(self._unflipped)
            self._unflipped = None

    def _hang_in_place(self, step: Step) -> None:
        """Each slot of `step` takes the framing and the selection of the slot that it replaces."""
        successors = {
            old.key: new.key
            for old, new in zip(self.step.slots, step.slots, strict=True)
            if isinstance(old, Sheet) and isinstance(new, Sheet)
        }
        self._framings = {
            pane.key and successors[pane.key]: pane.viewport.framing for pane in self.panes() if pane.viewport
        }
        self._selected = successors[self.selected.key] if self.selected else None
        self.step = step

    def move_over(self) -> None:
        """Put the selected view on the other monitor or, where there is none, on the whole of this one."""
        if len(self.wall.monitors) > 1 and self.step.layout is not Layout.ROWS:
            self._crossed = not self._crossed
        else:
            self.alone = not self.alone

    # Grey scale and turn

    def look(self, sheet: Sheet) -> PresentationState:
        if sheet.key not in self._looks:
            self._looks[sheet.key] = PresentationState(sheet.greyscale, sheet.auto_window)
        return self._looks[sheet.key]

    def change(self, sheet: Sheet, **changes: Any) -> None:
        self._looks[sheet.key] = replace(self.look(sheet), **changes)

    @property
    def has_default_windows(self) -> bool:
        return all(self.look(sheet).voi == sheet.auto_window for sheet in self.sheets.values() if sheet.image)

    def adjust_window(self, brighter: float, wider: float) -> None:
        for sheet in self._in_hand():
            self._looks[sheet.key] = self.look(sheet).adjusted(brighter, wider)

    def choose_voi(self, name: str) -> None:
        for sheet in self._in_hand():
            if voi := dict(voi_choices(sheet)).get(name):
                self.change(sheet, voi=voi)

    def invert(self) -> None:
        inverted = self.selected and not self.look(self.selected).inverted
        for sheet in self._in_hand():
            self.change(sheet, inverted=inverted)

    def turn(self, turn: Orientation) -> None:
        if self.selected:
            self.change(self.selected, turn=self.look(self.selected).turn.then(turn))

    def reset(self) -> None:
        self._looks.clear()
        self.fit()

    # Zoom and pan

    def fit(self) -> None:
        self._framings.clear()

    def pan(self, pane: Pane, dx: float, dy: float) -> None:
        if pane.viewport:
            self._frame(pane, pane.viewport.panned(dx, dy))

    def zoom(self, pane: Pane, factor: float, about: Point | None = None) -> None:
        if viewport := pane.viewport:
            mount = viewport.mount
            least, most = min(mount.fitted / 4, mount.native, 1), max(mount.fitted, mount.native * _MAX_ZOOM)
            magnification = min(max(viewport.framing.magnification * factor, least), most)
            breast = viewport.rect_of(mount.subject).overlap(mount.frame) or mount.frame
            self._frame(pane, viewport.magnified(magnification, about or breast.centre))

    # What hangs where

    def panes(self) -> list[Pane]:
        step, selected, monitors = self.step, self.selected, self.wall.monitors
        if self.alone and selected and (len(monitors) == 1 or step.layout is Layout.ROWS):
            return self._hang([(0, _cells(monitors[0], 1, 1)[0], selected)], is_enlargement=True)
        if step.layout is Layout.ROWS:
            return self._hang(self._rows())
        if len(monitors) == 1:
            return self._hang(self._grid(0))
        if step.layout is Layout.GRID:
            here = self.wall.overview_on ^ self._crossed
            large = [(1 - here, _cells(monitors[1 - here], 1, 1)[0], selected)] if selected else []
            return self._hang(self._grid(here)) + self._hang(large, is_enlargement=True)
        places = [(side ^ self._crossed, slot) for side, slot in enumerate(step.slots)]
        return self._hang([(side, _cells(monitors[side], 1, 1)[0], slot) for side, slot in places])

    def main_pane(self) -> Pane | None:
        """Where the selected sheet is largest."""
        return next((pane for pane in reversed(self.panes()) if pane.slot is self.selected), None)

    def _rows(self) -> list[tuple[int, Rect, Slot]]:
        """On two monitors, the CC views have the left one and the MLO views the right."""
        monitors = self.wall.monitors
        columns = 4 // len(monitors)
        places = []
        for at, slot in enumerate(self.step.slots):
            row, (monitor, column) = at // 4, divmod(at % 4, columns)
            places.append(
                (monitor, _cells(monitors[monitor], 2 * columns, columns)[row * columns + column], slot)
            )
        return places

    def _grid(self, monitor: int) -> list[tuple[int, Rect, Slot]]:
        """With the even number of columns, so that breasts stay back to back, that shows them largest."""
        glass, slots = self.wall.monitors[monitor], self.step.slots
        options = [_cells(glass, len(slots), columns) for columns in range(2, len(slots) + 2, 2)]
        largest = self._largest()
        cells = max(options, key=lambda cells: self._fitted(monitor, cells[0], largest))
        if len(slots) == 1:
            cells = _cells(glass, 1, 1)
        return [(monitor, cell, slot) for cell, slot in zip(cells, slots, strict=True)]

    def _hang(self, places: Sequence[tuple[int, Rect, Slot]], is_enlargement: bool = False) -> list[Pane]:
        """All at one scale. An enlargement has the scale at which any of its step's views would fit."""
        fits = (
            self._fitted(monitor, cell, self._largest() if is_enlargement else [slot])
            for monitor, cell, slot in places
            if isinstance(slot, Sheet)
        )
        fitted, panes = Framing(min(fits, default=1)), []
        for monitor, cell, slot in places:
            pane = Pane(monitor, cell, slot, None, is_enlargement, is_large=len(places) <= 2)
            if pane.sheet:
                mount, framing = self._mount(monitor, cell, pane.sheet), fitted
                if self.step.layout is Layout.SWEEP:
                    tiles = mount.tiles()
                    framing = tiles[min(self.tile, len(tiles) - 1)]
                pane = replace(pane, viewport=Viewport(mount, self._framings.get(pane.key, framing)))
            panes.append(pane)
        return panes

    def _largest(self) -> list[Sheet]:
        """The step's widest sheet and its tallest. Wherever these fit, all do."""
        sizes = {
            sheet: extent_mm(sheet, self.look(sheet).turn, self._subject(sheet))[2:]
            for sheet in self.step.sheets
        }
        return [max(sizes, key=lambda sheet: sizes[sheet][axis]) for axis in (0, 1) if sizes]

    def _subject(self, sheet: Sheet) -> Box:
        if self.whole_film:
            return sheet.whole
        return sheet.tissue if self.step.layout is Layout.SWEEP else sheet.marked_tissue

    def _fitted(self, monitor: int, cell: Rect, sheets: Sequence[Sheet]) -> float:
        return min((self._mount(monitor, cell, sheet).fitted for sheet in sheets), default=1)

    def _mount(self, monitor: int, cell: Rect, sheet: Sheet) -> Mount:
        glass = self.wall.monitors[monitor]
        height = max(1, cell.height - glass.heading_px - glass.footing_px)
        frame = Rect(cell.x, cell.y + glass.heading_px, cell.width, height)
        return Mount(sheet, self.look(sheet).turn, self._subject(sheet), frame, glass.px_per_mm)

    def _frame(self, pane: Pane, framing: Framing) -> None:
        together = self.linked and not pane.is_enlargement
        for key in [sheet.key for sheet in self.step.sheets] if together else [pane.key]:
            self._framings[key] = framing

    def _in_hand(self) -> list[Sheet]:
        return [sheet for sheet in self.step.sheets if self.linked or sheet is self.selected]

    def _titled(self, title: str) -> Step | None:
        return next((step for step in self.steps if step.title == title), None)


def _has(step: Step, sheet: Sheet) -> bool:
    return any(each.key == sheet.key for each in step.sheets)


def _cells(glass: DisplayArea, count: int, columns: int) -> list[Rect]:
    rows = math.ceil(count / columns)
    width, height = (glass.width + _GUTTER_PX) // columns, glass.height // rows
    size = max(1, width - _GUTTER_PX), max(1, height)
    return [Rect(at % columns * width, at // columns * height, *size) for at in range(count)]
