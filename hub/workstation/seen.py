"""What a reader has had on the screen of one case."""

from collections import defaultdict

from hub.workstation.display.cues import CueKey
from hub.workstation.display.sheets import Sheet, SheetKey
from shared.cases.case import Case
from shared.imaging.pictures import Image, Stage


class Seen:
    """The best stage at which each sheet has been displayed, small and large, and the CAD marks that have shown."""

    def __init__(self) -> None:
        self.displayed: dict[SheetKey, Stage] = {}
        self.large: dict[SheetKey, Stage] = {}
        """Alone, in a pair, or in every tile of a sweep."""
        self.cues: set[CueKey] = set()
        self.was_cued = False
        """CAD's marks have been switched on, so the reader is no longer unaided."""
        self._tiles: defaultdict[tuple[SheetKey, Stage, int], set[int]] = defaultdict(set)
        self._seen_as: dict[SheetKey, Image] = {}

    @property
    def changes(self) -> int:
        """Differs whenever more has been seen."""
        return hash((*self.displayed.items(), *self.large.items(), len(self.cues)))

    def note(self, sheet: Sheet, stage: Stage, is_large: bool, tile: int = 0, tile_count: int = 1) -> None:
        if sheet.image:
            self._seen_as[sheet.key] = sheet.image
        _raise_to(self.displayed, sheet.key, stage)
        if is_large:
            tiles = self._tiles[sheet.key, stage, tile_count]
            tiles.add(min(tile, tile_count - 1))
            if len(tiles) == tile_count:
                _raise_to(self.large, sheet.key, stage)

    def forget_changed(self, case: Case) -> None:
        """A view under a new label, or hung another way, has not been seen as that view."""
        for image in case.live_images:
            key = case.id, image.id
            if (before := self._seen_as.get(key)) and (before.label, before.hanging) != (
                image.label,
                image.hanging,
            ):
                for record in (self._seen_as, self.displayed, self.large):
                    record.pop(key, None)
                self.cues = {cue for cue in self.cues if cue[0] != key}
                self._tiles.clear()

    def is_done(self, sheet: Sheet) -> bool:
        """Whether it has hung large, and a view of today at the stage that a release needs."""
        needed = sheet.case.release_stage if sheet.is_current else Stage.FIRST_LOOK
        return self.large.get(sheet.key, Stage.RECEIVING).reaches(needed)


def _raise_to(stages: dict[SheetKey, Stage], key: SheetKey, stage: Stage) -> None:
    if not stages.get(key, Stage.RECEIVING).reaches(stage):
        stages[key] = stage
