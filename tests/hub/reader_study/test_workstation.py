import pytest
from PySide6.QtWidgets import QPushButton

from hub.centre import OWNER
from hub.reader_study.design import Plan
from hub.reader_study.results import Results
from shared.cases.events import Message
from shared.errors import RefusedError
from shared.imaging.marks import MarkKind
from tests.support.seat import Seat


@pytest.mark.slow
def test_a_reader_leaves_her_patient_for_a_study_marks_a_finding_and_comes_back(
    rig, archive, qtbot, monkeypatch
):
    monkeypatch.setattr("hub.workstation.study_session._OFFERS_EVERY_S", 0.5)
    seat, studies = Seat(rig, "A"), rig.hub.studies
    station, panel = seat.station, seat.sidebar.study
    try:
        study = studies.create(Plan(name="Trial", task="findings", cases=archive.cases, readers=["A"]), OWNER)
        studies.add_cad_mode(study.id, "CAD", OWNER)
        studies.start(study.id, OWNER)
        seat.open(archive.cases[0]).press("Ctrl+F")
        seat.click(seat.until(lambda: seat.sidebar.offers.findChild(QPushButton)))
        seat.until(lambda: station.desk.study.reading and station.is_painted)
        assert station.windows[0].patient.text() == "READER STUDY · case 1 of 2"
        assert not any(
            each.isVisible() for each in (seat.sidebar.worklist, seat.sidebar.chat, seat.sidebar.decision)
        )
        assert len(seat.accent(seat.view("LCC")))  # the cue shows at once
        assert not station.controls.actions["Next case"].isEnabled()
        with pytest.raises(RefusedError, match="Nothing goes to a clinic"):
            station.desk.act(Message(text="Hello"), archive.cases[0])

        seat.press("S")
        right = seat.view("RCC")
        seat.drag(right, right.pane.viewport.to_screen(archive.places["RCC"]))
        assert len(seat.accent(seat.view("RCC")))
        seat.click(panel.next)
        assert "Give finding 1 its kind" in panel.problem.text()
        seat.click(panel.kinds[MarkKind.CALCIFICATIONS])
        seat.click(panel.scores[0.6])
        seat.click(panel.next)
        seat.until(lambda: station.desk.study.offer.done == 1 and station.is_painted)
        seat.click(panel.next)
        seat.until(lambda: "every case" in station.desk.study.format_waiting)
        (finding,) = [
            each for rated in Results(rig.hub.database, study.id).rated for each in rated.rating.findings
        ]
        assert (finding.kind, finding.score) == ("calcifications", 0.6)
        assert abs(complex(finding.x, finding.y) - complex(*archive.places["RCC"])) < 1
        assert not any(rig.case(each).reader or rig.case(each).verdicts for each in archive.cases)

        seat.click(panel.leave)
        assert seat.sidebar.worklist.isVisible()
        assert seat.open(archive.cases[1]).station.reading.case.details.patient.id == "SECRET-1"
    finally:
        station.close()
