"""Pointing at things, and ordering for them, through the real windows."""

import pytest
from PySide6.QtCore import QRect, Qt
from PySide6.QtTest import QTest

from hub.workstation.ui.monitors import side_by_side
from shared.cases.events import Answer
from shared.cases.findings import Figure, FindingKind, Sector
from shared.cases.lesions import aimed_at, lesions_of
from shared.imaging.marks import CadFindings, Mark, Partner
from shared.imaging.views import label_in
from telemammo.phantom import make_exam
from tests.support.rig import SMALL_MM
from tests.support.seat import report_marks

PLACES = {str(view.mammogram.label): view.place for view in make_exam(SMALL_MM)}


@pytest.mark.slow
def test_a_spot_view_of_a_cad_mark_takes_three_clicks_and_names_its_finding(rig, sit):
    clinic = rig.clinic()
    case_id = rig.send(clinic, pixel_size_mm=SMALL_MM)

    def mass(view, partner):
        x, y = PLACES[view]
        outline = (x - 20, y), (x, y - 15), (x + 20, y), (x, y + 15)
        mark = Mark(
            kind="mass", x=x, y=y, score=0.9, grade="high", shown=True, outline=outline, partner=partner
        )
        return CadFindings(marks=(mark,))

    marks = {"LCC": mass("LCC", Partner(image=1, mark=0)), "LMLO": mass("LMLO", Partner(image=0, mark=0))}
    report_marks(clinic, case_id, marks)
    seat = sit(monitors=side_by_side(1366, 768, 1), cad_at_once=True).open(case_id)
    (tag,) = seat.until(lambda: seat.view("LCC").tags)
    lines = seat.accent(seat.view("LCC"))
    assert tag.text == "CAD · high" and not tag.rect.intersects(
        QRect(*lines.min(axis=0), *(lines.max(axis=0) - lines.min(axis=0)))
    )

    seat.point("LCC", PLACES["LCC"])
    seat.order("LCC spot")
    seat.click(seat.sidebar.decision.send)
    case = seat.until(lambda: (case := clinic.case(case_id)).verdict and case)
    (lesion,) = aimed_at(case, case.verdict.decision, label_in("LCC spot"))
    assert (lesion.side, lesion.kind, lesion.size_mm) == (
        "L",
        FindingKind.MASS,
        pytest.approx((16, 12), abs=0.1),
    )
    assert lesion.findings[0].from_cad and lesion.position.sector is Sector.OUTER

    seat.point("LMLO", PLACES["LMLO"])
    seat.click(seat.sidebar.findings.confirm)
    (lesion,) = seat.until(lambda: [each for each in lesions_of(clinic.case(case_id)) if each.is_confirmed])
    assert len(lesion.findings) == 2 and lesion.position.clock
    seat.point("LCC", PLACES["LCC"])
    seat.press("Del")
    assert "Amend the answer first" in seat.notice


@pytest.mark.slow
def test_findings_are_drawn_measured_moved_linked_and_placed(rig, sit):
    case_id = rig.send(rig.clinic(), pixel_size_mm=SMALL_MM)
    seat = sit().open(case_id)
    panel, (x, y) = seat.sidebar.findings, PLACES["RCC"]

    def lesions():
        seat.until(lambda: not seat.station.desk.pending(case_id))
        return lesions_of(rig.case(case_id))

    seat.press("F", "S")  # a mirrored view must give the same place
    seat.point("RCC", (x - 25, y - 10), (x + 25, y + 10))
    (lesion,) = lesions()
    assert lesion.size_mm == pytest.approx((20, 8), abs=0.2) and lesion.findings[0].point == pytest.approx(
        (x, y), abs=0.5
    )
    assert lesion.findings[0].nipple[0] < x and 20 < lesion.position.nipple_mm < 90
    seat.point("RCC", (x, y), (x, y + 30))
    seat.press("U")
    seat.point("RCC", (x - 15, y + 30), (x + 15, y + 30))
    (lesion,) = lesions()
    assert lesion.size_mm == pytest.approx((12,), abs=0.2) and lesion.findings[0].point[1] == pytest.approx(
        y + 30, abs=0.5
    )

    seat.press("J")
    assert "another view" in seat.notice
    seat.press("Shift+A")
    seat.point("RMLO", PLACES["RMLO"])
    seat.click(panel.link)
    panel.kind.setFocus()
    QTest.keyClick(panel.kind, Qt.Key.Key_Up)
    placing = seat.ask(panel.correct)
    placing.clock.setCurrentText("10 o'clock")
    placing.distance.setValue(45)
    seat.click(placing.go)
    (lesion,) = lesions()
    assert [each.figure for each in lesion.findings] == [Figure.ELLIPSE, Figure.ARROW]
    assert (
        str(lesion)
        == "Finding 1: distortion, 12 mm. Right breast, upper outer, 10 o'clock, 45 mm from the nipple."
    )
    seat.press("Ctrl+Up")
    assert not lesions()[0].is_confirmed
    seat.press("Del")
    assert len(lesions()[0].findings) == 1


def test_a_spot_view_needs_something_to_aim_at_and_each_order_keeps_its_own_finding(rig, sit):
    case_id = rig.send(rig.clinic(), pixel_size_mm=SMALL_MM)
    seat = sit().open(case_id)
    decision = seat.sidebar.decision
    seat.order("RCC spot")
    seat.click(decision.send)
    assert "Mark the finding for RCC spot compression" in decision.text
    for view, wanted in (("RCC", "RCC mag"), ("LCC", "Ultrasound")):
        seat.press("S")
        seat.point(view, PLACES[view])
        seat.order(wanted)
    others = seat.ask(decision.other_orders)
    next(box for box in others.boxes.values() if box.text() == "Retake LMLO").click()
    seat.click(others.go)
    seat.click(decision.send)
    case = seat.until(lambda: (case := rig.case(case_id)).verdict and case)
    sent = case.verdict.decision
    assert sent.answer is Answer.INSTEAD and sent.procedures.retakes == (label_in("LMLO"),)
    aims = [aimed_at(case, sent, view) for view in (label_in("RCC spot"), label_in("RCC mag"), None)]
    assert [[each.number for each in aim] for aim in aims] == [[1], [1], [2]]
