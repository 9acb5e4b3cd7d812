from datetime import date, timedelta

import pytest

from shared.cases.events import Opened
from spoke import lookup
from spoke.clinic import Clinic

PATIENTS = {"00-417": "Müller^Zoë", "4170": "O'Brien, Mary Ann", "X_1": "100% Smith"}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    with Clinic(tmp_path_factory.mktemp("clinic")) as clinic:
        for patient_id, name in PATIENTS.items():
            details = {"patient": {"id": patient_id, "name": name}, "exam_date": "2026-01-05"}
            clinic.exams.open(Opened(details=details))
        yield clinic.database


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("zoe MULL", ["00-417"]),
        ("417", ["4170", "00-417"]),
        ("000417", ["00-417"]),
        ("obrien", ["4170"]),
        ("x1", ["X_1"]),
        ("%", []),
        ("", []),
    ],
)
def test_a_patient_is_found_however_she_is_typed(database, typed, found):
    assert [case.details.patient.id for case in lookup.find(database, typed)] == found


def test_a_days_cases(database):
    assert [case.details.patient.id for case in lookup.cases_on(database, date.today())] == list(PATIENTS)
    assert lookup.cases_on(database, date.today() - timedelta(1)) == []
