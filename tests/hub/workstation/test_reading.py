"""Whole readings through the real windows, against a real hub and clinic."""

from datetime import date

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from hub.workstation.ui.monitors import side_by_side
from shared.cases import events
from shared.cases.events import Answer, Message, Procedures
from shared.cases.states import State
from shared.files import read_source
from shared.imaging.marks import CadFindings, Mark, Partner
from shared.imaging.pictures import Stage
from shared.imaging.views import ViewLabel
from spoke.service.runner import Service
from telemammo.phantom import make_exam
from tests.support.rig import SMALL_MM
from tests.support.samples import write_dicom
from tests.support.seat import RIGHT, clinic_on_request, report_marks

PLACES = {str(view.mammogram.label): view.place for view in make_exam(SMALL_MM)}


def mark(view, kind="mass", **fields):
    return Mark(kind=kind, x=PLACES[view][0], y=PLACES[view][1], shown=True, **{"score": 0.9} | fields)


def test_a_whole_reading(rig, sit, tmp_path):
    clinic, seat = rig.clinic(), sit()
    assert seat.until(lambda: seat.sidebar.worklist.empty.text() == "No case is waiting.")
    case_id = rig.send(
        clinic, pixel_size_mm=SMALL_MM, patient_name="Rivera^Ana", birth_date=date(1962, 3, 24)
    )
    report_marks(clinic, case_id, {"LCC": CadFindings(marks=(mark("LCC"),))})
    clinic.exams.say(case_id, Message(text="Lump?", proposal=Procedures(ultrasound=True)))
    seat.until(lambda: seat.station.windows[0].alert.text() == "1 new case · 1 unread message")
    rows = seat.sidebar.worklist.list
    QTest.mouseClick(
        rows.viewport(), Qt.MouseButton.LeftButton, pos=rows.visualRect(rows.model().index(0)).center()
    )
    seat.until(lambda: seat.station.is_settled and clinic.case(case_id).reader == "Dr Okafor")
    seat.until(lambda: not clinic.case(case_id).unseen and seat.station.reading.cues)

    assert all(window.patient.text().startswith("Rivera, Ana · P-1") for window in seat.station.windows)
    assert [(each.pane.monitor, each.caption.name) for each in seat.hung] == [
        (0, "RCC"), (1, "RCC"), (1, "LCC"), (1, "RMLO"), (1, "LMLO")
    ]  # fmt: skip
    assert all(each.caption.fidelity.startswith("complete") for each in seat.hung)
    right, left = (seat.frame(each)[..., 0] for each in seat.hung[1:3])
    middle = len(right) // 2
    assert right[middle, -3] > 60 > right[middle, 3] and left[middle, 3] > 60 > left[middle, -3]
    assert seat.grey_at(seat.view("LCC"), PLACES["LCC"]) > 190

    # CAD is a second reader: it says nothing at first, and is shown before a decision goes.
    assert seat.station.controls.actions["CAD"].iconText() == "CAD ready"
    assert not len(seat.accent(seat.view("LCC")))
    decision = seat.sidebar.decision
    seat.point("LCC", (300, 30))
    seat.order("LCC spot")
    QTest.keyClicks(decision.note, "At the lump")
    seat.click(decision.send)
    assert "marks are now shown" in decision.text and not rig.case(case_id).verdicts
    assert seat.station.controls.actions["CAD"].iconText() == "CAD: 1 mark"
    viewport = seat.view("LCC").pane.viewport
    ring_mm = (
        np.hypot(*(seat.accent(seat.view("LCC")) - viewport.to_screen(PLACES["LCC"])).T) / viewport.px_per_mm
    )
    assert 9 < ring_mm.min() < ring_mm.max() < 13
    seat.click(decision.send)
    spot = ViewLabel(side="L", view="CC", modifiers=("spot compression",))
    seat.until(lambda: clinic.case(case_id).wanted == [spot])
    assert set(clinic.case(case_id).verdict.decision.basis.values()) == {Stage.COMPLETE}

    # The view that was asked for reopens the case, and the patient stays until the exam is finished.

    clinic.exams.add(
        case_id,
        [
            clinic.store.keep(
                read_source(
                    write_dicom(tmp_path / "spot.dcm", seed=9, PatientID="P-1", PatientName="Rivera^Ana")
                ),
                75,
            ).changed(label=spot)
        ],
    )
    seat.until(
        lambda: (
            len(seat.hung) == 6 and all(each.caption.fidelity.startswith("complete") for each in seat.hung)
        )
    )
    seat.click(decision.answers[Answer.NO_FURTHER])
    seat.click(decision.send)
    assert "needs the end of the exam" in decision.text
    clinic.exams.finish(case_id)
    seat.until(lambda: seat.station.reading.case.finished)
    seat.click(decision.send)
    assert "a closer look at" in decision.text
    while seat.station.desk.answering.gaps:
        seat.step("Return")
    seat.click(decision.send)
    seat.until(decision.amend.isEnabled)
    assert events.RELEASE_TEXT in seat.sidebar.chat.transcript.toPlainText()

    seat.click(decision.amend)
    seat.press("Ctrl+D")
    seat.until(seat.sidebar.isActiveWindow)
    for _ in range(5):
        if not decision.answers[Answer.WORK_UP].hasFocus():
            QTest.keyClick(seat.sidebar.window().windowHandle(), Qt.Key.Key_Tab)
    QTest.keyClick(seat.sidebar.window().windowHandle(), Qt.Key.Key_Space)
    seat.click(decision.send)
    assert "needs a finding or a note" in decision.text
    QTest.keyClicks(decision.note, "Mass, left")
    seat.click(decision.send)
    seat.until(
        lambda: "amended" in seat.sidebar.chat.transcript.toPlainText() and decision.close_case.isEnabled()
    )
    assert [each.decision.answer for each in rig.case(case_id).verdicts[1:]] == [
        Answer.NO_FURTHER,
        Answer.WORK_UP,
    ]
    assert seat.sidebar.worklist.ids == [case_id]
    closing = seat.ask(decision.close_case)
    seat.until(closing.go.isEnabled)
    seat.click(closing.go)
    seat.until(lambda: not seat.sidebar.worklist.ids)
    assert rig.case(case_id).state is State.CLOSED

    seat.station.save_picture(tmp_path / "picture.png")
    assert (tmp_path / "picture.png").stat().st_size > 100_000
    (kept,) = seat.folder.iterdir()
    assert kept.name == "workstation.json" and "Rivera" not in kept.read_text()


