"""Filling the form from an appointment, and registering a patient for a digital unit."""

from dataclasses import replace

import pytest

from shared.cases.patients import Identity
from shared.errors import InputError
from spoke.intake.tray import Tray
from spoke.settings import ReceiverSettings, SpokeSettings
from spoke.sources import Arrival
from spoke.sources.appointments import Appointment
from spoke.station.model.form import Form
from spoke.station.model.session import StationSession
from tests.support.samples import LABELS, cases, labels, write_dicom, write_films
from tests.support.station import DOE, until

pytestmark = pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")

TABLE = """patient_id,name,birth_date,time,accession,phone
P-2,"Brown, Ruth",1958-07-01,10:00,A-2,555 0102
P-1,"Doe, Jane",1962-03-24,09:30,A-1,555 0101
"""
BOOKED = Appointment(
    patient=Identity(id="P-1", name="Doe^Jane", birth_date="1962-03-24"),
    accession="A-1",
    study_uid="1.2.3",
    phone="555 0101",
)


def test_a_table_that_is_set_in_the_window_fills_the_form(clinic, hands, tmp_path):
    (clinic.folder / "settings.toml").write_text("[files]\npixel_size_mm = 0.4\n")
    tech = hands(clinic)
    assert not tech.exam.heading.appointments_button.isVisible()
    tech.click(tech.station.settings_button)
    tech.prompt().fields[0].appointments.path.setText(str(tmp_path / "today.csv"))
    tech.answer("Save")
    assert SpokeSettings.load(clinic.folder).appointments == tmp_path / "today.csv"
    tech.click(tech.exam.heading.appointments_button)
    until(lambda: "type the details" in tech.prompt().fields[0].list.empty_text)
    tech.answer("Cancel")

    (tmp_path / "today.csv").write_text(TABLE)
    tech.drop(write_films(tmp_path))
    for expected in (["Doe, Jane", "Brown, Ruth"], ["Brown, Ruth", "Doe, Jane"]):
        tech.click(tech.exam.heading.appointments_button)
        entries = tech.prompt().fields[0].list
        assert [entry.title for entry in until(lambda entries=entries: entries.entries)] == expected
        tech.click_row(entries, 0)
        assert tech.exam.details.fields["name"].text() == expected[0]
        if not cases(clinic):
            tech.click(tech.exam.send_button)
            tech.click(tech.exam.next_button)
            until(lambda: tech.case is None)
    (sent,) = cases(clinic)
    assert (sent.details.patient.id, sent.details.accession, sent.details.phone) == ("P-1", "A-1", "555 0101")
    tech.type(patient_id="P-3")
    assert [tech.exam.details.fields[name].text() for name in ("accession", "phone")] == ["", ""]


def test_nothing_typed_for_one_patient_stays_when_another_is_picked():
    assert Form("P-9", symptoms="lump", phone="555 0109").for_appointment(BOOKED) == Form().for_appointment(
        BOOKED
    )
    assert Form(symptoms="lump").for_appointment(BOOKED).symptoms == "lump"


@pytest.mark.parametrize(("typed_id", "order"), [("P-1", ("1.2.3", "A-1")), ("P-7", ("", ""))])
def test_an_appointments_study_goes_only_with_its_patient(clinic, typed_id, order):
    draft = StationSession(clinic).draft
    draft.fill_in(replace(Form().for_appointment(BOOKED), patient_id=typed_id))
    details = draft.register("Ama").details
    assert (details.study_uid, details.accession) == order


def test_a_units_images_join_the_patient_who_was_registered(clinic, hands, tmp_path):
    receiver = ReceiverSettings(callers=["UNIT"], worklist=True)
    clinic.settings = clinic.settings.model_copy(update={"receiver": receiver})
    tech = hands(clinic)
    tech.type(**DOE, symptoms="pain")
    assert tech.exam.send_button.text() == "Register"
    tech.click(tech.exam.send_button)
    until(lambda: "Registered, no film yet" in tech.row())
    assert not tech.exam.send_button.isEnabled()
    again = StationSession(clinic).draft
    again.fill_in(Form(*DOE.values()))
    with pytest.raises(InputError, match="registered already"):
        again.register("Ama")

    for view in LABELS:
        path = write_dicom(tmp_path / view, view, PatientID="P-1")
        (held,) = Tray(clinic).read(Arrival(path, clinic.settings.files, view))
        clinic.exams.route(held.film(held.scan.label, clinic.ratio()))
    until(lambda: len(tech.case.live_images) == 4)
    tech.click(tech.exam.send_button)
    until(lambda: tech.case.finished)
    (case,) = cases(clinic)
    assert (labels(case.live_images), case.details.history.symptoms) == (list(LABELS), "pain")
