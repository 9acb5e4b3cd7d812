"""What is written above and below each image."""

from typing import NamedTuple

from hub.workstation.desk import Desk
from hub.workstation.display.pixels import Pixels
from hub.workstation.display.presentation import PresentationState, format_ruler, voi_choices
from hub.workstation.display.sheets import Sheet
from hub.workstation.display.viewer import Pane
from shared.cases import formatting
from shared.cases.events import CadState, RegionAdded
from shared.cases.formatting import joined
from shared.imaging.geometry import MIRROR, ORIENTATIONS, QUARTER_TURN, Orientation
from shared.imaging.greyscale import Window
from shared.imaging.pictures import Purpose, Region, Stage, raw_bytes

_DETAIL_RATIO, _LOSSLESS_RATIO = 10, 2.5  # for estimates of time alone


class Caption(NamedTuple):
    name: str
    caution: str = ""
    """That this is not today's view as it was taken: a prior, replaced, mirrored, turned or uncalibrated."""
    fidelity: str = ""
    marks: str = ""
    """Rulers, the latest first, then CAD's marks, the one stepped to first."""
    state: str = ""
    """Requests for detail, then grey scale and size."""
    absent: str = ""
    """Why there is no picture."""


def caption_for(desk: Desk, pane: Pane, pixels: Pixels | None) -> Caption:
    """`pixels` are those painted, so a stage is never claimed before it shows."""
    reading, sheet = desk.reading, pane.sheet
    assert reading
    if sheet is None or pane.viewport is None:
        return Caption(
            str(pane.slot), absent="Not in this exam" if reading.case.finished else "Not taken yet"
        )
    look = reading.viewer.look(sheet)
    caution = [
        f"PRIOR {sheet.prior_date}" if sheet.prior_date else "",
        "REPLACED" * sheet.replaced,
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
    rulers = [format_ruler(sheet, ruler) for ruler in reversed(look.rulers)]
    state = [format_detail(desk, sheet), size, _format_voi(sheet, look), "inverted" * look.inverted]
    fidelity = _fidelity(sheet, pixels) if pixels else ""
    absent = "" if pixels else _why_absent(desk, sheet)
    return Caption(sheet.name, joined(caution), fidelity, joined(rulers + marks), joined(state), absent)


def asked_regions(desk: Desk, sheet: Sheet) -> list[Region]:
    """Those that readers asked for, queued ones included. An original that has come answers them all."""
    if sheet.case.original_of(sheet.picture.id):
        return []
    queued = [fact.region for fact in desk.pending(sheet.case.id) if isinstance(fact, RegionAdded)]
    regions = (*sheet.case.regions.values(), *queued)
    return [each for each in regions if each.image == sheet.picture.id and each.purpose is not Purpose.CAD]


def format_detail(desk: Desk, sheet: Sheet) -> str:
    """How the latest request that is still open stands."""
    case, regions = sheet.case, asked_regions(desk, sheet)
    region = next((each for each in reversed(regions) if not case.held(each.id).lossless), None)
    if region is None:
        return "detail lossless" if regions else ""
    what = "original" if region.purpose is Purpose.ORIGINAL else "detail"
    raw = raw_bytes(region.box.width * region.box.height, sheet.greyscale.bits_stored)
    held = case.held(region.id)
    if held.layers:
        what = f"detail {raw / held.size_bytes:.0f}:1, lossless"
    if not desk.line.is_online:
        return f"{what} waits: hub offline"
    if desk.worklist.is_offline(case.site_name):
        return f"{what} waits: clinic offline"
    is_last = held.layers or region.purpose is Purpose.ORIGINAL
    seconds = desk.worklist.seconds_for(case.site_name, raw / (_LOSSLESS_RATIO if is_last else _DETAIL_RATIO))
    return f"{what} coming" + (f", about {formatting.duration(max(1, seconds))}" if seconds else "")


def _fidelity(sheet: Sheet, pixels: Pixels) -> str:
    received = pixels.plan.received
    ratio = (
        raw_bytes(sheet.picture.rows * sheet.picture.columns, sheet.greyscale.bits_stored)
        / received.size_bytes
    )
    words = [received.stage.words, "lossless" if received.lossless else f"{ratio:.0f}:1"]
    psnr_db = sheet.case.tissue_psnr_db.get(pixels.plan.picture)
    if (
        psnr_db and received.stage is Stage.COMPLETE and not received.lossless
    ):  # it was measured on all layers
        words.append(f"{psnr_db:.1f} dB")
    if sheet.image and sheet.image.provenance and sheet.image.provenance.was_lossy:
        words.append("lossy source")
    return joined(words)


def _why_absent(desk: Desk, sheet: Sheet) -> str:
    if not desk.line.is_online:
        return "Waiting for the hub"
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
