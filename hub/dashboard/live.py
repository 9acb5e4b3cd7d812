"""Who is waiting, for what, and how each line is doing."""

import time
from collections import Counter

from fastapi import Response

from hub.admin import alerts, storage_warnings
from hub.admin.hold_ups import held_up_by, line_state
from hub.auth import TheHub
from hub.dashboard.pages import TheView, section

_SHOWN = 100
_IN_THE_TABLE = ("overdue", "unattended")
_GRAVE = ("lost", "damaged", "disk", "credential", "wrong_copy")

router = section("Live", "live")


@router.get("")
def live(view: TheView, hub: TheHub) -> Response:
    waiting, readers, now = hub.cases.waiting(), hub.accounts.readers_present(), time.time()
    sites = {site.name: site for site in hub.sites.all()}
    counts = Counter(case.site for case in waiting)
    troubles = alerts.current(hub)
    # Lines that should be up and are not come first.
    ranked = sorted(sites.values(), key=lambda site: (not site.enrolled, site.online, -counts[site.name]))
    return view.render(
        "live",
        waiting=[
            (
                case,
                now - case.opened_at.timestamp(),
                held_up_by(case, sites[case.site], hub.archive, bool(readers)),
            )
            for case in waiting[:_SHOWN]
        ],
        counts=counts,
        limit_s=hub.settings.overdue_minutes * 60,
        overdue=sum(alert.kind == "overdue" for alert in troubles),
        alerts=sorted(
            (each for each in troubles if each.kind not in _IN_THE_TABLE),
            key=lambda each: each.kind not in _GRAVE,
        ),
        grave=_GRAVE,
        backed_up_at=storage_warnings.backed_up_at(hub.database),
        sites=[(site, line_state(site, hub.archive)) for site in ranked],
        readers=sorted(readers),
        free_bytes=hub.archive.free_bytes(),
    )
