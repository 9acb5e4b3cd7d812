import time

import pytest

from shared.errors import InputError, SignInError
from spoke.store.technologists import FREE_TRIES, Technologists


@pytest.fixture
def staff(clinic):
    staff = Technologists(clinic.database)
    staff.add("Ama Mensah", "4821")
    return staff


def test_wrong_pins_are_slowed_and_the_wait_ends(staff, monkeypatch):
    for _ in range(FREE_TRIES):
        with pytest.raises(SignInError, match="wrong"):
            staff.sign_in("Ama Mensah", "0000")
    with pytest.raises(SignInError, match="Try again in"):
        staff.sign_in("Ama Mensah", "4821")
    later = time.time() + 31
    monkeypatch.setattr(time, "time", lambda: later)
    assert staff.sign_in(" ama  mensah", "4821") == "Ama Mensah"


def test_a_colleague_cannot_take_her_name(staff):
    with pytest.raises(InputError, match="has a PIN already"):
        staff.add("AMA MENSAH", "1111")
    assert staff.sign_in("Ama Mensah", "4821")
    staff.remove("Ama Mensah")
    assert staff.names() == []


@pytest.mark.parametrize(("name", "pin"), [("", "4821"), ("Bo", "12"), ("Bo", "abcd")])
def test_a_name_and_a_real_pin_are_needed(clinic, name, pin):
    with pytest.raises(InputError):
        Technologists(clinic.database).add(name, pin)
