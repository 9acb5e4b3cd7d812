"""What can be hung: one mammogram or one page, with the case that it belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from shared.cases.case import Case
from shared.cases.states import State
from shared.imaging.geometry import Box, Orientation, Point, Spacing
from shared.imaging.greyscale import Greyscale, Window
from shared.imaging.pictures import Image, Page
from shared.imaging.views import Laterality

SheetKey = tuple[str, str]
"""The case's id and the picture's. Pixels are only ever found by both."""

_NOMINAL_SIDE_MM = 240  # an image of unknown scale is hung as if it were an 18 x 24 cm film
_SKIN_MARGIN_MM = 5  # the skin line is fainter than the outline that was measured
_PAGE_GREYSCALE = Greyscale(bits_stored=8)
_PAGE_WINDOW = Window(center=190, width=380, function="LINEAR_EXACT")  # white paper would dazzle


@dataclass(frozen=True, eq=False)
class Sheet:
    """A mammogram or a page, as one of a patient's pictures."""

    case: Case
    picture: Image | Page
    prior_date: date | None = None
    replaced: bool = False

    @property
    def key(self) -> SheetKey:
        return self.case.id, self.picture.id

    @property
    def image(self) -> Image | None:
        return self.picture if isinstance(self.picture, Image) else None

    @property
    def is_current(self) -> bool:
        return self.image is not None and not self.prior_date and not self.replaced

    @property
    def name(self) -> str:
        if isinstance(self.picture, Image):
            return self.picture.name
        return f"{self.picture.title or 'Document'}, page {self.picture.number}"

    @property
    def side(self) -> Laterality | None:
        return self.image.label.side if self.image else None

    @property
    def greyscale(self) -> Greyscale:
        return self.image.greyscale if self.image else _PAGE_GREYSCALE

    @property
    def auto_window(self) -> Window:
        return self.image.auto_window if self.image else _PAGE_WINDOW

    @property
    def hanging(self) -> Orientation:
        return self.image.hanging if self.image else Orientation()

    @property
    def is_calibrated(self) -> bool:
        return bool(self.image and self.image.spacing)

    @cached_property
    def spacing(self) -> Spacing:
        """Nominal unless `is_calibrated`."""
        if self.image and self.image.spacing:
            return self.image.spacing
        aspect = self.image.aspect if self.image else 1
        column_mm = _NOMINAL_SIDE_MM / max(self.picture.rows * aspect, self.picture.columns)
        return Spacing(row_mm=column_mm * aspect, column_mm=column_mm)

    @cached_property
    def whole(self) -> Box:
        return self.picture.whole

    @cached_property
    def tissue(self) -> Box:
        if self.image is None:
            return self.whole
        box = self.image.breast
        return self.box_around((box.x, box.y), (box.x + box.width, box.y + box.height), _SKIN_MARGIN_MM)

    @cached_property
    def marked_tissue(self) -> Box:
        """The tissue with the lead markers and labels, which fitting never crops."""
        boxes = self.tissue, self.image.fit_box if self.image else self.whole
        top_left = min(box.x for box in boxes), min(box.y for box in boxes)
        bottom_right = max(box.x + box.width for box in boxes), max(box.y + box.height for box in boxes)
        return self.box_around(top_left, bottom_right)

    def box_around(self, one: Point, other: Point, margin_mm: float = 0) -> Box:
        margin = margin_mm / np.array([self.spacing.column_mm, self.spacing.row_mm])
        (left, top), (right, bottom) = np.minimum(one, other) - margin, np.maximum(one, other) + margin
        return Box.clipped(left, top, right, bottom, self.picture.shape)

    def distance_mm(self, one: Point, other: Point) -> float:
        across, down = one[0] - other[0], one[1] - other[1]
        return float(np.hypot(across * self.spacing.column_mm, down * self.spacing.row_mm))


def sheets_of(case: Case, earlier: Sequence[Case] = ()) -> list[Sheet]:
    """Return all of a case, and as priors whatever the hub holds of the patient's earlier ones."""
    current = {image.id for image in case.current_images}
    sheets = [
        Sheet(case, image, image.prior_date, replaced=not image.prior_date and image.id not in current)
        for image in case.live_images
    ]
    sheets += [Sheet(case, page) for page in case.pages.values() if page.id not in case.withdrawn]
    known = {image.pixels_sha256 for image in case.live_images}
    for other in earlier:
        if other.state is State.WITHDRAWN or other.details.patient.conflicts_with(case.details.patient):
            continue
        for image in [*other.current_images, *(each for each in other.live_images if each.prior_date)]:
            if image.pixels_sha256 not in known:
                known.add(image.pixels_sha256)
                sheets.append(Sheet(other, image, image.prior_date or other.details.exam_date))
    return sheets
