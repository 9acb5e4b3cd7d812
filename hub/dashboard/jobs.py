"""The hub's work with other systems: what waits, what failed and why."""

from fastapi import Request, Response

from hub.auth import ActingAdmin, Admin, TheHub
from hub.dashboard.pages import done, render, section
from shared.record import Id
from shared.wire.api import JobState

_SHOWN = {JobState.WAITING: 100, JobState.FAILED: 25, JobState.CANCELLED: 10, JobState.DONE: 25}

router = section("Jobs", "errands")


@router.get("")
def listing(request: Request, hub: TheHub, user: Admin) -> Response:
    jobs = [job for state, most in _SHOWN.items() for job in hub.jobs.latest(state, most)]
    return render(
        request,
        user,
        "jobs",
        jobs=jobs,
        dicom=hub.settings.dicom,
        webhook=bool(hub.settings.webhook_url),
    )


@router.post("/{job_id}/retry")
def retry(job_id: Id, hub: TheHub, user: ActingAdmin) -> Response:
    hub.jobs.retry(job_id, user.name)
    return done(router.prefix)


@router.post("/{job_id}/cancel")
def cancel(job_id: Id, hub: TheHub, user: ActingAdmin) -> Response:
    hub.jobs.cancel(job_id, user.name)
    return done(router.prefix)
