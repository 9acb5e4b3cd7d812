"""Recalls, follow-up and reader studies."""

import csv
import io
import zipfile
from datetime import date, timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from python_calamine import load_workbook

from hub.centre import OWNER
from hub.reader_study.design import Plan
from shared.cases import events
from shared.cases.events import Answer, Procedures
from shared.errors import RefusedError
from shared.imaging.kinds import ImageKind
from shared.imaging.marks import CadFindings, Mark
from shared.imaging.views import STANDARD_VIEWS, Modifier
from shared.wire.reader_study import Rating
from tests.support.browser import cells, choose_file, click, download, row, section, submit
from tests.support.history import blank_image
from tests.support.rig import SMALL_MM, wait_for
from tests.support.workbooks import ods, xlsx

MORE = {"answer": Answer.INSTEAD, "procedures": Procedures(more_views=True)}
SPOT = STANDARD_VIEWS[0].model_copy(update={"modifiers": (Modifier.SPOT_COMPRESSION,)})


@pytest.fixture
def decided(page, link):
    """One woman released and one recalled, with the site's Recalls page open."""
    cases = [link.exam("00201"), link.exam("00202")]
    link.decide(cases[0])
    link.decide(cases[1], **MORE)
    page.goto(f"/dashboard/recalls?site={link.site}")
    return cases


@pytest.fixture(scope="module")
def readers(centre):
    return {name: centre.reader(name) for name in ("Dr A", "Dr B")}


@pytest.fixture(scope="module")
def filmed(centre):
    """Two cases that have pixel sizes, as a study of findings needs."""
    clinic = centre.clinic("Filmed")
    cases = [
        centre.send(clinic, centre.exam()[:1], patient_id=f"F-{n}", pixel_size_mm=SMALL_MM) for n in range(2)
    ]
    return SimpleNamespace(cases=cases, file=f"#{cases[0]}/RCC")


def compare(page, data, name="table.csv"):
    choose_file(page, "Outcomes", data, name)
    submit(page, "Compare")


def agreement_of(page, reader):
    return [cell.split()[0] for cell in cells(row(section(page, "Agreement"), reader).first)[1:]]


def open_draft(centre, page, cases, task="recall", readers=("Dr A", "Dr B")):
    plan = Plan(
        name=f"Study {len(centre.hub.studies.all()):02}", task=task, cases=cases, readers=readers, gap_days=0
    )
    study = centre.hub.studies.create(plan, OWNER)
    page.goto(f"/dashboard/studies/{study.id}")
    return study


def start(page):
    submit(page, "Add")
    click(page, "Start the study")
    submit(page, "Start it")


def read(centre, study, reader, *recalls):
    for recall in recalls:
        centre.hub.assignments.rate(
            centre.hub.assignments.take(study.id, reader).case.id, reader, Rating(recall=recall)
        )


def complete_exams(link, count):
    cases = [link.exam(f"P-{number}") for number in range(count)]
    for case_id in cases:
        link.complete(case_id)
    return cases


