from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.cases.patients import Identity, Patient, bare_id, parse_past_date, tidy
from shared.errors import InputError


@pytest.mark.parametrize(
    "typed",
    [
        "1962-03-24",
        "19620324",
        " 1962/3/24 ",
        "24.03.1962",
        "24/3/1962",
        "03/24/1962",
        "24 March 1962",
        "Mar 24, 1962",
        "24-MAR-1962",
        "1962\u201303\u201324",
        "24031962",
    ],
)
def test_dates_as_people_type_them(typed):
    assert parse_past_date(typed, "birth date") == date(1962, 3, 24)


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ("03/04/1962", "more than one way"),
        ("03041962", "more than one way"),
        ("March 1962", "more than one way"),
        ("24/3/62", "four-digit year"),
        ("1962-02-30", "not a date"),
        ("2962-03-24", "not possible"),
    ],
)
def test_doubtful_dates_are_questioned(typed, reason):
    with pytest.raises(InputError, match=reason):
        parse_past_date(typed, "birth date")


@given(
    st.dates(date(1900, 1, 1), date(2020, 1, 1)),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%d%m%Y", "%d %b %Y"]),
)
def test_a_date_is_never_misread(day, form):
    try:
        assert parse_past_date(day.strftime(form), "date") == day
    except InputError as error:
        assert "more than one way" in str(error)


@given(st.text(max_size=30))
def test_anything_typed_is_a_date_or_a_message(typed):
    try:
        assert parse_past_date(f"{typed}1962", "date") <= date.today()
    except InputError as error:
        assert "date" in str(error)


@pytest.mark.parametrize(
    ("other", "conflicts"),
    [
        (Identity(id="a-1", name="zoe o'brien"), False),
        (Identity(name="OBRIEN, Zoë Marie"), False),
        (Identity(id="A-1"), False),
        (Identity(id="A-2"), True),
        (Identity(name="O'Brien^Chloë"), True),
        (Identity(birth_date=date(1962, 4, 23)), True),
    ],
)
def test_only_a_real_difference_is_a_conflict(other, conflicts):
    patient = Patient(id="A-1", name="O'Brien^Zoë", birth_date=date(1962, 3, 24))
    assert patient.conflicts_with(other) == other.conflicts_with(patient) == conflicts


def test_ids_as_people_paste_them():
    assert tidy("\ufeff \uff21\uff22\u00a0123\u200b\n") == "AB 123"
    assert bare_id("AB-00123") == bare_id("ab 123") != bare_id("AB 1230")
