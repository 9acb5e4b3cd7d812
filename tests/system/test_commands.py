"""The commands as a user types them, each in a process of its own."""

import json
import os
import re
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from PIL import Image as Pillow

import hub.tables
import spoke.tables
from hub.centre import Hub
from shared.errors import InputError
from spoke.clinic import Clinic
from telemammo.phantom import write_exam
from tests.support.servers import TELEMAMMO, free_port, serving_hub


def run(*arguments, fails=False, **options):
    done = subprocess.run(
        [*TELEMAMMO, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert "Traceback" not in done.stderr
    assert bool(done.returncode) == fails, done.stderr
    return done.stderr if fails else done.stdout


@pytest.fixture
def served(tmp_path):
    """The address of a hub in tmp_path/hub."""
    with serving_hub(tmp_path / "hub", port := free_port()):
        yield f"https://127.0.0.1:{port}"


@pytest.mark.slow
def test_from_enrolment_to_export(tmp_path, served):
    at_hub, at_clinic = ["--data", tmp_path / "hub"], ["--data", tmp_path / "clinic"]
    first, second = (
        write_exam(tmp_path / name, 0.4, seed)[0].parent for seed, name in enumerate(["exam é", "other"])
    )
    assert "not enrolled" in run("spoke", "send", first, "--patient-id", "1", *at_clinic, fails=True)
    code = run("hub", "add-site", "Ridge", "--url", served, *at_hub).split()[-1]
    run("spoke", *at_clinic, "enrol", code)

    told = run(
        "spoke",
        "send",
        first,
        "--patient-id",
        "1",
        "--patient-name",
        "Ada Ng",
        "--birth-date",
        "24.3.1962",
        "--no-cad",
        *at_clinic,
    )
    assert re.search("first look.*preview.*complete", told, re.S)
    run("spoke", "send", second, "--patient-id", "2", "--pixel-size", 0.4, "--queue-only", *at_clinic)
    assert len(json.loads(run("hub", "cases", "--json", *at_hub))) == 1
    run("spoke", "run", "--until-idle", *at_clinic)
    run("spoke", "send", first, "--patient-id", "1", *at_clinic)  # the same films again

    cases = json.loads(run("hub", "cases", "--json", *at_hub))
    assert [(case["patient_id"], case["birth_date"], case["transfer"], case["cad"]) for case in cases] == [
        ("1", "1962-03-24", "complete", "not_run"),
        ("2", None, "complete", "done"),
    ]
    run("hub", "export", cases[1]["id"], tmp_path / "out", *at_hub)
    assert len(list((tmp_path / "out").glob("*.dcm"))) == 5
    assert "no such case" in run("hub", "export", "nonsense", tmp_path / "out", *at_hub, fails=True)

    (bundle,) = re.findall(rf"\S+{cases[0]['id']}\S+", run("spoke", "bundle", tmp_path / "stick", *at_clinic))
    run("hub", "import", bundle, *at_hub)
    assert [case["transfer"] for case in json.loads(run("hub", "cases", "--json", *at_hub))] == [
        "original",
        "complete",
    ]

    run("hub", "revoke-site", "ridge", *at_hub)
    third = write_exam(tmp_path / "third", 1.0, 2)
    assert "new enrolment code" in run("spoke", "send", *third, "--patient-id", "3", *at_clinic, fails=True)


@pytest.mark.slow
def test_the_demo_reports_each_stage_and_saves_a_picture(tmp_path):
    write_exam(tmp_path / "exam", 0.4)
    told = run("demo", "exam", "--pixel-size", 0.4, "--link", "2M", "--headless", cwd=tmp_path)
    forecast, _, story = told.partition("The demo ends at readable.")
    assert re.search("s  first look.*s  preview.*s  readable.*s  complete", forecast, re.S)
    assert re.search("first look.*preview.*readable.*could be released", story, re.S)
    assert re.search(r"CAD: \d+ marks?", story)
    darkest, brightest = Pillow.open(tmp_path / "workstation.png").convert("L").getextrema()
    assert (darkest, brightest > 200) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["demo", "--link", "quick"], "--link"),
        (["demo", "nowhere", "--headless"], "nowhere"),
        (["spoke", "enrol", "TM1ABC", "--data", "clinic"], "mistyped"),
        (["hub", "add-site", "A", "--url", "http://hub", "--data", "hub"], "https://"),
    ],
)
def test_a_failure_names_its_cause(tmp_path, arguments, named):
    assert named in run(*arguments, fails=True, cwd=tmp_path)


def test_help_loads_no_heavy_library():
    script = (
        "import sys, telemammo.cli; print(*{'numpy', 'pydantic', 'sqlalchemy', 'PySide6'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize(("end", "metadata"), [(Hub, hub.tables.metadata), (Clinic, spoke.tables.metadata)])
def test_the_migrations_make_the_tables_that_the_code_expects(tmp_path, end, metadata):
    with end(tmp_path) as opened, opened.database.write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer telemammo"):
        end(tmp_path)


def test_a_window_that_cannot_open_says_what_to_install(tmp_path):
    no_display = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    told = run("read", "--data", tmp_path, fails=True, env=no_display | {"QT_QPA_PLATFORM": "xcb"})
    assert "No window can be opened" in told and "libxcb-icccm4" in told
