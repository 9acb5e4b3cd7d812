"""From a file that has been read to an image of a case: what is measured on it, and how it hangs."""

from dataclasses import replace

import numpy as np

from shared.dicom.orientation import Directions, hanging_for
from shared.errors import InputError
from shared.files import ImageFile
from shared.imaging.breast import ChestWall, find_breast
from shared.imaging.geometry import MIRROR, UPSIDE_DOWN, Box, Orientation, Spacing
from shared.imaging.greyscale import Greyscale, Window
from shared.imaging.kinds import ImageKind
from shared.imaging.layering import budget_bytes
from shared.imaging.pictures import Digest, Image, Provenance
from shared.imaging.views import Laterality, ViewLabel
from shared.imaging.windowing import tissue_window
from shared.record import Record, new_id
from shared.wire.protocol import DEFAULT_RATIO, sha256


class ImageProperties(Record):
    """All that can be measured of an image before anyone says its side and view."""

    rows: int
    columns: int
    greyscale: Greyscale
    spacing: Spacing | None
    digital: bool
    breast: Box
    auto_window: Window
    pixels_sha256: Digest
    provenance: Provenance | None
    label: ViewLabel | None
    """What its file says."""
    upright: Orientation
    directions: Directions | None
    kind: ImageKind = ImageKind.MAMMOGRAM
    implant: bool | None = None
    pixel_aspect: float = 1.0
    wall: ChestWall = ChestWall.LIKELY
    with_markers: Box | None = None
    always_face_down: bool = False
    """By its source's profile."""

    def hanging(self, label: ViewLabel | None) -> Orientation:
        """Return the turn that hangs it as `label`: by its DICOM tags, unless its chest wall plainly is elsewhere."""
        if label is None:
            return self.upright
        fitted = hanging_from(self.upright, label)
        if self.label and label.side is not self.label.side and self._contradicts_tags(self.label):
            return fitted  # tags that were written for the other breast say nothing of how this one lies
        if tagged := self._tagged_hanging(label):
            return tagged.then(MIRROR) if self._contradicts_tags(label) else tagged
        if self.wall is ChestWall.UNSEEN:
            return MIRROR if self._is_stored_mirrored() else Orientation()
        # Nothing says which end of a sideways view from above is lateral, so it is turned and not mirrored.
        if fitted.transpose and label.view.is_from_above and fitted.mirrors != self._is_stored_mirrored():
            return fitted.then(UPSIDE_DOWN)
        return fitted

    def _tagged_hanging(self, label: ViewLabel) -> Orientation | None:
        return hanging_for(label, self.directions) if self.directions else None

    def _contradicts_tags(self, label: ViewLabel) -> bool:
        if self.wall is not ChestWall.PLAIN or (tagged := self._tagged_hanging(label)) is None:
            return False
        return _walls_are_opposite(tagged, hanging_from(self.upright, label))

    def _is_stored_mirrored(self) -> bool:
        """By the tags under the label that they state, so that another label shows up as a mirroring."""
        tagged = self.label and self._tagged_hanging(self.label)
        return tagged.mirrors if tagged else self.always_face_down

    def image(self, label: ViewLabel, ratio: float) -> Image:
        """Return the image as it joins a case, with a new id and its byte budget at `ratio`."""
        budget = budget_bytes(self.rows * self.columns, self.greyscale.bits_stored, ratio)
        fields = {"id": new_id(), "label": label, "hanging": self.hanging(label), "budget_bytes": budget}
        return Image.model_validate(dict(self) | fields | {"stored_mirrored": self._is_stored_mirrored()})


def measure(source: ImageFile) -> ImageProperties:
    """Find how the image lies, whether it is a negative, and its window."""
    mammogram = source.mammogram
    breast = find_breast(mammogram)
    if breast.negative and not source.polarity_stated:
        greyscale = mammogram.greyscale.model_copy(update={"inverse": not mammogram.greyscale.inverse})
        mammogram = replace(mammogram, greyscale=greyscale)
    rows, columns = mammogram.pixels.shape
    return ImageProperties(
        rows=rows,
        columns=columns,
        greyscale=mammogram.greyscale,
        spacing=mammogram.spacing,
        digital=mammogram.digital,
        breast=breast.box,
        auto_window=tissue_window(mammogram, breast.mask),
        pixels_sha256=sha256(np.ascontiguousarray(mammogram.pixels).data),
        provenance=source.provenance,
        label=mammogram.label,
        upright=breast.upright,
        wall=breast.wall,
        with_markers=breast.with_markers,
        always_face_down=source.face_down,
        directions=source.directions,
        kind=mammogram.kind,
        implant=mammogram.implant,
        pixel_aspect=mammogram.pixel_aspect,
    )


def describe(source: ImageFile, ratio: float = DEFAULT_RATIO) -> Image:
    """For a file that must say its own side and view."""
    if source.mammogram.label is None:
        raise InputError(
            f"{source.name} does not say its side and view. Put them in its name, like LCC or right_mlo."
        )
    return measure(source).image(source.mammogram.label, ratio)


def hanging_from(upright: Orientation, label: ViewLabel) -> Orientation:
    """From a turn that puts the chest wall on the left, which is where a left breast's hangs."""
    return upright.then(MIRROR) if label.side is Laterality.RIGHT else upright


def _walls_are_opposite(one: Orientation, other: Orientation) -> bool:
    between = one.inverse().then(other)
    return between.flip_x and not between.transpose
