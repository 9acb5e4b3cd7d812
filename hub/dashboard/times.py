"""Cycle times by site and period."""

from fastapi import Response

from hub.cases.cycle_stats import STEPS
from hub.cases.cycle_times import Milestone
from hub.dashboard import spreadsheet
from hub.dashboard.charts import Trend
from hub.dashboard.dependencies import TheCycleStats, TheListing
from hub.dashboard.pages import TheView, section
from hub.dashboard.period import ThePeriod

_MEASURES = [*(each.value for each in Milestone), "size_bytes", "ratio", "least_psnr_db", "retries"]

router = section("Cycle times", "times")


@router.get("")
def times(
    view: TheView, stats: TheCycleStats, period: ThePeriod, milestone: Milestone = Milestone.DECISION
) -> Response:
    sample = stats.sample(period.selection)
    sites = {site.id: site for site in period.sites}
    rows = [
        (sites[site_id], len(its), its.spreads(), its.steps()) for site_id, its in sample.by_site().items()
    ]
    rows.sort(key=lambda row: -sum(row[3]))
    edges, labels, unit = period.slices()
    overall = sample.spreads()
    return view.render(
        "times",
        period=period,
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
def export(view: TheView, listing: TheListing, period: ThePeriod) -> Response:
    """A row for each case, with nothing of its patient."""
    view.log_export("cycle times", str(period))
    names = {site.id: site.name for site in period.sites}
    rows = (
        [
            view.local(at).isoformat(" ", "seconds"),
            names.get(site),
            spreadsheet.case_cell(case),
            int(waiting),
            *rest,
        ]
        for at, case, site, waiting, *rest in listing.cycle_rows(period.selection, _MEASURES)
    )
    headings = ["queued_at", "site", "case", "waiting", *_MEASURES]
    return spreadsheet.download(f"cycle-times-{period.first}-{period.last}", headings, rows)
