"""Whole studies: an admin at the dashboard, and scripted readers."""

import io
import json
import time
import zipfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from hub.admin import backup
from hub.cases import event_log
from hub.centre import OWNER, Hub
from hub.reader_study.design import Mode, Plan, Study
from hub.reader_study.results import Results
from shared.cases import events
from shared.errors import NotFoundError, RefusedError
from shared.imaging import codestream
from shared.imaging.marks import CadFindings
from shared.wire.api import Action
from shared.wire.reader_study import Rating, StudyFinding
from telemammo.cli import app
from tests.support.stepped import SteppedLink

KINDS = {"RCC": "calcifications", "LCC": "mass"}


def run(*arguments):
    return json.loads(
        CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False).stdout
    )


def create(admin, task, readers, cases):
    made = admin.submit(
        "studies/new", name="Trial", task=task, gap_days=0, seed=7, readers=readers, case=cases
    )
    assert made.status_code == 200, made.text
    return made.url.path.removeprefix("/dashboard/")


def results(admin, path, folder):
    zipfile.ZipFile(io.BytesIO(admin.get(f"/dashboard/{path}/results").content)).extractall(folder)
    return folder


def started(rig, cases, reader, gap_days=0, cad=True):
    plan = Plan(name="Trial", task="recall", cases=cases, readers=[reader], gap_days=gap_days)
    study = rig.hub.studies.create(plan, OWNER)
    rig.hub.studies.add_uncued_mode(study.id, "Plain", OWNER)
    if cad:
        rig.hub.studies.add_cad_mode(study.id, "CAD", OWNER)
    rig.hub.studies.start(study.id, OWNER)
    return study.id


@pytest.mark.slow
def test_a_cueing_study_gives_froc_by_mode_and_misses_by_area(rig, admin, archive, tmp_path):
    readers = {name: rig.reader(name) for name in ("Careful", "Trusting")}
    path = create(admin, "findings", list(readers), archive.cases)
    assert all(f"#{case}/LCC" in admin.page(f"{path}/images") for case in archive.cases)
    truth = [
        (f"#{case}/{view}", KINDS[view], *archive.places[view]) for case in archive.cases for view in KINDS
    ]
    lesions = "".join(f"{file},{kind},{x - 20},{y - 20},40,40\n" for file, kind, x, y in truth)
    false_cues = "file,kind,x,y,score\n" + "".join(f"{file},mass,170,400,0.5\n" for file, *_ in truth)
    assert (
        "no image named nowhere"
        in admin.submit(f"{path}/modes", {"table": false_cues + "nowhere,mass,1,1,1"}, cues="table").text
    )
    for answer in (
        admin.submit(f"{path}/modes", cues="none"),
        admin.submit(f"{path}/modes", cues="cad"),
        admin.submit(f"{path}/modes", {"table": false_cues}, cues="table", name="False"),
        admin.submit(f"{path}/lesions", {"table": "file,kind,x,y,width,height\n" + lesions}),
        admin.submit(f"{path}/start"),
    ):
        assert answer.status_code == 200, answer.text
    assert "design is fixed" in admin.submit(f"{path}/modes", cues="none", name="Late").text

    for name, reader in readers.items():
        (offer,) = reader.studies()
        while case := reader.take_turn(offer.study).case:
            said = [
                (image.id, KINDS[str(image.label)], *archive.places[str(image.label)], 0.85)
                for image in case.current_images
            ]
            if name == "Trusting" and case.cad.images:  # this reader marks the cues, and nothing else
                said = [
                    (each, mark.kind, mark.x, mark.y, 0.25)
                    for each in case.images
                    for mark in case.cad.on(each).marks
                ]
            findings = [
                StudyFinding(**dict(zip(StudyFinding.model_fields, each, strict=True))) for each in said
            ]
            reader.rate(case.id, Rating(findings=findings))
        assert reader.studies() == []

    folder, figures = results(admin, path, tmp_path / "results"), {}
    for mode in ("No cues", "CAD", "False"):
        for report in run("cad", "evaluate", folder / mode, "--marks", folder / mode / "marks.csv")[
            "reports"
        ]:
            assert (report["women"], report["images"]) == (2, 8)
            figures[mode, report["kind"]] = (
                report["sensitivity"][1]["at_rate"]["0.5"]["value"],
                report["false_shown_per_image"],
            )
    assert figures == {
        ("No cues", "mass"): (1, 0),
        ("No cues", "calcifications"): (1, 0),
        ("CAD", "mass"): (1, 0),
        ("CAD", "calcifications"): (0.5, 0),
        ("False", "mass"): (0.5, 0.5),
        ("False", "calcifications"): (0.5, 0),
    }
    assert ",0.85," in (folder / "CAD/marks.csv").read_text()
    misses = (folder / "misses.csv").read_text().replace('"', "").splitlines()
    assert {"CAD,Careful,2,0,0,2,0,0", "CAD,Trusting,2,0,0,2,2,2", "False,Trusting,0,0,0,4,4,4"} < set(misses)
    assert "4 of 4" in admin.page(path) and admin.submit(f"{path}/discard").status_code == 422

    backup.back_up(rig.hub, tmp_path / "backup")
    backup.restore(tmp_path / "backup", tmp_path / "restored")
    with Hub(tmp_path / "restored") as restored:
        assert (
            Results(restored.database, offer.study).tables()
            == Results(rig.hub.database, offer.study).tables()
        )