def test_the_download_has_an_outcome_column_and_its_ids_stay_text(page, decided):
    headings, *rows = (
        load_workbook(io.BytesIO(download(page, "Download decisions")))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert [(each[4], each[-1]) for each in (headings, *rows)] == [
        ("patient_id", "outcome"),
        ("00201", ""),
        ("00202", ""),
    ]
    compare(page, xlsx([headings, *rows]), "decisions.xlsx")
    expect(page.get_by_role("alert")).to_contain_text("The outcome column of decisions.xlsx is empty")
    compare(page, xlsx([[*headings[:-1], "clinical"], *([*each[:-1], "yes"] for each in rows)]))
    expect(page.get_by_role("alert")).to_contain_text("its recalls are the readers' own")
    compare(page, xlsx([headings, [*rows[0][:-1], "yes"], [*rows[1][:-1], "no"]]))
    assert agreement_of(page, "Dr Okafor") == ["2", "50.0%", "0.0%", "0.0%", "-1.00"]


def test_a_reader_has_one_recall_rate_and_a_woman_counts_once_for_the_site(page, link, decided):
    link.decide(link.exam("00203"), Answer.CANNOT_JUDGE)
    link.add_view(decided[1], SPOT)
    link.settle()
    link.complete(decided[1])
    case = link.hub.cases.get(decided[1])
    link.act(case.id, events.Claimed(take_over=True), "Dr Second")
    seen = {"basis": dict.fromkeys(case.images, "complete"), "revision": case.revision}
    link.act(case.id, events.Decision(answer=Answer.NO_FURTHER, **seen), "Dr Second")
    compare(page, "case,recall\n{},no\n{},yes\n<b>,no".format(*decided))
    assert cells(row(section(page, "By site"), link.site_name))[1:3] == ["2", "50.0%"]
    assert cells(row(section(page, "By reader"), "Dr Okafor"))[1:3] == ["2", "50.0%"]
    assert agreement_of(page, "Dr Okafor")[:2] == ["2", "50.0%"]
    expect(page.get_by_text("The recall rate is the cases recalled, out of those judged.")).to_be_visible()
    expect(page.get_by_text("<b>")).to_be_attached()


def test_outcomes_are_read_however_they_were_saved(page, decided):
    rows = [["Case", "Outcome", "Note"], [decided[0], 0, "Muñoz"], [decided[1], 1, "€"]]
    text = "\r\n".join(";".join(map(str, each)) for each in rows).replace(";1;", ";1,0;")
    for data in (ods(rows), text.encode("cp1252"), text.replace(";", "\t").encode("utf-16")):
        compare(page, data)
        assert agreement_of(page, "Dr Okafor")[-1] == "1.00"


def test_final_results_are_uploaded_once_and_give_agreement_and_follow_up(page, link, decided):
    page.goto(f"/dashboard/follow-up?site={link.site}")
    assert cells(row(section(page, "Still owed"), link.site_name).first) == [link.site_name, "1", "0", "0"]
    assert cells(row(section(page, "figures"), link.site_name))[1::4] == ["1", "1"]
    day = date.today() - timedelta(1)
    table = [
        ["Case", "BI-RADS", "Date", "By"],
        *([f"#{case}", n, day, "Dr Final"] for case, n in zip(decided, (4, 1), strict=True)),
    ]
    choose_file(page, "Results", xlsx([*table, ["#nothing", 1, day, "Dr Final"]]), "results.xlsx")
    submit(page, "Record")
    expect(page.get_by_role("alert")).to_contain_text(
        "2 results recorded, 0 on file already, 1 not recorded."
    )
    expect(page.get_by_text("results.xlsx, row 4: No exam matches.")).to_be_visible()
    expect(row(section(page, "Still owed"), link.site_name).filter(has_text="00201")).to_be_visible()
    page.goto(f"/dashboard/cases?site={link.site}")
    expect(row(page, "00201")).to_contain_text("Answered, in follow-up")
    page.goto(f"/dashboard/recalls?site={link.site}")
    assert agreement_of(page, "Dr Okafor")[-1] == "-1.00"


def test_a_study_finishes_without_a_dropped_reader_and_says_so(centre, page, link, readers):
    cases = complete_exams(link, 3)
    study = open_draft(centre, page, cases)
    start(page)
    link.tell(cases[2], events.Withdrawn())
    link.settle()
    read(centre, study, "Dr A", True, False)
    read(centre, study, "Dr B", True)
    choose_file(page, "Outcomes", "case,outcome\n#{},yes\n#{},no".format(*cases))
    submit(page, "Upload")
    click(row(section(page, "Cases read"), "Dr B"), "Drop")
    submit(page, "Drop the reader")

    expect(page.get_by_role("heading", level=1)).to_contain_text("Finished")
    expect(row(page, "P-2")).to_contain_text("Dropped out: the clinic withdrew it")
    assert [cells(each)[1].split()[0] for each in section(page, "Recall rate").locator("tbody tr").all()] == [
        "50.0%",
        "100.0%",
        "50.0%",
    ]
    assert cells(row(section(page, "Agreement"), "Average").last)[2].startswith("50.0%")
    assert readers["Dr B"].studies() == []
    with zipfile.ZipFile(io.BytesIO(download(page, "Download results"))) as results:
        assert list(csv.reader(results.read("left_out.csv").decode("utf-8-sig").splitlines()))[1:] == [
            ["case", f"#{cases[2]}", "the clinic withdrew it"],
            ["reader", "Dr B", "dropped after 1 of 2 readings"],
        ]
        assert results.read("No cues/decisions.csv").count(b'"Dr B",1,0') == 1
    page.goto("/dashboard/studies")
    assert cells(row(page, study.name))[3:] == ["Finished", "2", "1", "1", "2 of 2"]


def test_a_wrongly_made_study_is_ended_and_keeps_its_rating(centre, page, link, readers):
    study = open_draft(centre, page, complete_exams(link, 2))
    start(page)
    read(centre, study, "Dr A", True)
    in_hand = centre.hub.assignments.take(study.id, "Dr A").case
    page.reload()
    click(page, "End the study")
    submit(page, "End it")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Ended early")
    assert cells(row(section(page, "Cases read"), "Dr A"))[1:3] == ["Unfinished", "1 of 2"]
    assert readers["Dr A"].studies() == [] and readers["Dr A"].take_turn(study.id).case is None
    with pytest.raises(RefusedError, match="has ended"):
        readers["Dr A"].rate(in_hand.id, Rating(recall=True))


def test_a_recalled_womans_extra_views_are_not_shown(centre, page, link, readers):
    case_id, contrast = (
        link.exam(),
        blank_image(STANDARD_VIEWS[0]).model_copy(update={"kind": ImageKind.CONTRAST}),
    )
    link.tell(case_id, events.ImageAdded(image=contrast), events.Finished())
    link.settle()
    link.decide(case_id, **MORE)
    for label in (SPOT, STANDARD_VIEWS[1]):
        link.add_view(case_id, label)
    link.settle()
    link.complete(case_id)
    images = tuple(link.hub.cases.get(case_id).images)
    mark = Mark(kind="mass", x=9, y=9, score=1, shown=True, partner={"image": 5, "mark": 0})
    link.tell(
        case_id, events.CadResult(state="done", images=images, findings=[CadFindings(marks=[mark])] * 7)
    )
    link.settle()
    study = open_draft(centre, page, [case_id], readers=["Dr A"])
    page.get_by_label("The CAD marks").check()
    start(page)
    blind = centre.hub.assignments.take(study.id, "Dr A").case
    assert tuple(image.label for image in blind.images.values()) == STANDARD_VIEWS
    assert blind.cad.images == tuple(blind.images) and "partner" not in blind.model_dump_json(
        exclude_none=True
    )
    centre.hub.studies.discard(study.id, OWNER)


def test_a_refused_mode_keeps_what_was_entered(centre, page, filmed, readers):
    open_draft(centre, page, filmed.cases, "findings")
    submit(page, "Add")
    page.get_by_label("Marks from a table").check()
    page.get_by_label("Name").fill("no cues")
    choose_file(page, "Marks: file", f"file;kind;x;y;score\n{filmed.file};mass;1.100;20;0,5")
    submit(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("line 2: x: 1.100 can be read two ways")
    choose_file(page, "Marks: file", f"file;kind;x;y;score\n{filmed.file};mass;110,5;20;0,5")
    submit(page, "Add")
    expect(page.get_by_role("alert")).to_contain_text("There is a mode named no cues already")
    expect(page.get_by_label("Name")).to_have_value("no cues")
    page.get_by_label("Name").fill(name := "90%, (0.5/image): Zoë's?")
    submit(page, "Add")
    assert cells(row(page, name))[:2] == [name, "0.50"]


def test_a_faulty_table_of_lesions_changes_nothing_and_a_new_one_is_confirmed(centre, page, filmed, readers):
    study = open_draft(centre, page, filmed.cases, "findings")
    head, one, other = (
        "file,kind,x,y,width,height\n",
        f"{filmed.file},mass,10,10,20,20\n",
        f"{filmed.file},mass,90,9,5,5\n",
    )
    for text, answer in (
        (head + one + other, "now has 2 lesions on 1 image"),
        (head, "headings and no rows"),
        (head + one + one, "twice. Keep one row"),
        (head + f"{filmed.file},mass,300,10,400,20", "is not on"),
        (head + one, "Replace the study's 2 lesions on 1 image with the 1 lesion on 1 image in table.csv?"),
    ):
        choose_file(page, "Lesions", text)
        submit(page, "Replace" if centre.hub.studies.results(study.id).lesions else "Upload")
        expect(page.get_by_text(answer)).to_be_visible()
        assert len(centre.hub.studies.results(study.id).lesions) == 2
    submit(page, "Confirm")
    expect(page.get_by_role("heading", name="The true lesions: 1")).to_be_visible()


def test_a_draft_is_mended_and_asks_before_it_goes(centre, page, link, readers):
    cases = complete_exams(link, 2)
    images = tuple(link.hub.cases.get(cases[0]).images)
    link.tell(cases[0], events.CadResult(state="done", images=images, findings=[CadFindings()] * 4))
    link.settle()
    wait_for(lambda: centre.case(cases[0]).cad.images)
    study = open_draft(centre, page, cases)
    submit(page, "Add")
    expect(section(page, "The cases").get_by_role("row").filter(has_text="No CAD")).to_contain_text("P-1")
    page.get_by_role("link", name="Edit").click()
    page.get_by_label(f"P-1 {link.site_name}").uncheck()
    page.get_by_label("Dr B").uncheck()
    submit(page, "Save")
    page.get_by_label("The CAD marks").check()
    submit(page, "Add")
    mended = centre.hub.studies.one(study.id)
    assert (mended.cases, mended.readers) == ((cases[0],), ("Dr A",))
    assert [mode.name for mode in mended.modes] == ["No cues", "CAD"]

    for words in ("Start the study", "Discard"):
        click(page, words)
        click(page, "Go back")
    assert centre.hub.studies.one(study.id) == mended
    click(page, "Discard")
    submit(page, "Discard it")
    expect(row(page, study.name)).to_have_count(0)
