"""Cycle times, and the figures made from them."""

import csv
import io
import time
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.cases import event_log
from hub.cases.cycle_stats import Selection
from hub.cases.cycle_times import Milestone
from hub.centre import Hub
from hub.dashboard.charts import Axis
from hub.tables import cycles
from shared.cases import events
from shared.record import new_id
from tests.support import history
from tests.support.rig import wait_for
from tests.support.visitors import Visitor, release

ALWAYS = Selection(0, 1e11)


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as hub:
        yield hub


def rows(hub):
    with hub.database.read() as connection:
        return connection.execute(cycles.select().order_by(cycles.c.number)).mappings().all()


class WrongClock:
    """Stands in for the `time` module."""

    def __init__(self, error_s):
        self.error_s, self.monotonic, self.sleep = error_s, time.monotonic, time.sleep

    def time(self):
        return time.time() + self.error_s


def test_times_include_the_wait_offline_whatever_the_clinics_clock_says(rig, monkeypatch):
    clock = WrongClock(-9 * 365 * 86_400)
    for module in ("spoke.store.outbox", "spoke.link.sender"):
        monkeypatch.setattr(f"{module}.time", clock)
    clinic, reader = rig.clinic(sending=False), rig.reader()
    paths, started = rig.exam(), time.time()
    case_id = rig.queue(clinic, paths)
    clock.error_s += 600
    rig.start_sending(clinic)
    rig.wait_until_complete(clinic, case_id)
    decision = release(reader, case_id)
    wait_for(lambda: clinic.case(case_id).verdict)
    clinic.exams.mark_seen(case_id, [decision.id])
    cycle = wait_for(lambda: (row := rows(rig.hub)[0])["seen_s"] and row)

    times = [cycle[each] for each in Milestone if each is not Milestone.ENTRY]
    assert times == sorted(times)
    assert times[0] >= 599.9 and times[-1] <= 601 + time.time() - started
    case = rig.case(case_id)
    assert cycle["size_bytes"] == sum(held.size_bytes for held in case.received.values())
    assert cycle["least_psnr_db"] == min(case.tissue_psnr_db.values())


def test_figures_equal_numpys_by_site_and_follow_the_log(hub):
    sites = [history.enrol(hub, "Slow", 28_800, 0.5), history.enrol(hub, "Quick", 2e6)]
    start = 1.8e9
    for seed in range(2):  # the second round finds some rows in memory already
        starts = [(sites[n % 2], start + 200 * n) for n in range(9)]
        history.log_cases(hub, starts, until=start + 1700, seed=seed)
        by_site = hub.cycle_stats.sample(ALWAYS).by_site()
        for site in sites:
            for name, spread in by_site[site.id].spreads().items():
                values = [
                    row[name] for row in rows(hub) if row["site_id"] == site.id and row[name] is not None
                ]
                assert spread == pytest.approx(
                    (len(values), *np.percentile(values, [50, 95, 0]), sum(values))
                )
    assert [
        len(each) for each in hub.cycle_stats.sample(ALWAYS).by_time([start - 1, start + 500, start + 9000])
    ] == [6, len(rows(hub)) - 6]
    assert len(hub.cycle_stats.sample(Selection(start + 100, start + 700, sites[1].id))) == 4

    with hub.database.write() as connection:
        event_log.append(connection, event_log.new_event(events.Withdrawn(), case=rows(hub)[0]["case_id"]))
    assert len(hub.cycle_stats.sample(ALWAYS)) == len(rows(hub)) - 1
    assert hub.cycle_stats.sample(Selection(0, 1)).spreads()["decision_s"].median is None


@pytest.mark.parametrize(("decided", "still_complete"), [(False, False), (True, True)])
def test_a_later_view_takes_a_stage_back_unless_it_follows_a_decision(hub, decided, still_complete):
    history.log_cases(
        hub, [(history.enrol(hub, "Quick", 2e6, 0), 1.8e9)], until=1.8e9 + (9999 if decided else 12)
    )
    (before,) = rows(hub)
    assert before["complete_s"] and bool(before["decision_s"]) == decided
    with hub.database.write() as connection:
        image = (
            event_log.load(connection, before["case_id"])
            .current_images[0]
            .model_copy(update={"id": new_id()})
        )
        event_log.append(
            connection, event_log.new_event(events.ImageAdded(image=image), case=before["case_id"])
        )
    assert rows(hub)[0]["complete_s"] == (before["complete_s"] if still_complete else None)


def test_a_reconnection_is_a_retry_only_for_that_sites_unfinished_cases(hub):
    ridge, lake = (history.enrol(hub, name, outage_share=0) for name in ("Ridge", "Lake"))
    history.log_cases(hub, [(ridge, 1.8e9 - 9999), (ridge, 1.8e9), (lake, 1.8e9 + 10)], until=1.8e9 + 60)
    hub.sites.connected(ridge.id, new_id())
    assert [row["retries"] for row in rows(hub)] == [0, 1, 0]


def test_csv_has_each_case_once_and_no_formula(rig, admin, monkeypatch):
    monkeypatch.setattr("hub.cases.listing._ROWS_AT_ONCE", 2)
    site = history.enrol(rig.hub, '=HYPERLINK("x");+1 Büro')
    history.log_cases(rig.hub, [(site, time.time() - 5000)] * 3)
    text = admin.get("/dashboard/times/csv").content.decode("utf-8-sig")
    table = list(csv.DictReader(io.StringIO(text)))
    assert {row["case"]: float(row["decision_s"]) for row in table} == {
        f"#{row['case_id']}": round(row["decision_s"], 1) for row in rows(rig.hub)
    }
    assert [row["site"] for row in table] == ["'=HYPERLINK(\"x\");'+1 Büro"] * 3
    assert "Phantom" not in text and "P-" not in text
    trail = list(csv.DictReader(io.StringIO(admin.get("/dashboard/audit/csv").content.decode("utf-8-sig"))))
    assert any(row["who"] == "Maria" and row["what"].startswith("exported cycle times") for row in trail)
    assert not any(cell.startswith("=") for row in trail for cell in row.values())


def test_a_day_is_the_hubs_time_zones(rig_with):
    rig = rig_with(time_zone="Pacific/Auckland")
    history.log_cases(
        rig.hub, [(history.enrol(rig.hub, "Ridge"), datetime(2026, 1, 5, 20, tzinfo=UTC).timestamp())]
    )
    with Visitor(rig).as_admin() as admin:
        assert "No case was queued" in admin.page("times?first=2026-01-05&last=2026-01-05")
        assert "2026-01-06 09:00" in admin.page("cases?first=2026-01-06&last=2026-01-06")


@given(st.floats(0, 1e9))
def test_an_axis_holds_its_longest_bar_with_few_ticks(seconds):
    axis = Axis.covering([None, seconds])
    assert 0 <= axis.share(seconds) <= 100 and 2 <= len(axis.ticks) <= 5
