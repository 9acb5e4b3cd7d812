"""Finding a case, and its timeline."""

from typing import Literal

from fastapi import Response

from hub.cases import cycle_times
from hub.dashboard import narration
from hub.dashboard.dependencies import TheCases, TheJobs, TheListing
from hub.dashboard.forms import Field, FormOutcome, TheForm
from hub.dashboard.pages import TheView, section
from hub.dashboard.period import ThePeriod
from shared.cases.losses import losses
from shared.record import Id
from shared.wire.api import Search

_SHOWN = 50

router = section("Cases", "cases")


@router.get("")
def ranked(
    view: TheView, listing: TheListing, period: ThePeriod, order: Literal["newest", "slowest"] = "newest"
) -> Response:
    if view.outcome.shown is not None:
        return view.render(
            "cases", period=period, found=listing.by_ids(view.outcome.shown), most=_SHOWN, order=None
        )
    find = listing.slowest if order == "slowest" else listing.newest
    return view.render("cases", period=period, found=find(period.selection, _SHOWN), most=_SHOWN, order=order)


@router.post("")
def search(form: TheForm, cases: TheCases, listing: TheListing, text: Field = "") -> Response:
    """A form, since a patient's name has no place in a URL."""

    def act() -> FormOutcome:
        _, by_patient = cases.search(Search(text=text, closed=True, limit=_SHOWN))
        by_id = listing.ids_like(text, _SHOWN)
        if len(by_id) == 1 and not by_patient:
            return FormOutcome(page=f"{router.prefix}/{by_id[0]}")
        return FormOutcome(shown=[*by_id, *(case.id for case in by_patient)][:_SHOWN])

    return form.act(router.prefix, act, keep_typed=True)


@router.get("/{case_id}")
def one(case_id: Id, view: TheView, cases: TheCases, listing: TheListing, jobs: TheJobs) -> Response:
    case = cases.get(case_id)
    cases.record_access(case_id, view.actor)
    ((_, cycle),) = listing.by_ids([case_id])
    lines = [
        (cycle_times.elapsed_s(case, event), event, *rest)
        for event, *rest in narration.timeline(cases.events(case_id))
    ]
    return view.render(
        "case",
        case=case,
        cycle=cycle,
        losses=losses(case),
        lines=sorted(lines, key=lambda line: round(line[0])),
        jobs=jobs.of_case(case_id),
    )