@pytest.mark.slow
def test_every_key_and_tool(rig, sit):
    clinic = rig.clinic()
    seat = sit().open(rig.send(clinic, pixel_size_mm=SMALL_MM))
    titles = []
    while not titles or seat.viewer.step.title != "Overview":
        seat.wheel(1)
        titles.append(seat.viewer.step.title)
    assert list(dict.fromkeys(titles)) == [
        "Both CC", "Both MLO", "Right breast", "Left breast", "Full resolution: CC", "Full resolution: MLO", "Overview"
    ]  # fmt: skip

    seat.press("Space")
    seat.settle()
    place = PLACES["LCC"]
    before, centre = seat.grey_at(seat.view("LCC"), place), seat.view("RCC").pane.cell.centre
    seat.drag(seat.view("RCC"), centre, (centre[0], centre[1] + 100), RIGHT)
    assert seat.grey_at(seat.view("LCC"), place) < before - 15 and not seat.viewer.has_default_windows
    seat.press("A", "I")
    assert seat.grey_at(seat.view("LCC"), place) == pytest.approx(255 - before, abs=1)

    seat.press("I", "H")
    was = [seat.view(name).pane.viewport.to_screen((0, 0)) for name in ("RCC", "LCC")]
    seat.drag(seat.view("RCC"), centre, (centre[0] - 40, centre[1] + 25))
    now = [seat.view(name).pane.viewport.to_screen((0, 0)) for name in ("RCC", "LCC")]
    assert np.subtract(now, was).tolist() == [[-40, 25], [40, 25]]
    for window in seat.station.windows:  # what was slid on the glass is what a fresh painting gives
        canvas = window.canvas.rect().translated(window.canvas.mapTo(window, QPoint()))
        slid = window.screen().grabWindow(window.winId()).toImage().copy(canvas)
        fresh = window.canvas.grab().toImage()
        slid = slid.convertToFormat(fresh.format())
        assert np.abs(np.array(slid.constBits(), int) - np.array(fresh.constBits())).max() <= 1

    seat.press("1")
    assert seat.view("LCC").pane.viewport.zoom == pytest.approx(1)
    seat.press("2")
    glass = seat.station.windows[1].canvas.glass
    assert seat.view("LCC").pane.viewport.px_per_mm == pytest.approx(glass.px_per_mm)
    seat.press("E")
    assert seat.view("RCC").pane.monitor == 1

    actions = seat.station.controls.actions
    keys = [key.toString() for action in actions.values() for key in action.shortcuts()]
    assert len(keys) == len(set(keys)) and all(keys)
    for name in [*actions.keys() - {"Lock"}, "Lock"]:
        actions[name].trigger()
        seat.idle(0)
    assert seat.station.sign_in.isVisible() and not seat.hung


