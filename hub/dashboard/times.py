"""Cycle times by site and period."""

from collections.abc import Iterator
from dataclasses import replace

import sqlalchemy as sa
from fastapi import Request, Response

from hub.auth import Admin, TheHub
from hub.cases.cycle_stats import STEPS, Selection
from hub.cases.cycle_times import Milestone
from hub.centre import Hub
from hub.dashboard import spreadsheet
from hub.dashboard.charts import Trend
from hub.dashboard.pages import local_time, render, section
from hub.dashboard.period import ThePeriod
from hub.tables import cycles

_MEASURES = [*(each.value for each in Milestone), "size_bytes", "ratio", "least_psnr_db", "retries"]
_ROWS_AT_ONCE = 5000

router = section("Cycle times", "times")


@router.get("")
def times(
    request: Request, hub: TheHub, user: Admin, period: ThePeriod, milestone: Milestone = Milestone.DECISION
) -> Response:
    sample = hub.cycle_stats.sample(period.selection)
    sites = {site.id: site for site in hub.sites.all()}
    rows = [
        (sites[site_id], len(its), its.spreads(), its.steps()) for site_id, its in sample.by_site().items()
    ]
    rows.sort(key=lambda row: -sum(row[3]))
    edges, labels, unit = period.slices()
    overall = sample.spreads()
    return render(
        request,
        user,
        "times",
        period=period,
        sites=sites.values(),
        count=len(sample),
        overall=overall,
        latest_s=max(overall[each].p95 or 0 for each in Milestone) or 1,
        milestones=list(Milestone),
        milestone=milestone,
        trend=Trend(labels, [each.spreads(milestone)[milestone] for each in sample.by_time(edges)]),
        unit=unit,
        rows=rows,
        steps=STEPS,
        longest_s=max((sum(row[3]) for row in rows), default=0) or 1,
    )


@router.get("/csv")
def export(hub: TheHub, user: Admin, period: ThePeriod) -> Response:
    """A row for each case, with nothing of its patient."""
    hub.audit(user.name, "exported cycle times", f"{period.first} to {period.last}")
    headings = ["queued_at", "site", "case", "waiting", *_MEASURES]
    return spreadsheet.download(
        f"cycle-times-{period.first}-{period.last}", headings, _rows(hub, period.selection)
    )


def _rows(hub: Hub, selection: Selection) -> Iterator[list[object]]:
    """A transaction for each batch, so that a slow download holds none open."""
    names = {site.id: site.name for site in hub.sites.all()}
    order = (cycles.c.opened_at, cycles.c.case_id)
    query = sa.select(*order, cycles.c.site_id, cycles.c.waiting, *cycles.c[tuple(_MEASURES)])
    last = (selection.since, "")
    while True:
        rest = replace(selection, since=last[0]).conditions()
        with hub.database.read() as connection:
            page = query.where(*rest, sa.tuple_(*order) > last).order_by(*order).limit(_ROWS_AT_ONCE)
            batch = connection.execute(page).all()
        if not batch:
            return
        for at, case_id, site_id, waiting, *measures in batch:
            when = local_time(hub, at).isoformat(" ", "seconds")
            yield [when, names.get(site_id), spreadsheet.case_cell(case_id), int(waiting), *measures]
        last = batch[-1].opened_at, batch[-1].case_id
