import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from hub.reader_study.agreement import DecisionRow, OutcomeRow
from shared.datasets.tables import parse_table
from shared.errors import InputError
from telemammo.cli import app

# The Pittsburgh report's counts: agreed on the 42 recalled cases, and on the 268 others.
AGREED = [(27, 211), (29, 205), (29, 183), (33, 159), (33, 131)]
OUTCOMES = "case,recall\n" + "".join(f"c{case},{int(case < 42)}\n" for case in range(310))
DECISIONS = "case,reader,recall\n" + "".join(
    f"c{case},Radiologist {number},{int(case < hits or case >= 42 + passes)}\n"
    for number, (hits, passes) in enumerate(AGREED, 1)
    for case in range(310)
)


@pytest.fixture
def compare(tmp_path):
    def compare(decisions=DECISIONS, outcomes=OUTCOMES, as_json=True):
        paths = [tmp_path / "decisions.csv", tmp_path / "outcomes.csv"]
        for path, text in zip(paths, (decisions, outcomes), strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        arguments = ["study", "agreement", *map(str, paths), *["--json"] * as_json]
        output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        return json.loads(output) if as_json else output

    return compare


def test_the_reports_table_comes_back(compare):
    found = compare()
    shares = ("recall_rate", "agreement_recalled", "agreement_not_recalled")
    assert [
        [round(100 * each[name], 1) for name in shares] for each in (*found["readers"], found["average"])
    ] == [
        [27.1, 64.3, 78.7],
        [29.7, 69.0, 76.5],
        [36.8, 69.0, 68.3],
        [45.8, 78.6, 59.3],
        [54.8, 78.6, 48.9],
        [38.8, 71.9, 66.3],
    ]
    assert [each["recalled"] for each in found["readers"]] == [84, 92, 114, 142, 170]
    first, by_chance = found["readers"][0], (84 * 42 + 226 * 268) / 310**2
    assert first["kappa"] == pytest.approx((238 / 310 - by_chance) / (1 - by_chance))
    assert first["intervals"]["agreement_recalled"] == pytest.approx([0.4917, 0.7701], abs=1e-4)
    assert first["intervals"]["kappa"] == pytest.approx([0.19, 0.42], abs=0.02)
    assert "27.1% (22.5 to 32.3)" in compare(as_json=False)


def test_tables_as_people_save_them_give_the_same(compare):
    heading, *rows = (
        DECISIONS.replace(",", ";").replace(";1\n", "; Yes\n").replace(";0\n", ";n\n").splitlines()
    )
    typed = "\r\n".join(
        ["\ufeffRecalls, by case;;", ";;", heading.title(), "", *reversed(rows), rows[0], ";;"]
    )
    assert (
        compare(
            typed,
            "sep=\t\r" + OUTCOMES.upper().replace(",", "\t").replace("\t1", "\t1,00").replace("\n", "\r"),
        )
        == compare()
    )


def test_unmatched_cases_are_listed_and_no_figure_rests_on_nothing(compare):
    found = compare("case,reader,recall\n#a,X,no\nb,X,yes\n", "case,recall\nA,no\nc,yes\n")
    assert (found["cases"], found["without_outcome"], found["without_decision"]) == (1, ["b"], ["c"])
    assert [found["average"][name] for name in ("agreement_recalled", "agreement_not_recalled", "kappa")] == [
        None,
        1,
        None,
    ]


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ("case,result\nc1,1", "outcomes.csv needs one column named recall"),
        ("Title\ncase,recall\n\nc1,maybe", "line 4: recall: 'maybe' is neither yes nor no"),
        ("case,recall\nc1,", "line 2: recall is empty"),
        ("case,recall\nc1,1\nC1,0", "case C1 as both recalled and not"),
        ("case,reader,recall,clinical\nc1,A,1,0", "its recalls are the readers' own"),
        ("case,reader,recall,outcome\nc1,A,1,", "outcome column of .* is empty"),
        ("case,recall\nother,1", "No case is in both"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(compare, outcomes, message):
    with pytest.raises(InputError, match=message):
        compare(outcomes=outcomes)


@given(
    st.lists(st.sampled_from(["case", "reader", "recall", "case,recall\n", *'1y,;"\r\n\0 é'])).map("".join)
)
def test_any_text_gives_rows_or_a_message(text):
    for row_type in (OutcomeRow, DecisionRow):
        try:
            assert all(row.case for row in parse_table("table", text.encode(), row_type))
        except InputError as error:
            assert str(error).startswith("table")
