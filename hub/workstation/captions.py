"""What is written above and below each image."""

from typing import NamedTuple

from hub.workstation.desk import Desk
from hub.workstation.display.hanging import Layout
from hub.workstation.display.pixels import Pixels
from hub.workstation.display.presentation import PresentationState, format_ruler, voi_choices
from hub.workstation.display.sheets import Sheet
from hub.workstation.display.viewer import Pane
from hub.workstation.tone import Phrase, Tone
from shared.cases import formatting
from shared.cases.events import CadState, RegionAdded
from shared.cases.formatting import joined
from shared.cases.losses import losses
from shared.imaging.geometry import MIRROR, ORIENTATIONS, QUARTER_TURN, Orientation
from shared.imaging.greyscale import Window
from shared.imaging.pictures import Purpose, Region, raw_bytes

_DETAIL_RATIO, _LOSSLESS_RATIO = 10, 2.5  # for estimates of time alone


class Caption(NamedTuple):
    """The words around one image."""

    name: str
    caution: str = ""
    """That this is not today's view as it was taken: a prior, replaced, flipped, turned or uncalibrated."""
    fidelity: str = ""
    marks: str = ""
    """Rulers, the latest first, then CAD's marks, the one stepped to first."""
    state: str = ""
    """Requests for detail, then size and grey scale."""
    absent: str = ""
    """Why there is no picture."""
    warnings: str = ""
    """How the film came to be this view, and what it may not show."""
    is_held_up: bool = False
    """A request for detail waits for a line that is down, or cannot be met."""


def caption_for(desk: Desk, pane: Pane, pixels: Pixels | None) -> Caption:
    """Return a pane's caption. `pixels` are those painted, so a stage is never claimed before it shows."""
    reading, sheet = desk.reading, pane.sheet
    assert reading
    if sheet is None or pane.viewport is None:
        is_due = not reading.case.finished and reading.viewer.step.layout is not Layout.ROWS
        return Caption(str(pane.slot), absent="Not taken yet" if is_due else "Not in this exam")
    look = reading.viewer.look(sheet)
    caution = [
        f"PRIOR {sheet.prior_date}" if sheet.prior_date else "",
        "REPLACED" if sheet.replaced else "",
        _TURNS[look.turn],
        "uncalibrated" if sheet.image and not sheet.is_calibrated else "",
    ]
    marks = [cue.words for cue in sorted(reading.cues_on(sheet), key=reading.is_in_focus, reverse=True)]
    cad = sheet.case.cad
    if sheet.is_current and cad.state is CadState.DONE and cad.on(sheet.picture.id) is None:
        marks = ["CAD not run on this view"]
    elif (focus := reading.focus) and focus.opposite is sheet and (arc := focus.arc):
        marks.insert(0, f"no partner; arc {arc[1]:.0f} mm from the nipple")
    size = "1:1" if abs(pane.viewport.zoom - 1) < 1e-6 else f"zoom {pane.viewport.zoom:.0%}"
    if sheet.is_calibrated and abs(pane.viewport.framing.magnification - 1) < 1e-6:
        size = "true size"
    rulers = [format_ruler(sheet, ruler) for ruler in reversed(reading.rulers_on(sheet))]
    detail = _detail(desk, sheet)
    state = [detail.text, size, _format_voi(sheet, look), "inverted" if look.inverted else ""]
    fidelity = _fidelity(sheet, pixels) if pixels else ""
    if pixels and not pixels.is_sharp_at(pane.viewport.zoom):
        fidelity = _why_absent(desk, sheet)
    return Caption(
        name=sheet.name,
        caution=joined(caution),
        fidelity=fidelity,
        marks=joined(rulers + marks),
        state=joined(state),
        absent="" if pixels else _why_absent(desk, sheet),
        warnings=joined(_warnings(sheet)),
        is_held_up=detail.tone is Tone.WARNING,
    )


def details_of(sheet: Sheet) -> dict[str, str]:
    """Return all that is known of a sheet's pixels, by heading."""
    case, image, rows, columns = sheet.case, sheet.image, *sheet.picture.shape
    held, raw = case.held(sheet.picture.id), raw_bytes(rows * columns, sheet.greyscale.bits_stored)
    psnr_db, spacing = case.tissue_psnr_db.get(sheet.picture.id), sheet.spacing
    details = {
        "Exam": str(sheet.prior_date or case.details.exam_date),
        "Stage": case.stage_of(sheet.picture.id).words,
        "Received": f"{formatting.size(held.size_bytes)}, {raw / held.size_bytes:.0f}:1"
        if held.size_bytes
        else "",
        "Readable at": formatting.size(held.plan.readable_bytes) if held.plan else "",
        "Tissue PSNR when complete": f"{psnr_db:.1f} dB" if psnr_db else "",
        "Pixels": f"{columns} by {rows}, {sheet.greyscale.bits_stored} bits",
        "Pixel size": f"{spacing.column_mm:.3f} by {spacing.row_mm:.3f} mm"
        if sheet.is_calibrated
        else "not known",
        "Source": "compressed with loss before the clinic got it" if image and image.was_lossy else "",
        "Take note": "\n".join(_warnings(sheet)),
    }
    return {heading: words for heading, words in details.items() if words}


