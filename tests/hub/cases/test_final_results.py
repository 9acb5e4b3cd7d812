"""Final results: entered or uploaded, carried to the clinic, and missed."""

import time
from datetime import date, timedelta

import pytest

from hub.cases.cycle_stats import Selection
from hub.cases.results_table import ResultRow
from shared.cases import events
from shared.cases.results import BiRads, FinalResult
from shared.datasets.tables import Table, column_names
from shared.errors import InputError, RefusedError
from tests.support.stepped import SteppedLink
from tests.support.workbooks import xlsx


def record(link, case_id, category, **fields):
    fields = {"interpreted_on": date.today(), "interpreted_by": "Dr Final"} | fields
    link.act(case_id, events.ResultRecorded(result=FinalResult(category=category, **fields)))
    link.settle()


def upload(link, table):
    data = table.encode() if isinstance(table, str) else xlsx(table)
    return link.hub.results.upload(Table("results", data, column_names(ResultRow)).rows(ResultRow), "Maria")


@pytest.mark.parametrize(
    ("category", "pathology", "days"),
    [("1", None, None), ("2", "benign", None), ("0", None, 14), ("4A", None, 7), ("2", "malignant", 7)],
)
def test_a_result_reaches_the_clinic_and_may_open_an_item_after_a_release(link, category, pathology, days):
    case_id = link.exam()
    link.decide(case_id)
    link.act(case_id, events.Closed())
    record(link, case_id, category, pathology=pathology)
    case = link.clinic.case(case_id)
    assert (case.result.category, case.needs_call_back) == (category, days is not None)
    assert [(item.due - item.asked_at.date()).days for item in case.open_items] == ([days] if days else [])


def test_a_short_interval_counts_from_the_exam_and_outlasts_a_release(link):
    case_id = link.exam()
    record(link, case_id, "3")
    link.decide(case_id)
    assert [each.due for each in link.hub.follow_ups.listed()] == ["2026-07-06"]


def test_pathology_that_comes_later_opens_an_item_only_if_it_asks_for_more(link):
    case_id = link.exam()
    record(link, case_id, "4")
    link.act(case_id, events.FollowUpEnded(item=link.hub.follow_ups.listed()[0].id, outcome="done"))
    record(link, case_id, "4", pathology="benign")
    assert link.listed() == []
    record(link, case_id, "4", pathology="malignant")
    assert link.listed() == ["result"]


def test_a_result_on_the_wrong_case_is_taken_back(link):
    case_id = link.exam()
    record(link, case_id, "5")
    link.act(case_id, events.ResultRecorded(result=None))
    link.settle()
    assert (link.clinic.case(case_id).result, link.listed()) == (None, [])


def test_another_woman_inherits_the_open_item_and_not_the_result(link):
    case_id = link.exam()
    record(link, case_id, "5")
    details = link.clinic.case(case_id).details.model_dump() | {"patient": {"id": "P-2"}}
    link.tell(case_id, events.Corrected(details=details, same_patient=False))
    link.settle()
    link.decide(case_id)
    assert (link.hub.cases.get(case_id).result, link.listed()) == (None, ["result"])


@pytest.mark.parametrize("day", [date(2026, 1, 4), date.today() + timedelta(3)])
def test_a_result_is_dated_between_the_exam_and_today(link, day):
    with pytest.raises(RefusedError, match="result's date"):
        record(link, link.exam(), "1", interpreted_on=day)


def test_an_uploaded_result_outlives_a_restore(link):
    link.back_up()
    case_id = link.exam()
    upload(link, f"case,category,date,by\n#{case_id},5,2026-01-09,Dr Final")
    link.settle()
    link.restore()
    link.settle()
    assert (link.hub.cases.get(case_id).result.category, link.listed()) == ("5", ["result"])


def test_exams_are_missed_from_a_sites_first_result_on(link, tmp_path, stack):
    def exam(days_ago, at=link):
        return at.exam(f"P-{days_ago}", exam_date=date.today() - timedelta(days_ago))

    other = SteppedLink(tmp_path, "Valley", link.hub)
    stack.callback(other.clinic.close)
    _, first, late, withdrawn, _, _ = exam(90), exam(60), exam(31), exam(40), exam(30), exam(45, other)
    link.tell(withdrawn, events.Withdrawn())
    assert link.hub.results.overdue() == []
    record(link, first, "1")
    assert [each.case for each in link.hub.results.overdue()] == [late]
    assert link.hub.results.overdue_counts() == {"Ridge": 1}
    assert late in link.hub.results.overdue_summaries_json()
    record(link, late, "0")
    assert link.hub.results.overdue() == []
    assert link.hub.results.outcomes(Selection(0, time.time())) == {first: False, late: True}


def test_a_table_is_matched_row_by_row_and_never_by_guessing(link):
    zeros, numbered = link.exam("00417"), link.exam("B", accession="A-77")
    link.exam("C", accession="twice")
    link.exam("D", accession="twice")
    exam_day, day = date(2026, 1, 5), date(2026, 1, 9)
    table = [
        ["MRN", "Patient name", "Exam date", "Accession", "BI-RADS", "Report date", "Radiologist"],
        [417, "Ruth Adler", exam_day, "", 2, day, "Dr Final"],
        ["", "", "", "a-77", "BI-RADS 0", day, "Dr Final"],
        ["", "", "", "a-77", "4b", day + timedelta(5), "Dr Final"],
        ["", "", "", "twice", 5, day, "Dr Final"],
        ["C", "Someone Else", exam_day, "", 5, day, "Dr Final"],
        ["D", "", day, "", 5, day, "Dr Final"],
        ["D", "", exam_day, "", 1, day, "Dr Final"],
        ["D", "", exam_day, "", 5, day, "Dr Final"],
    ]
    report = upload(link, table)
    assert (report.recorded, report.unchanged) == (2, 1)
    assert {line: why.split()[0] for line, why in report.refused.items()} == {
        5: "Several",
        6: "The",
        7: "No",
        8: "Rows",
        9: "Rows",
    }
    assert [link.hub.cases.get(each).result.category for each in (zeros, numbered)] == ["2", "4B"]
    assert upload(link, table).recorded == 0


def test_a_table_without_pathology_does_not_erase_it(link):
    case_id = link.exam()
    record(link, case_id, "5", pathology="malignant", interpreted_on=date(2026, 1, 9))
    assert upload(link, f"case,category,date,by\n{case_id},5,2026-01-09,Dr Final").unchanged == 1


@pytest.mark.parametrize("cell", ["4a", "4 A", "BIRADS 4A", "Category 4A: low suspicion", "bi-rads 4a (low)"])
def test_a_category_as_people_write_it(cell):
    assert ResultRow(category=cell, date="2026-01-09", by="F", case="1").category is BiRads.LOW_SUSPICION


@pytest.mark.parametrize("cell", ["7", "2a", "1/4", "2-4", "4.5", "benign", "1 (right), 5 (left)"])
def test_a_cell_that_is_not_one_category_is_refused(link, cell):
    with pytest.raises(InputError, match=r"line 2.*not one BI-RADS"):
        upload(link, f"case;category;date;by\n1;{cell};2026-01-09;F")
