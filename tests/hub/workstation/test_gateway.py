"""The hospital's DICOM from the reader's seat, against Orthanc."""

from contextlib import closing

from PySide6.QtCore import Qt

from hub.workstation.ui.gateway import jobs_offered
from tests.support import hospital
from tests.support.rig import Rig
from tests.support.seat import Seat
from tests.support.servers import free_port


def test_a_prior_is_confirmed_and_retrieved_and_the_case_sent_and_printed(tmp_path, qtbot):
    pacs, port = hospital.peer("ORTHANC", priors="get"), free_port()
    dicom = {
        "host": "127.0.0.1",
        "port": port,
        "pacs": {"Main": pacs},
        "printers": {"Laser": hospital.peer("LASER")},
    }
    with (
        hospital.orthanc(tmp_path / "orthanc", pacs, port) as orthanc,
        closing(Rig(tmp_path, dicom=dicom)) as rig,
        closing((seat := Seat(rig)).station),
    ):
        (old,) = hospital.write_study(tmp_path / "old", 1, 1, PatientID="H-9", StudyDate="20240301")
        orthanc.post("/instances", content=old.read_bytes()).raise_for_status()
        seat.open(rig.send(rig.clinic(), hospital.write_study(tmp_path / "today", 2)))

        def show(words):
            offered = seat.until(lambda: dict(jobs_offered(seat.station.desk)))
            seat.station.room.show_dialog(offered[words])
            return seat.station.room.dialog

        priors = show("Find priors in a PACS…")
        seat.until(priors.studies.count)
        priors.studies.setCurrentRow(0)
        assert "H-9" in priors.theirs.text() and priors.differs.isVisible() and not priors.go.isEnabled()
        priors.same_woman.setChecked(True)
        seat.click(priors.go)
        seat.until(lambda: "RCC against 2024-03-01" in [step.title for step in seat.viewer.steps])
        assert seat.station.windows[0].contents.text() == "1 prior exam"

        sending = show("Send to a PACS…")
        seat.click(sending.go)
        assert "original" in seat.until(sending.problem.text)
        sending.lossy.setChecked(True)
        seat.click(sending.go)
        seat.until(lambda: len(orthanc.get("/instances").json()) >= 3)

        printing = show("Print…")
        printing.images.item(0).setCheckState(Qt.CheckState.Unchecked)
        assert printing.go.text() == "Print 1 film"
        seat.click(printing.go)
        seat.until(lambda: "Print LCC on Laser: " in printing.jobs.text())
        seat.station.lock("")
        assert seat.station.room.dialog is None and not printing.isVisible()
