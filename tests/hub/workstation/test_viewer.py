"""Hanging, geometry, pictures and the worklist, with no window and no hub."""

import subprocess
import sys
import time
from datetime import UTC, date, datetime, timedelta

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.workstation.bell import Bell
from hub.workstation.display import pixel_cache
from hub.workstation.display.film import white_edges
from hub.workstation.display.hanging import Layout
from hub.workstation.display.pixels import DecodePlan, decode, render
from hub.workstation.display.sheets import sheets_of
from hub.workstation.display.viewer import DisplayArea, MonitorLayout, Viewer
from hub.workstation.display.viewport import Rect
from hub.workstation.tone import Tone
from hub.workstation.worklist import Scope, Worklist, WorklistFilter
from shared.cases.case import Case, RecordedDecision
from shared.cases.events import Decision, Details
from shared.cases.patients import Patient
from shared.errors import UnreachableError
from shared.imaging import codestream
from shared.imaging.geometry import ORIENTATIONS, Box, Spacing
from shared.imaging.greyscale import Greyscale, Window
from shared.imaging.pictures import Image, Purpose, Received, Region
from shared.imaging.views import STANDARD_VIEWS, ViewLabel, label_in
from shared.record import new_id
from shared.wire.api import SiteLine, Update
from telemammo.phantom import make_view
from tests.support.rig import wait_for