def test_a_recall_study_feeds_the_agreement_command(rig, admin, archive, tmp_path):
    reader = rig.reader("A")
    study_id = started(rig, archive.cases, "A")
    while case := reader.take_turn(study_id).case:
        with pytest.raises(RefusedError, match="recall alone"):
            reader.rate(case.id, Rating())
        reader.rate(case.id, Rating(recall=bool(case.cad.images)))
        reader.rate(case.id, Rating(recall=False))  # the first stands
    folder = results(admin, f"studies/{study_id}", tmp_path / "results")
    (outcomes := tmp_path / "outcomes.csv").write_text("case,recall\n{},yes\n{},no".format(*archive.cases))
    for mode, expected in (("Plain", (0, 1)), ("CAD", (1, 0))):
        (found,) = run("study", "agreement", folder / mode / "decisions.csv", outcomes)["readers"]
        assert (found["agreement_recalled"], found["agreement_not_recalled"]) == expected


def test_the_hub_blinds_a_case_and_its_log_never_hears_of_the_study(rig, archive):
    reader, other = rig.reader("Blind"), rig.reader("Outsider")
    real = [rig.case(each) for each in archive.cases]
    study_id = started(rig, archive.cases, "Blind", cad=False)
    with rig.hub.database.read() as connection:
        before = event_log.head(connection)
    turn = reader.take_turn(study_id)
    case, sent = turn.case, turn.model_dump_json()
    secrets = [
        each
        for case in real
        for image in case.current_images
        for each in (case.id, case.site, image.id, image.pixels_sha256)
    ]
    assert not any(
        each in sent
        for each in (*secrets, "SECRET", "Secret", "Ridge", "Plain", "score", str(real[0].details.exam_date))
    )
    assert reader.take_turn(study_id) == turn

    left = next(image for image in case.current_images if str(image.label) == "LCC")
    shown = codestream.decode(reader.study_picture(case.id, left.id)).astype(float)
    lefts = [(each, image.id) for each in real for image in each.current_images if image.label == left.label]
    films = [codestream.decode(rig.hub.archive.codestream(*each)) for each in lefts]
    label, breast = np.s_[15:65, 225:335], np.s_[150:430, :200]
    assert np.ptp(shown[label]) < 20 < 1000 < np.ptp(films[0][label])
    assert min(np.abs(shown - film)[breast].mean() for film in films) < 2  # of 4096 grey levels

    for attempt in (
        lambda: reader.act(case.id, Action(fact=events.Claimed())),
        lambda: other.take_turn(study_id),
        lambda: other.study_picture(case.id, left.id),
        lambda: other.rate(case.id, Rating(recall=True)),
    ):
        with pytest.raises(NotFoundError):
            attempt()
    reader.rate(case.id, Rating(recall=True))
    assert reader.updates(before, 0).events == ()


def test_the_gap_holds_a_case_back_and_a_withdrawn_case_drops_out(rig, tmp_path, stack, monkeypatch):
    link = SteppedLink(tmp_path, "Lake", rig.hub)
    stack.enter_context(link.clinic)
    cases = [link.exam(f"L-{number}") for number in range(2)]
    for case_id in cases:
        link.complete(case_id)
        images = tuple(rig.case(case_id).images)
        link.tell(case_id, events.CadResult(state="done", images=images, findings=[CadFindings()] * 4))
    link.settle()
    reader = rig.reader("Patient")
    study_id = started(rig, cases, "Patient", gap_days=0.1)
    while (turn := reader.take_turn(study_id)).case:
        reader.rate(turn.case.id, Rating(recall=True))
    assert (turn.offer.done, turn.offer.total) == (2, 4) and 8000 < turn.offer.wait_s <= 8640
    link.tell(cases[0], events.Withdrawn())
    link.settle()
    assert reader.studies()[0].total == 2
    assert [each.case for each in Results(rig.hub.database, study_id).rated] == cases[1:]
    later = time.time() + 8640
    monkeypatch.setattr("hub.reader_study.assignments.time", type("Clock", (), {"time": lambda: later}))
    assert reader.take_turn(study_id).case


@given(st.integers(1, 5), st.integers(1, 4), st.integers(0, 99))
def test_the_order_is_seeded_and_counterbalanced(modes, each, seed):
    cases = [f"{number:016x}" for number in range(modes * each)]
    design = {
        "modes": [Mode(name=f"m{at}", cues=0) for at in range(modes)],
        "films": [],
        "created_at": 0,
        "seq": 0,
    }
    study = Study(name="s", task="recall", cases=cases, readers=[], seed=seed, **design)
    orders = [list(study.order(reader)) for reader in range(modes)]
    assert orders[0] == list(study.model_copy(update={"cases": cases[::-1]}).order(0))
    for order in orders:
        assert sorted(order) == [(case, mode) for case in cases for mode in range(modes)]
        assert sorted(case for case, _ in order[: len(cases)]) == cases
        assert set(Counter(mode for _, mode in order[: len(cases)]).values()) == {each}
    assert all(len({mode for _, mode in at_once}) == modes for at_once in zip(*orders, strict=True))
    assert len({step for order in orders for step in order[: len(cases)]}) == len(cases) * modes
