from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AliasChoices, Field

from shared.datasets.lesions import MarkRow
from shared.datasets.tables import PastDate, parse_table
from shared.errors import InputError
from shared.record import Record
from tests.support.workbooks import ods, xlsx

HEAD = ["File", "Kind", "X", "Y", "Score"]
ROWS = [HEAD, ["Muñoz €", "Mass", 1100.5, 20, 0.25], [201, "mass", 1.125, 0, 1]]
TEXT = "File;Kind;X;Y;Score\r\nMuñoz €;Mass;1.100,5;20;0,25\r\n201;mass;1,125;0;1\r\n"


class Visit(Record):
    patient_id: str = Field(validation_alias=AliasChoices("mrn"))
    day: PastDate | None = None


@pytest.mark.parametrize(
    "data",
    [
        xlsx(ROWS),
        xlsx([["Marks, 2026"], [], *(["", *row] for row in ROWS)], Notes=[["Read me"]]),
        ods(ROWS),
        TEXT.encode("cp1252"),
        TEXT.encode("utf-8-sig"),
        TEXT.replace(";", "\t").encode("utf-16"),
        'file,kind,x,y,score\nMuñoz €,mass,"1,100.5",20,.25\n201,mass,1.125,0,1'.encode(),
        "sep=;\nfile;kind;x;y;score\nMuñoz €;mass;1\u00a0100,5;2e1;0,250\n201;mass;1,125;0;1".encode(),
    ],
    ids=range(8),
)
def test_a_table_reads_the_same_however_it_was_saved(data):
    rows = parse_table("marks", data, MarkRow)
    assert [(row.file, row.x, row.y, row.score) for row in rows] == [
        ("Muñoz €", 1100.5, 20, 0.25),
        ("201", 1.125, 0, 1),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"file;kind;x;y;score\na;mass;1.100;1;0,5", "line 2: x: 1.100 can be read two ways. Write 1100 or"),
        (b"file;kind;x;y;score\na;mass;1.100;1;0.5", "1.100 can be read two ways"),
        (b"file\tkind\tx\ty\tscore\na\tmass\t1,100\t1\t1", "1,100 can be read two ways"),
        (b'file,kind,x,y,score\na,mass,"1,100",1,0.5', "1,100 can be read two ways"),
        (b"file,kind,x,y,score\na,mass,1,1,90%", "score: '90%' is not a number"),
        (b"file,kind,x,y,score\na,mass,1,1,90", "score: must be less than or equal to 1"),
        (b"file,kind,x,y,score\na,lump,1,1,1", "kind: must be 'mass' or"),
        (b'file,kind,x,y,score\n"a,mass,1,1,1\nb,mass,1,1,1', "line 2, has a quotation mark"),
        (xlsx([HEAD, ["a", "mass", "1.100", 1, 1]]), "row 2: x: 1.100 can be read two ways"),
        (xlsx(ROWS, Old=ROWS), "two sheets, Old and Table"),
        (xlsx(ROWS)[:900], "cannot be read as a workbook"),
        (xlsx([]), "is empty"),
    ],
    ids=range(12),
)
def test_what_is_unclear_is_refused_with_its_place(data, message):
    with pytest.raises(InputError, match=message):
        parse_table("marks", data, MarkRow)


def test_dates_and_other_names_for_a_column():
    data = xlsx([["MRN", "Day"], ["00201", date(2024, 2, 1)], [7, "24.03.2024"], [8]])
    assert [(row.patient_id, row.day) for row in parse_table("visits", data, Visit)] == [
        ("00201", date(2024, 2, 1)),
        ("7", date(2024, 3, 24)),
        ("8", None),
    ]
    with pytest.raises(InputError, match=r"line 2: .* more than one way"):
        parse_table("visits", b"Patient-ID,day\n1,01/02/2024", Visit)


@given(
    st.sampled_from([b"", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xff\xfe", b"file,kind,x,y,score\n"]),
    st.binary(),
)
def test_any_bytes_give_rows_or_a_message(start, rest):
    try:
        assert all(row.file for row in parse_table("table", start + rest, MarkRow))
    except InputError as error:
        assert str(error).startswith("table")