def test_marks_are_stepped_through_with_their_partner_or_an_arc(rig, sit):
    clinic = rig.clinic()
    case_id = rig.send(clinic, pixel_size_mm=SMALL_MM)
    x, y = PLACES["RCC"]
    specks = (x - 5, y), (x + 5, y), (x, y + 5)
    cluster = mark("RCC", "calcifications", score=0.6, grade="low", calcifications=specks)
    findings = {
        "LCC": CadFindings(marks=(mark("LCC", grade="high", partner=Partner(image=1, mark=0)),)),
        "LMLO": CadFindings(
            marks=(mark("LMLO", score=0.8, grade="medium", partner=Partner(image=0, mark=0)),)
        ),
        "RCC": CadFindings(marks=(cluster,), nipple=(x - 100, y)),
        "RMLO": CadFindings(nipple=(90, 355)),
    }
    report_marks(clinic, case_id, findings)
    seat = sit().open(case_id)
    seat.until(lambda: seat.station.reading.cues)
    seat.press("K")
    assert [each.caption.marks for each in seat.hung] == [
        "○ mass (high), also in LMLO",
        "○ mass (medium), also in LCC",
    ]
    seat.press("K", "K")
    seat.settle()
    assert [each.caption.marks for each in seat.hung] == [
        "□ 3 calcifications (low)",
        "no partner; arc 40 mm from the nipple",
    ]
    viewport = seat.view("RMLO").pane.viewport
    arc_mm = (
        np.hypot(*(seat.accent(seat.view("RMLO")) - viewport.to_screen((90, 355))).T) / viewport.px_per_mm
    )
    assert len(arc_mm) > 50 and np.allclose(arc_mm, 40, atol=0.6)

    def reach_mm():
        viewport = seat.view("RCC").pane.viewport
        return (
            np.abs(seat.accent(seat.view("RCC")) - viewport.to_screen((x, y))).max(axis=1)
            / viewport.px_per_mm
        )

    assert np.allclose(reach_mm(), 5, atol=0.6)  # a square, 3 mm clear of the specks
    seat.press("O")
    assert reach_mm().min() < 2
    seat.press("C")
    assert not len(reach_mm())


def test_the_mark_that_is_stepped_to_leads_its_caption(rig, sit):
    clinic = rig.clinic()
    case_id = rig.send(clinic, pixel_size_mm=SMALL_MM)
    marks = mark("LCC"), mark("LCC", "calcifications", score=0.4)
    report_marks(clinic, case_id, {"LCC": CadFindings(marks=marks)})
    seat = sit().open(case_id)
    seat.until(lambda: seat.station.reading.cues)
    seat.press("K", "K")
    assert seat.view("LCC").caption.marks == "□ calcifications · ○ mass"


@pytest.mark.slow
def test_refinement_and_detail_never_move_the_view(rig, sit):

    clinic, paths = clinic_on_request(rig, sending=False), rig.exam(0.15)
    case_id, seat, stages = rig.queue(clinic, paths), sit(), []
    with Service(clinic, with_originals=False):
        seat.until(lambda: seat.station.desk.worklist.rows)
        seat.station.open_case(case_id)
        seat.until(lambda: len(seat.hung) == 5 and all(each.pane.viewport for each in seat.hung))
        seat.press("1", "Down", "Shift+Up")
        matrix, look = seat.view("RCC").pane.viewport.matrix, seat.view("RCC").look
        seat.until(lambda: stages.append(seat.view("RCC").caption.fidelity) or stages[-1] == "complete")
        rig.wait_until_complete(clinic, case_id)
    seat.press("Shift+I")
    assert any(each.text().endswith(" dB") for each in seat.station.room.dialog.findChildren(QLabel))
    seat.station.room.show_dialog(None)

    seat.press("D")
    centre = (600.0, 800.0)
    seat.drag(seat.view("RCC"), seat.view("RCC").pane.viewport.to_screen(centre))
    seat.until(lambda: "detail waits: clinic offline" in seat.view("RCC").caption.state)
    (region,) = seat.until(lambda: rig.case(case_id).regions.values())
    assert region.box.width * 0.15 == pytest.approx(13, abs=0.3)
    exact = look.table[read_source(paths[0]).mammogram.pixels]

    def error(box):
        x, y, width, height = seat.view("RCC").pane.viewport.rect_of(box)
        return np.abs(seat.colours(0)[y : y + height, x : x + width, 0] - exact[box.slices])[5:-5, 5:-5].max()

    assert error(region.box) > 0
    rig.start_sending(clinic, originals=True)
    seat.until(lambda: "detail lossless" in seat.view("RCC").caption.state and seat.station.is_settled)
    assert error(region.box) == 0
    plain = seat.colours(0)
    seat.press("O")
    assert (seat.colours(0) != plain).any()

    seat.press("O", "Shift+O")
    seat.until(lambda: seat.view("RCC").caption.fidelity == "original · lossless")
    assert error(region.box.model_copy(update={"x": region.box.x - 200})) == 0
    assert np.array_equal(seat.view("RCC").pane.viewport.matrix, matrix) and seat.view("RCC").look is look
    seat.press("Shift+D")
    assert "has all that the clinic has" in seat.notice


