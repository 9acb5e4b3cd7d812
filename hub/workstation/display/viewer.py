"""Where a reader is in a case's steps, and what hangs where on her monitors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from hub.workstation.display.hanging import Layout, Slot, Step, steps_for
from hub.workstation.display.presentation import PresentationState, voi_choices
from hub.workstation.display.sheets import Sheet, SheetKey
from hub.workstation.display.viewport import Framing, Mount, Rect, Viewport, extent_mm
from shared.imaging.geometry import Box, Orientation, Point

_MAX_ZOOM = 8  # screen pixels for one of the image
_GUTTER_PX = 2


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
    monitor: int
    cell: Rect
    slot: Slot
    viewport: Viewport | None
    """None for an absent view."""
    is_enlargement: bool = False
    """The selected view of a grid."""

    @property
    def sheet(self) -> Sheet | None:
        return self.slot if isinstance(self.slot, Sheet) else None

    @property
    def key(self) -> SheetKey | None:
        """An enlargement keeps its zoom and pan whichever view is selected."""
        return self.sheet.key if self.sheet and not self.is_enlargement else None


class Viewer:
    step: Step
    _home: Step
    """The last step that was no aside."""
    _is_aside: bool

    def __init__(self, sheets: Sequence[Sheet], finished: bool, wall: MonitorLayout) -> None:
        self.wall = wall
        self.linked = True
        self.whole_film = False
        self._looks: dict[SheetKey, PresentationState] = {}
        self._selected: SheetKey | None = None
        self.steps = steps_for(sheets, finished)
        self.go_to(self.steps[0])
        self.rehang(sheets, finished)

    def rehang(self, sheets: Sequence[Sheet], finished: bool) -> None:
        """Take in a change to the case, and stay at the same step if it is still there."""
        self.sheets = {sheet.key: sheet for sheet in sheets}
        self.steps = steps_for(sheets, finished)
        self._home = self._titled(self._home.title) or self.steps[0]
        if same := self._titled(self.step.title):
            self.step = same
        elif all(sheet.key in self.sheets for sheet in self.step.sheets) and self._is_aside:
            self.step = self.step._replace(slots=tuple(self.sheets[s.key] for s in self.step.sheets))
        else:
            self.go_to(self._home)

    # Steps

    def go_to(self, step: Step) -> None:
        """`step` may be an aside of the caller's own. The next advance returns from it."""
        self.step, self.tile = step, 0
        self._is_aside = self._titled(step.title) is None
        if not self._is_aside:
            self._home = step
        self._framings: dict[SheetKey | None, Framing] = {}
        self.alone = self._crossed = False

    def go_to_title(self, title: str) -> None:
        self.go_to(self._titled(title) or self.steps[0])

    def advance(self, by: int) -> None:
        """One step, or one tile of a sweep, on (1) or back (-1). The last step leads round to the overview."""
        if self._is_aside:
            self.go_to(self._home)
        elif 0 <= self.tile + by < self.tile_count:
            self.tile += by
            self._framings.clear()
        else:
            self.go_to(self.steps[(self.steps.index(self.step) + by) % len(self.steps)])
            self.tile = 0 if by > 0 else self.tile_count - 1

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
        """Show it large, in the first step that has it."""
        self.go_to(next(step for step in self.steps if sheet.key in (each.key for each in step.sheets)))
        self.select(sheet)
        self.alone = True

    def move_over(self) -> None:
        """Put the selected view on the other monitor or, where there is none, on the whole of this one."""
        if len(self.wall.monitors) > 1:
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
        if len(monitors) == 1:
            if self.alone and selected:
                return self._hang([(0, _cells(monitors[0], 1, 1)[0], selected)], is_enlargement=True)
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
            pane = Pane(monitor, cell, slot, None, is_enlargement)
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
        return sheet.whole if self.whole_film else sheet.tissue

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


def _cells(glass: DisplayArea, count: int, columns: int) -> list[Rect]:
    rows = math.ceil(count / columns)
    width, height = (glass.width + _GUTTER_PX) // columns, glass.height // rows
    size = max(1, width - _GUTTER_PX), max(1, height)
    return [Rect(at % columns * width, at // columns * height, *size) for at in range(count)]
