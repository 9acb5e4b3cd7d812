"""What the strip of thumbnails holds: every view, prior and page of the open case."""

from datetime import date
from typing import NamedTuple

from hub.workstation.display.sheets import Sheet
from hub.workstation.reading import Reading
from shared.cases.formatting import joined
from shared.imaging.views import STANDARD_VIEWS


class StripEntry(NamedTuple):
    """One sheet, as the strip shows it."""

    sheet: Sheet
    group: str
    """Empty for a view of today."""
    stage: str
    is_seen: bool
    is_hung: bool

    @property
    def words(self) -> str:
        return joined([self.sheet.name, self.group, self.stage, "seen" if self.is_seen else "not seen"])


def entries_of(reading: Reading) -> list[StripEntry]:
    """Return today's views, then priors from the latest back, then pages, then replaced views."""
    hung = {sheet.key for sheet in reading.viewer.step.sheets}
    return [
        StripEntry(
            sheet,
            str(sheet.prior_date or "") or ("replaced" if sheet.replaced else ""),
            sheet.case.stage_of(sheet.picture.id).words,
            reading.draft.seen.is_done(sheet),
            sheet.key in hung,
        )
        for sheet in sorted(reading.viewer.sheets.values(), key=_place)
    ]


def _place(sheet: Sheet) -> tuple[bool, bool, int, int]:
    label = sheet.image.label if sheet.image else None
    slot = STANDARD_VIEWS.index(label) if label in STANDARD_VIEWS else len(STANDARD_VIEWS)
    return sheet.replaced, label is None, -(sheet.prior_date or date.max).toordinal(), slot
