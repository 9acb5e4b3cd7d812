"""The hub's work with other systems: what waits, what failed and why."""

from typing import Annotated

from fastapi import Form, Response

from hub.dashboard.dependencies import TheJobs, TheSettings
from hub.dashboard.forms import TheForm
from hub.dashboard.pages import ROOT, TheView, section
from shared.record import Id
from shared.wire.api import JobState

_SHOWN = {JobState.WAITING: 100, JobState.FAILED: 25, JobState.CANCELLED: 10, JobState.DONE: 25}

router = section("Jobs", "errands")  # a route that users have bookmarked
FromCase = Annotated[Id | None, Form()]
"""The case on whose page the button was."""


@router.get("")
def listing(view: TheView, jobs: TheJobs, settings: TheSettings) -> Response:
    # In the order asked, so that a row stays in its place as its state changes.
    found = {job.id: job for state, most in _SHOWN.items() for job in jobs.latest(state, most)}
    return view.render(
        "jobs",
        jobs=sorted(found.values(), key=lambda job: -job.ordered_at),
        dicom=settings.dicom,
        webhook=bool(settings.webhook_url),
    )


@router.post("/{job_id}/retry")
def retry(job_id: Id, form: TheForm, jobs: TheJobs, case: FromCase = None) -> Response:
    def act() -> str:
        jobs.retry(job_id, form.actor)
        return ""  # nothing is known yet, and the job's row will say

    return form.act(_back(case), act)


@router.post("/{job_id}/cancel")
def cancel(job_id: Id, form: TheForm, jobs: TheJobs, case: FromCase = None) -> Response:
    def act() -> str:
        jobs.cancel(job_id, form.actor)
        return ""

    return form.act(_back(case), act)


def _back(case_id: str | None) -> str:
    return f"{ROOT}/cases/{case_id}" if case_id else router.prefix