def image(label=STANDARD_VIEWS[0], rows=4600, columns=2800, **fields):
    usual = {
        "greyscale": Greyscale(bits_stored=12),
        "spacing": Spacing.square(0.05),
        "hanging": ORIENTATIONS[0],
        "breast": Box(x=0, y=rows // 10, width=columns * 3 // 4, height=rows * 3 // 4),
        "auto_window": Window(center=2048, width=4096),
    }
    return Image(
        id=new_id(),
        rows=rows,
        columns=columns,
        label=label,
        budget_bytes=1,
        pixels_sha256=new_id() * 4,
        **usual | fields,
    )


def case_of(*images, name="Doe^Jane", waited_min=0, **fields):
    details = Details(patient=Patient(id="P-1", name=name), exam_date=date.today())
    usual = {
        "presence": "waiting",
        "finished": True,
        "site_name": "Ridge",
        "images": {each.id: each for each in images},
    }
    opened = datetime.now(UTC) - timedelta(minutes=waited_min)
    return Case(id=new_id(), site=new_id(), opened_at=opened, details=details, **usual | fields)


LABELS = st.sampled_from(
    [
        *STANDARD_VIEWS,
        ViewLabel(side="L", view="ML"),
        ViewLabel(side="R", view="CC", modifiers=("magnification",)),
    ]
)
IMAGES = st.builds(
    image,
    LABELS,
    st.integers(500, 3000),
    st.integers(500, 3000),
    hanging=st.sampled_from(ORIENTATIONS),
    spacing=st.sampled_from([None, Spacing.square(0.07), Spacing(row_mm=0.1, column_mm=0.06)]),
    prior_date=st.sampled_from([None, None, date(2020, 1, 2), date(2022, 1, 2)]),
)
WALLS = st.sampled_from(
    [
        MonitorLayout(),
        MonitorLayout((DisplayArea(1700, 2400, 6, 60, 50), DisplayArea(1920, 1000, 4, 40, 30)), 0),
        MonitorLayout((DisplayArea(1030, 700, 4, 40, 30),), 0),
    ]
)


@settings(max_examples=25)
@given(st.lists(IMAGES, min_size=1, max_size=8), WALLS)
def test_stepping_shows_every_image_whole_and_the_sweep_covers_all_tissue(images, wall):
    sheets = sheets_of(case_of(*images))
    viewer, shown = Viewer(sheets, True, wall), set()
    unswept = {
        sheet.key: np.ones(sheet.picture.shape, bool)[sheet.picture.breast.slices]
        for sheet in sheets
        if sheet.is_current
    }
    while True:
        for pane in (pane for pane in viewer.panes() if pane.viewport):
            viewport, breast = pane.viewport, pane.sheet.picture.breast
            x, y, width, height = frame = viewport.mount.frame
            if viewer.step.layout is Layout.SWEEP:
                assert viewport.zoom == pytest.approx(1)
                corners = np.rint([viewport.to_source((x, y)), viewport.to_source((x + width, y + height))])
                (left, top), (right, bottom) = (
                    (np.sort(corners, axis=0) - (breast.x, breast.y)).clip(0).astype(int)
                )
                unswept[pane.sheet.key][top:bottom, left:right] = False
            else:
                assert np.allclose(viewport.rect_of(breast).overlap(frame), viewport.rect_of(breast), atol=1)
                assert pane.sheet.is_current or viewer.step.title != "Overview"
                shown.add(pane.sheet.key)
        viewer.advance(1)
        if viewer.step is viewer.steps[0]:
            break
    assert shown == {sheet.key for sheet in sheets}
    assert not any(left.any() for left in unswept.values())


@given(
    IMAGES,
    st.sampled_from(ORIENTATIONS),
    st.floats(0.5, 3),
    st.tuples(st.floats(0, 2000), st.floats(0, 2500)),
)
def test_zoom_keeps_its_point_and_millimetres_are_the_same_both_ways(picture, turn, factor, about):
    (sheet,) = sheets_of(case_of(picture.model_copy(update={"prior_date": None})))
    viewer = Viewer([sheet], True, MonitorLayout())
    viewer.turn(turn)
    point = viewer.main_pane().viewport.to_source(about)
    viewer.zoom(viewer.main_pane(), factor, about)
    viewport = viewer.main_pane().viewport
    assert viewport.to_screen(point) == pytest.approx(about, abs=2.5)
    on_glass = np.hypot(*np.subtract(viewport.to_screen((10, 20)), viewport.to_screen((310, 420))))
    assert on_glass / viewport.px_per_mm == pytest.approx(sheet.distance_mm((10, 20), (310, 420)))


def with_region(box):
    """A flat picture, and a lossless region that holds one bright speck."""
    picture = image(rows=512, columns=384)
    region = Region(id=new_id(), image=picture.id, box=box, purpose=Purpose.REQUEST)
    flat = np.full(picture.shape, 1000, np.uint16)
    specked = flat.copy()
    specked[200:208, 104:112] = 4000
    data = {
        each: codestream.join(codestream.encode(pixels, 12, [None], reversible=True))
        for each, pixels in ((picture.id, flat), (region.id, specked[box.slices]))
    }
    held = {picture.id: Received(layers=1, size_bytes=100, stage="complete")}
    held[region.id] = Received(layers=1, size_bytes=100, lossless=True)
    return sheets_of(case_of(picture, regions={region.id: region}, received=held))[0], data


@pytest.mark.parametrize("level", [0, 1, 2, 3])
@pytest.mark.parametrize(
    "box", [Box(x=67, y=153, width=91, height=102), Box(x=0, y=0, width=384, height=512)]
)
def test_a_region_lands_in_its_place_at_every_resolution(level, box):
    sheet, data = with_region(box)
    plan = DecodePlan.of(sheet)
    pixels = decode(plan, {part: data[part[0]] for part in plan.parts}, sheet, level, None)
    greys = render(pixels, np.eye(3), Rect(0, 0, 384, 512), (np.arange(65536) // 16).astype(np.uint8), False)
    weight = greys - 62.0
    centre = [np.average(each + 0.5, weights=weight) for each in np.indices(weight.shape)]
    assert centre == pytest.approx([204, 108], abs=0.3)


def test_the_pixel_cache_retries_and_lets_go(monkeypatch):
    monkeypatch.setattr(pixel_cache, "_RETRY_S", 0.05)
    sheet, data = with_region(Box(x=67, y=153, width=91, height=102))
    online = []

    def fetch(_, picture, size_bytes):
        if not online:
            raise UnreachableError("No hub.")
        return data[picture]

    box = pixel_cache.PixelCache(fetch, lambda: None)
    box.want([(sheet, 2)], [], [])
    assert wait_for(lambda: box.failure(sheet)) == "No hub."
    online.append(True)
    wait_for(lambda: box.is_idle)
    assert box.pixels(sheet).levels[0].shape == (512, 384) and not box.failure(sheet)
    monkeypatch.setattr(pixel_cache, "MEMORY_BYTES", 0)
    box.want([(sheet, 2)], [], [])
    assert box.pixels(sheet).finest == 2
    box.want([], [], [sheet])
    assert box.pixels(sheet) is None
    box.close()


def test_a_want_of_memory_is_told_and_tried_again(monkeypatch):
    monkeypatch.setattr(pixel_cache, "_RETRY_S", 0.05)
    sheet, data = with_region(Box(x=67, y=153, width=91, height=102))
    has_room = []

    def fetch(_, picture, size_bytes):
        if not has_room:
            raise MemoryError
        return data[picture]

    cache = pixel_cache.PixelCache(fetch, lambda: None)
    cache.want([(sheet, 0)], [], [])
    assert wait_for(lambda: cache.failure(sheet)).startswith("Out of memory")
    has_room.append(True)
    assert wait_for(lambda: cache.pixels(sheet)).finest == 0
    cache.close()


def with_prior():
    larger = Box(x=0, y=100, width=2600, height=4400)
    priors = [image(label, prior_date=date(2022, 1, 2), breast=larger) for label in STANDARD_VIEWS]
    return sheets_of(case_of(*map(image, STANDARD_VIEWS), *priors))


@pytest.mark.parametrize("wall", [MonitorLayout(), MonitorLayout((DisplayArea(1030, 700, 4, 40, 30),), 0)])
def test_each_view_hangs_above_its_prior_at_one_scale(wall):
    viewer = Viewer(with_prior(), True, wall)
    viewer.go_to_title("Today above 2022-01-02")
    panes = viewer.panes()
    assert len(panes) == 8 and len({pane.viewport.px_per_mm for pane in panes}) == 1
    assert not any(pane.is_large for pane in panes)
    for now, then in zip(panes[:4], panes[4:], strict=True):
        assert now.sheet.is_current and then.sheet.prior_date and now.sheet.name == then.sheet.name
        assert (now.monitor, now.cell.x) == (then.monitor, then.cell.x) and now.cell.y < then.cell.y


def test_the_prior_takes_a_views_place_and_scale_until_the_next_step():
    viewer = Viewer(sheets := with_prior(), True, MonitorLayout())
    viewer.advance(1)
    viewer.zoom(viewer.panes()[0], 2, (900, 700))
    framings = [pane.viewport.framing for pane in viewer.panes()]
    viewer.flip_to_prior()
    viewer.rehang(sheets, True)
    assert [(pane.sheet.name, bool(pane.sheet.prior_date)) for pane in viewer.panes()] == [
        ("RCC", True),
        ("LCC", True),
    ]
    assert [pane.viewport.framing for pane in viewer.panes()] == framings
    viewer.advance(1)
    assert viewer.step.title == "Both MLO" and all(sheet.is_current for sheet in viewer.step.sheets)


@pytest.mark.parametrize("has_band", [True, False])
def test_a_white_edge_is_masked_across_the_muscle_and_the_muscle_never(has_band):
    pixels = make_view(label_in("LMLO"), 0.4).mammogram.pixels
    pixels[:60, :60] = np.maximum(pixels[:60, :60], np.linspace(4000, 3400, 60)[:, None])
    if has_band:
        pixels[:10] = 4095
        pixels[10:60, :60] -= 300
    picture = image(label_in("LMLO"), *pixels.shape, auto_window=Window(center=2048, width=3000))
    masked = np.zeros(pixels.shape, np.uint8)
    for outline in white_edges(picture, {0: pixels}):
        cv2.fillPoly(masked, [outline.astype(np.int32)], 1)
    assert masked[:10].all() if has_band else not masked.any()
    assert not masked[14:].any()


def test_fitting_shows_the_lead_marker():
    marker = Box(x=0, y=100, width=2700, height=3900)
    viewer = Viewer(sheets_of(case_of(image(with_markers=marker))), True, MonitorLayout())
    viewport = viewer.main_pane().viewport
    assert np.allclose(
        viewport.rect_of(marker).overlap(viewport.mount.frame), viewport.rect_of(marker), atol=1
    )


def test_the_bell_rings_for_news_and_again_each_minute_while_anyone_is_overdue():
    clock = [0]
    bell = Bell(lambda: clock[0])
    assert bell.notice(7, waiting=1, unread=0, overdue=0) == ""
    assert bell.notice(8, waiting=2, unread=0, overdue=0) == "2 patients waiting"
    rung = []
    for clock[0] in range(10, 200, 10):
        rung.append(bell.notice(8, waiting=2, unread=0, overdue=1))
    assert list(filter(None, rung)) == ["2 patients waiting · 1 overdue"] * 3


def test_the_worklist_orders_filters_and_alerts_by_the_hubs_clock():
    coming = image().model_copy(update={"budget_bytes": 42_000})
    decision = Decision(answer="cannot_judge", basis={}, revision=0)
    verdict = RecordedDecision(id=new_id(), reader="Dr Lind", at=datetime.now(UTC), decision=decision)
    decided, gone = (
        case_of(waited_min=90, state="answered", verdicts=[verdict]),
        case_of(waited_min=60, presence="gone", name="Müller^Eva"),
    )
    long, short = case_of(coming, waited_min=10), case_of(coming, waited_min=2)
    taken = case_of(waited_min=5, reader="Dr Lind")
    worklist = Worklist()

    def take(cases, ahead_min=0, online=True):
        line = SiteLine(name="Ridge", online=online, rate_bps=33_600)
        summaries = tuple(case.summary() for case in cases)
        worklist.take(
            Update(
                seq=1, clock=time.time() + 60 * ahead_min, overdue_minutes=15, sites=(line,), cases=summaries
            )
        )

    take([decided, gone, long, taken])
    assert worklist.alert == ("", Tone.ACCENT)
    take([short])
    assert worklist.alert == ("1 new case", Tone.ACCENT)
    assert [row.id for row in worklist.rows] == [each.id for each in (long, taken, short, gone, decided)]
    assert [worklist.neighbour(each.id, 1) for each in (long, short, decided)] == [short.id, gone.id, long.id]
    assert [worklist.format_transfer(each.summary()) for each in (long, short)] == [
        "receiving, readable in 10 s",
        "receiving, readable in 20 s",
    ]
    worklist.filter = WorklistFilter("MÜL ev")
    assert [row.id for row in worklist.rows] == [gone.id]
    worklist.filter = WorklistFilter(scope=Scope.DECIDED)
    take([], ahead_min=6, online=False)
    assert [row.id for row in worklist.rows] == [decided.id]
    assert worklist.alert == ("1 patient waiting over 15 min", Tone.URGENT)
    assert worklist.format_transfer(long.summary()) == "receiving, clinic offline"


def test_the_desk_needs_no_qt_and_no_server():
    script = "import sys, hub.workstation.standing; sys.exit(bool({'PySide6', 'fastapi'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
