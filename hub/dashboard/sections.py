"""The dashboard's sections, in the menu's order.

To add one, write a module with a `router = section(...)` and a template that extends base.html, and list it here.
"""

from fastapi import FastAPI

from hub.access.form_outcomes import OutcomeStore
from hub.dashboard import (
    audit,
    cases,
    copies,
    follow_up,
    jobs,
    live,
    recalls,
    sign_in,
    sites,
    studies,
    times,
    users,
)

SECTIONS = (
    live.router,
    times.router,
    cases.router,
    follow_up.router,
    recalls.router,
    studies.router,
    sites.router,
    users.router,
    jobs.router,
    copies.router,
    audit.router,
)


def mount(app: FastAPI) -> None:
    """Add the dashboard's routes to the hub's application."""
    hub = app.state.hub
    app.state.outcomes = OutcomeStore(hub.database, hub.settings.session_hours * 3600)
    app.state.menu = {router.tags[0]: router.prefix for router in SECTIONS}
    for router in (sign_in.router, *SECTIONS):
        app.include_router(router, include_in_schema=False)
