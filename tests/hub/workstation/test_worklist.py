"""Finding a case."""

import pytest

from shared.cases.events import Closed
from shared.wire.api import Action, Search
from tests.support.visitors import release

NAMES = {"A-17": "Müller^Zoë", "B-204": "O'Brien^Ann", "C-9": "Mulholland^Eve"}


@pytest.fixture
def three(rig):
    """Mrs Müller's case is closed."""
    clinic, reader = rig.clinic(), rig.reader("Dr Earlier")
    cases = [
        rig.send(clinic, rig.exam(2.0)[: 4 if each == "A-17" else 1], patient_id=each, patient_name=name)
        for each, name in NAMES.items()
    ]
    release(reader, cases[0])
    reader.act(cases[0], Action(fact=Closed()))
    return reader


def test_the_hub_finds_her_however_her_name_is_typed(three):
    def found(text, closed=True):
        return sorted(case.patient.id for case in three.worklist(Search(text=text, closed=closed)).cases)

    for typed in ("müller", "MULLER", "Mu\u0308ller", "zoe mül", "a-17", "A 17"):
        assert found(typed) == ["A-17"], typed
    for typed in ("O'Brien", "o\u2019brien", "obrien", "204"):
        assert found(typed) == ["B-204"], typed
    assert found("mul") == ["A-17", "C-9"]
    assert found("mul", closed=False) == ["C-9"]
    assert found("ller") == []


def test_the_window_searches_closed_cases_only_when_asked(three, sit):
    seat = sit()
    panel = seat.sidebar.worklist

    def listed():
        return [row.patient.id for row in seat.station.desk.worklist.rows]

    seat.until(lambda: listed() == ["B-204", "C-9"])
    panel.search.setText("mul")
    seat.until(lambda: listed() == ["C-9"])
    panel.scope.setCurrentText("All, closed too")
    panel.search.setText("Mu\u0308l")
    seat.until(lambda: listed() == ["C-9", "A-17"])
    panel.search.setText("nobody")
    seat.until(lambda: panel.empty.text() == "No case matches.")
    assert listed() == []
