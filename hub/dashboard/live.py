"""Who is waiting, for what, and how each line is doing."""

import time

from fastapi import Request, Response

from hub.access.sites import Site
from hub.admin import alerts
from hub.auth import Admin, TheHub
from hub.dashboard.pages import render, section
from shared.cases import formatting
from shared.cases.case import Summary
from shared.imaging.pictures import Stage

_SHOWN = 100

router = section("Live", "live")


@router.get("")
def live(request: Request, hub: TheHub, user: Admin) -> Response:
    waiting, readers, now = hub.cases.waiting(), hub.accounts.readers_present(), time.time()
    sites = {site.name: site for site in hub.sites.all()}
    counts = dict.fromkeys(sites, 0)
    for case in waiting:
        counts[case.site] += 1
    troubles = alerts.current(hub)
    return render(
        request,
        user,
        "live",
        waiting=[
            (case, now - case.opened_at.timestamp(), _held_up_by(case, sites[case.site], bool(readers)))
            for case in waiting[:_SHOWN]
        ],
        counts=counts,
        limit_s=hub.settings.overdue_minutes * 60,
        overdue=sum(alert.kind == "overdue" for alert in troubles),
        alerts=[alert for alert in troubles if alert.kind != "overdue"],
        # Lines that should be up and are not come first.
        sites=sorted(sites.values(), key=lambda site: (not site.enrolled, site.online, -counts[site.name])),
        readers=sorted(readers),
        free_bytes=hub.archive.free_bytes(),
    )


def _held_up_by(case: Summary, site: Site, any_reader: bool) -> str:
    if not case.transfer.reaches(Stage.COMPLETE):
        if not site.online:
            return "The line, which is down"
        if case.bytes_left and site.status.rate_bps:
            return f"Images: at least {formatting.duration(case.bytes_left * 8 / site.status.rate_bps)} more"
        return "Images"
    if not case.finished:
        return "The technologist to finish the exam"
    if case.reader:
        return f"{case.reader}, who has it open"
    return "A radiologist to open it" if any_reader else "A radiologist: none is signed in"
