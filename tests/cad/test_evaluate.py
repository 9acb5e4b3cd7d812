import json

import pytest
from typer.testing import CliRunner

from cad.commands import app
from cad.dataset import read_cases
from shared.errors import InputError

IMAGES = """file,patient,laterality,view,row_mm,column_mm,exam
a,1,L,CC,0.1,0.1,current
b,1,L,MLO,0.1,0.1,current
c,2,R,CC,0.1,0.1,prior
d,3,R,CC,0.1,0.1,current
"""
LESIONS = """file,kind,x,y,width,height,pathology,subtlety,description
a,mass,10,10,10,10,malignant,5,
b,mass,10,10,10,10,malignant,5,
c,mass,10,10,10,10,benign,1,
"""
MARKS = """file,kind,x,y,score,shown
a,mass,15,15,0.9,true
a,mass,50,50,0.8,true
d,mass,15,15,0.6,true
c,mass,20,20,0.5,false
c,mass,21,20,0.4,false
c,calcifications,15,15,0.99,true
"""


@pytest.fixture
def folder(tmp_path):
    for name, text in (("images", IMAGES), ("lesions", LESIONS), ("marks", MARKS)):
        (tmp_path / f"{name}.csv").write_text(text)
    return tmp_path


def evaluate(folder, *options):
    arguments = ["evaluate", str(folder), "--marks", str(folder / "marks.csv"), *map(str, options)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_the_figures_match_those_worked_out_on_paper(folder):
    (report,) = json.loads(evaluate(folder, "--json"))["reports"]
    rows = {(row["group"], row["by"]): row for row in report["sensitivity"]}
    found = {key: [estimate["value"] for estimate in row["at_rate"].values()] for key, row in rows.items()}
    assert found["all", "breast"] == [0.5, 1, 1, 1]
    assert found["all", "lesion"] == [0.3333, 0.6667, 0.6667, 0.6667]
    assert found["subtlety 1-2", "breast"] == found["prior", "lesion"] == [0, 1, 1, 1]
    assert found["malignant", "lesion"] == [0.5] * 4
    assert rows["all", "breast"]["shown"] == 0.5
    assert report["jafroc"] == {"value": 0.3333, "low": 0, "high": 0.5}
    assert (report["false_shown_per_image"], report["shown_per_normal_image"]) == (0.5, 1)


def test_a_hit_tied_with_too_many_false_marks_does_not_count(folder):
    (folder / "marks.csv").write_text("file,kind,x,y,score\na,mass,15,15,1\nd,mass,1,1,1\nd,mass,2,2,1\n")
    (report,) = json.loads(evaluate(folder, "--json"))["reports"]
    assert [each["value"] for each in report["sensitivity"][0]["at_rate"].values()] == [0, 0.5, 0.5, 0.5]


def test_a_spreadsheets_table_and_a_saved_one_give_the_same_figures(folder):
    clean = evaluate(folder, "--save-marks", folder / "saved.csv")
    typed = MARKS.replace(",", ";").replace("mass", "Mass").replace("true", "TRUE").replace("score", "Score ")
    for text in ("\ufeff" + typed.replace("\n", "\r\n") + ";;;\r\n", (folder / "saved.csv").read_text()):
        (folder / "marks.csv").write_bytes(text.encode())
        assert evaluate(folder) == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs one column named file"),
        ("file,kind,x,y,score\nz,mass,1,1,1", "mark on z, which images.csv does not list"),
        ("file,kind,x,y,score\na,mass,1,1,0,5", "line 2, has more cells"),
        ("file,kind,x,y,score\n\na,mass,left,1,1", "line 3: x"),
    ],
)
def test_a_faulty_table_is_refused_by_line(folder, text, message):
    (folder / "marks.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        evaluate(folder)


def test_the_plot_is_written(folder):
    evaluate(folder, "--plot", folder / "froc.svg")
    assert "False marks per image" in (folder / "froc.svg").read_text()


def test_a_fifth_of_women_is_kept_aside_with_all_their_films(folder):
    rows = "".join(f"{i}{view},P{i},L,{view},0.1,0.1\n" for i in range(1000) for view in ("CC", "MLO"))
    (folder / "images.csv").write_text(IMAGES + rows)
    aside = [case.is_held_out for case in read_cases(folder)[4:]]
    assert aside[::2] == aside[1::2]
    assert sum(aside) / len(aside) == pytest.approx(0.2, abs=0.03)