def test_no_patient_is_shown_under_anothers_name(rig, sit):
    """Each woman's films carry a black square in a place of her own."""
    clinic, random, spots = rig.clinic(), np.random.default_rng(0), {}
    for number in range(5):
        pixels = make_exam(SMALL_MM, number)[1].mammogram.pixels
        spots[f"D-{number}"] = x, y = 40, 200 + 40 * number
        pixels[y - 8 : y + 8, x - 8 : x + 8] = 0
        path = write_dicom(rig.folder / f"{number}.dcm", seed=number, pixels=pixels, PatientID=f"D-{number}")
        rig.send(clinic, [path], patient_id=None)
    seat, seen = sit(), set()
    ids = [row.id for row in seat.until(lambda: seat.station.desk.worklist.rows)]
    for turn in range(40):
        seat.station.open_case(random.choice(ids))
        seat.settle() if turn % 8 == 0 else seat.idle(0)
        banner = seat.station.windows[0].patient.text()
        for hung in (each for each in seat.hung if each.pixels and each.pane.monitor == 0):
            (shown,) = [patient for patient, spot in spots.items() if seat.grey_at(hung, spot) < 20]
            assert shown in banner and shown in seat.sidebar.heading.identity.text()
            seen.add(shown)
    assert len(seen) >= 3


@pytest.mark.slow
def test_a_pinned_message_points_at_the_same_place_at_both_ends(rig, sit):
    clinic = rig.clinic()
    case_id = rig.send(clinic, pixel_size_mm=SMALL_MM)
    seat = sit(monitors=side_by_side(1366, 768, 1)).open(case_id)
    chat, view = seat.sidebar.chat, seat.view("LMLO")
    seat.click(chat.pin_button)
    seat.drag(view, view.pane.viewport.to_screen(PLACES["LMLO"]))
    QTest.keyClicks(chat.typing, "fix this")  # letters that are also shortcuts
    QTest.keyClick(chat.typing, Qt.Key.Key_Return)
    seat.until(lambda: "delivered\nfix this\nPin on LMLO" in chat.transcript.toPlainText())
    (pin,) = [event.fact.pin for event in clinic.history(case_id) if isinstance(event.fact, Message)]
    assert (pin.x, pin.y) == pytest.approx(PLACES["LMLO"], abs=0.2)
    chat.pin_clicked.emit(pin)
    seat.settle()
    (alone,) = seat.hung
    assert seat.accent_centre(alone) == pytest.approx(alone.pane.viewport.to_screen(PLACES["LMLO"]), abs=2)


@pytest.mark.slow
def test_earlier_cases_and_pages_have_their_steps(rig, sit):
    clinic = rig.clinic()
    old = [write_dicom(rig.folder / f"{view}.dcm", view, 7, StudyDate="20200102") for view in ("RCC", "LCC")]
    rig.send(clinic, old, patient_id=None)
    case_id = rig.send(clinic, pixel_size_mm=SMALL_MM, patient_id="D-1")
    clinic.exams.add_pages(case_id, "Report", [np.tile(np.uint8([0, 255]).repeat(100), (260, 1))])
    seat = sit().open(case_id)
    seat.until(
        lambda: {"RCC against 2020-01-02", "Report, page 1"} <= {step.title for step in seat.viewer.steps}
    )
    assert not any(each.caption.caution for each in seat.hung)
    seat.station.do(lambda: seat.viewer.go_to_title("RCC against 2020-01-02"))
    seat.settle()
    assert [(each.caption.name, each.caption.caution) for each in seat.hung] == [
        ("RCC", "PRIOR 2020-01-02"),
        ("RCC", ""),
    ]
    assert all(seat.frame(each).max() > 150 for each in seat.hung)
    seat.station.do(lambda: seat.viewer.go_to_title("Report, page 1"))
    page = seat.until(lambda: seat.hung[0].pixels and seat.hung[0])
    assert seat.grey_at(page, (50, 100)) < 5 and 150 < seat.grey_at(page, (150, 100)) < 200
    assert set(seat.station.reading.basis) == set(rig.case(case_id).images)
