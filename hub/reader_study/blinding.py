"""A case as a study's reader gets it. It is built up from nothing, so that no new field can slip through."""

from collections.abc import Sequence
from datetime import UTC, date, datetime

import cv2
import numpy as np

from shared.cases.case import Case
from shared.cases.events import CadResult, CadState, Details, Presence
from shared.cases.patients import Patient
from shared.imaging import codestream
from shared.imaging.breast import find_breast
from shared.imaging.mammogram import Mammogram
from shared.imaging.marks import CadFindings, Mark, Partner
from shared.imaging.pictures import Image, Received, Stage
from shared.imaging.views import Modifier, View
from shared.wire.protocol import sha256

_NOBODY = Details(patient=Patient(id="study"), exam_date=date.min)
_ROUTINE = {Modifier.IMPLANT_DISPLACED, Modifier.PARTIAL}
_LOOKS = ("rows", "columns", "kind", "label", "greyscale", "spacing", "hanging", "breast", "auto_window")
_SKIN_MARGIN = 0.02  # of the film's length: 5 mm, for skin and nipple too faint to be outlined
_HEADROOM = 3  # times the bytes that were sent, so that coding again adds next to no error


def alias(reading_id: str, image_id: str) -> str:
    """Different in each reading, so that no case is known again by its ids."""
    return sha256(f"{reading_id}/{image_id}".encode())[:16]


def blinded(case: Case, image_ids: Sequence[str], cues: CadResult | None, reading_id: str) -> Case:
    """With no regions, whose sharpness would show where CAD or an earlier reader looked."""
    blind = Case(
        id=reading_id,
        site=reading_id,
        opened_at=datetime.fromtimestamp(0, UTC),
        details=_NOBODY,
        presence=Presence.NOT_URGENT,
        finished=True,
    )
    for image in (case.images[each] for each in image_ids):
        new_id, held = alias(reading_id, image.id), case.held(image.id)
        blind.images[new_id] = Image(
            id=new_id,
            budget_bytes=held.size_bytes,
            pixels_sha256=sha256(new_id.encode()),
            **{name: getattr(image, name) for name in _LOOKS},
        )
        blind.received[new_id] = Received(layers=1, size_bytes=held.size_bytes, stage=Stage.COMPLETE)
    if cues:
        shown = [each for each in cues.images if each in image_ids]
        images = tuple(alias(reading_id, each) for each in shown)
        blind.cad = CadResult(state=CadState.DONE, images=images, findings=_findings_on(shown, cues))
    return blind


def screening_views(case: Case) -> list[Image]:
    """Return the views that a screening has whatever it shows. Any other would tell that a reader wanted more."""
    seen_first = case.verdicts[0].decision.basis if case.verdicts else case.images
    views: list[Image] = []
    for image in case.current_images:
        label = image.label
        is_routine = (
            image.kind.fills_slot and label.view in (View.CC, View.MLO) and set(label.modifiers) <= _ROUTINE
        )
        is_second_look = image.id not in seen_first and not image.replaces
        is_repeat = any(each.label == label for each in views)
        if is_routine and not (is_second_look and is_repeat):
            views.append(image)
    return views


def _findings_on(image_ids: list[str], cues: CadResult) -> tuple[CadFindings, ...]:
    """With nothing that points to another image."""

    def mended(mark: Mark) -> Mark:
        if mark.partner and (other := cues.images[mark.partner.image]) in image_ids:
            return mark.model_copy(
                update={"partner": Partner(image=image_ids.index(other), mark=mark.partner.mark)}
            )
        return mark.model_copy(update={"partner": None})

    kept = (cues.findings[cues.images.index(each)] for each in image_ids)
    return tuple(each.model_copy(update={"marks": tuple(map(mended, each.marks))}) for each in kept)


def without_labels(image: Image, data: bytes) -> bytes:
    """The codestream again, with all that lies outside the breast made even: a film's label names the patient."""
    pixels = codestream.decode(data)
    breast = find_breast(Mammogram(pixels, image.greyscale, image.spacing, image.label)).mask
    distance = cv2.distanceTransform((~breast).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    distance /= _SKIN_MARGIN * max(breast.shape)
    if not (distance > 1).any():
        return data
    coarse = cv2.resize(pixels, breast.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    air = np.median(coarse[(distance > 0.5) & (distance < 2)])
    pixels[cv2.resize(distance, pixels.shape[::-1], interpolation=cv2.INTER_LINEAR) > 1] = air
    return codestream.join(codestream.encode(pixels, image.greyscale.bits_stored, [_HEADROOM * len(data)]))
