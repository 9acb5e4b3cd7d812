"""What the reader is told of a film's past, of what has been lost, and of what comes after an answer."""

from hub.workstation.rows import row_of
from hub.workstation.ui.monitors import side_by_side
from shared.cases import events
from shared.cases.events import Answer, Message
from shared.files import read_source
from shared.imaging.film_check import FilmWarning
from shared.imaging.marks import CadFindings, Mark
from shared.imaging.views import label_in
from spoke.intake.files import SendOptions, queue_exam
from spoke.service.runner import Service
from spoke.store import case_store
from tests.support import damage
from tests.support.samples import write_dicom
from tests.support.seat import report_marks

LAPTOP = side_by_side(1366, 768, 1)


def tell(clinic, case_id, *facts):
    with clinic.database.write() as connection:
        case_store.queue_events(connection, case_id, facts)


def test_a_caption_says_how_the_film_came_to_be_this_view(rig, sit):
    clinic, (right_cc, left_cc, *_) = rig.clinic(), rig.exam(1.0)

    def keep(path):
        return clinic.store.keep(read_source(path), 75)

    synthetic = write_dicom(
        rig.folder / "synthetic.dcm",
        "LMLO",
        ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"],
        BreastImplantPresent="YES",
        LossyImageCompression="01",
    )
    case_id = queue_exam(clinic, [keep(synthetic)], SendOptions(), print).id
    repeated = keep(left_cc).changed(repeat_reason="blurred", overruled=(FilmWarning.CUT_OFF,))
    clinic.exams.add(case_id, [repeated, keep(right_cc)], finished=True)
    right = next(each for each in clinic.case(case_id).current_images if str(each.label) == "RCC")
    clinic.exams.relabel(case_id, right.id, label_in("LXCCL"))
    rig.wait_until_complete(clinic, case_id)

    seat = sit(monitors=LAPTOP).open(case_id)
    assert seat.view("LXCCL").caption.warnings.startswith("mirrored to fit its label")
    assert seat.view("LCC").caption.warnings.startswith("repeated: blurred · tissue is cut off at an edge")
    caption = seat.view("LMLO synthetic 2D").caption
    assert caption.warnings.startswith("implant") and caption.fidelity.endswith("lossy source")
    assert "lossless" not in caption.fidelity and seat.station.windows[0].caution.text() == "Implant"


def test_a_picture_that_the_hub_has_lost_is_named_and_never_called_complete(rig, sit):
    clinic = rig.clinic(sending=False)
    with Service(clinic, with_originals=False):
        case_id = rig.send(clinic, rig.exam()[:1])
    for layer in (rig.folder / "hub" / "archive").rglob("*"):
        if layer.is_file():
            damage.flip_bit(layer)
    seat = sit(monitors=LAPTOP)
    seat.station.open_case(case_id)
    seat.until(lambda: "RCC was damaged or lost at the hub." in seat.sidebar.decision.text)
    caption = seat.view("RCC").caption
    assert "damaged or lost" in caption.warnings and not caption.fidelity
    assert not seat.station.reading.basis

    rig.start_sending(clinic)
    seat.until(lambda: seat.view("RCC").caption.fidelity == "complete")
    assert "lost" not in seat.sidebar.decision.text + seat.view("RCC").caption.warnings


def test_late_marks_and_a_late_message_bring_a_released_patient_back(rig, sit, monkeypatch):
    clinic = rig.clinic()
    case_id = rig.send(clinic, rig.exam(1.0))
    tell(clinic, case_id, events.CadResult(state="running"))
    seat = sit(monitors=LAPTOP).open(case_id)
    decision, desk = seat.sidebar.decision, seat.station.desk
    seat.until(lambda: "CAD to end" in decision.text)
    seat.step("Return", "Return")
    monkeypatch.setattr("shared.cases.release.CAD_WAIT_S", 0)
    seat.press("Return")
    assert decision.send.text() == "Send the release without CAD"
    seat.click(decision.send)
    closing = seat.until(decision.close_case.isEnabled) and seat.ask(decision.close_case)
    seat.until(closing.go.isEnabled)
    seat.click(closing.go)
    seat.until(lambda: not seat.sidebar.worklist.ids)

    clinic.exams.say(case_id, Message(text="The patient has rung about a lump."))
    seat.until(lambda: seat.sidebar.worklist.ids == [case_id])

    mark = Mark(kind="mass", x=40, y=120, score=1, shown=True)
    report_marks(clinic, case_id, {"LCC": CadFindings(marks=(mark,)), "LMLO": CadFindings(nipple=(90, 150))})
    seat.until(lambda: "CAD marked this exam after" in decision.text)
    assert row_of(desk.worklist, desk.worklist.cases[case_id]).flags.text == "Late CAD marks"
    seat.step("K")
    assert len(seat.accent(seat.view("LCC"))) and not len(seat.accent(seat.view("LMLO")))  # no nipple, no arc
    seat.press("Y", "Ctrl+1", "Ctrl+Return")
    seat.until(lambda: rig.case(case_id).wanted == [label_in("LCC spot")])
    assert rig.case(case_id).verdict.decision.answer is Answer.INSTEAD