def asked_regions(desk: Desk, sheet: Sheet) -> list[Region]:
    """Return the regions that readers asked for, queued ones included. An original answers them all."""
    if sheet.case.original_of(sheet.picture.id):
        return []
    queued = [fact.region for fact in desk.pending(sheet.case.id) if isinstance(fact, RegionAdded)]
    regions = (*sheet.case.regions.values(), *queued)
    return [each for each in regions if each.image == sheet.picture.id and each.purpose is not Purpose.CAD]


def _detail(desk: Desk, sheet: Sheet) -> Phrase:
    """How the latest request that is still open stands."""
    case, regions = sheet.case, asked_regions(desk, sheet)
    region = next((each for each in reversed(regions) if not case.held(each.id).lossless), None)
    if region is None:
        return Phrase(f"detail {_exact(sheet)}" if regions else "")
    what = "original" if region.purpose is Purpose.ORIGINAL else "detail"
    if region.id in case.unavailable:
        return Phrase(f"{what} cannot be sent", Tone.WARNING)
    raw = raw_bytes(region.box.width * region.box.height, sheet.greyscale.bits_stored)
    held = case.held(region.id)
    if held.layers:
        what = f"detail {raw / held.size_bytes:.0f}:1, {_exact(sheet)}"
    if not desk.line.is_online:
        return Phrase(f"{what} waits: hub offline", Tone.WARNING)
    if desk.worklist.is_offline(case.site_name):
        return Phrase(f"{what} waits: clinic offline", Tone.WARNING)
    is_last = held.layers or region.purpose is Purpose.ORIGINAL
    seconds = desk.worklist.seconds_for(case.site_name, raw / (_LOSSLESS_RATIO if is_last else _DETAIL_RATIO))
    return Phrase(f"{what} coming" + (f", about {formatting.duration(max(1, seconds))}" if seconds else ""))


def _exact(sheet: Sheet) -> str:
    """Pixels that lost detail before the clinic had them are never called lossless."""
    return "as received" if sheet.image and sheet.image.was_lossy else "lossless"


def _fidelity(sheet: Sheet, pixels: Pixels) -> str:
    received = pixels.plan.received
    if sheet.image and sheet.image.was_lossy:
        return joined([_exact(sheet) if received.lossless else received.stage.words, "lossy source"])
    if received.lossless:
        return joined([received.stage.words, _exact(sheet)])
    is_short = sheet.is_current and not received.stage.reaches(sheet.case.release_stage)
    return received.stage.words + (f", not yet {sheet.case.release_stage.words}" if is_short else "")


def _warnings(sheet: Sheet) -> list[str]:
    own = {sheet.picture.id, *(region.id for region in sheet.case.regions_of(sheet.picture.id))}
    lost = [loss.text for loss in losses(sheet.case) if loss.picture in own]
    if sheet.image is None:
        return lost
    plan, is_exact = sheet.case.held(sheet.image.id).plan, sheet.case.original_of(sheet.image.id)
    shortfall = [plan.shortfall.words] if plan and plan.shortfall and not is_exact else []
    return [*sheet.image.cautions, *(["implant"] if sheet.image.implant else []), *shortfall, *lost]


def _why_absent(desk: Desk, sheet: Sheet) -> str:
    if not desk.line.is_online:
        return "Waiting for the hub"
    if sheet.picture.id in sheet.case.unavailable:
        return "The clinic cannot send it"
    if sheet.case.held(sheet.picture.id).layers:
        return desk.pixel_cache.failure(sheet) or "Loading…"
    return (
        "Waiting: the clinic is offline" if desk.worklist.is_offline(sheet.case.site_name) else "On its way"
    )


def _format_voi(sheet: Sheet, look: PresentationState) -> str:
    if look.voi is sheet.auto_window:
        return ""
    named = next((name for name, voi in voi_choices(sheet) if voi == look.voi), "")
    return named or (
        f"W {look.voi.width:.0f} L {look.voi.center:.0f}" if isinstance(look.voi, Window) else ""
    )


def _format_turn() -> dict[Orientation, str]:
    words = {}
    for start, mirrored in ((Orientation(), ""), (MIRROR, "mirrored")):
        for degrees in (0, 90, 180, 270):
            words[start] = joined([mirrored, f"turned {degrees}°" if degrees else ""])
            start = start.then(QUARTER_TURN)
    assert len(words) == len(ORIENTATIONS)
    return words


_TURNS = _format_turn()
