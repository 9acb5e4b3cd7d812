"""The hub's work with other systems: what waits, what failed and why."""

from fastapi import Request, Response

from hub.auth import ActingAdmin, Admin, TheHub
from hub.dashboard.pages import done, render, section
from shared.record import Id
from shared.wire.api import ErrandState

_SHOWN = {ErrandState.WAITING: 100, ErrandState.FAILED: 25, ErrandState.CANCELLED: 10, ErrandState.DONE: 25}

router = section("Errands", "errands")


@router.get("")
def listing(request: Request, hub: TheHub, user: Admin) -> Response:
    errands = [errand for state, most in _SHOWN.items() for errand in hub.errands.latest(state, most)]
    return render(
        request,
        user,
        "errands",
        errands=errands,
        dicom=hub.settings.dicom,
        webhook=bool(hub.settings.webhook_url),
    )


@router.post("/{errand_id}/retry")
def retry(errand_id: Id, hub: TheHub, user: ActingAdmin) -> Response:
    hub.errands.retry(errand_id, user.name)
    return done(router.prefix)


@router.post("/{errand_id}/cancel")
def cancel(errand_id: Id, hub: TheHub, user: ActingAdmin) -> Response:
    hub.errands.cancel(errand_id, user.name)
    return done(router.prefix)
