"""The routes for follow-up, final results, closing and a locked workstation."""

from fastapi import APIRouter, Depends, Response

from hub.admin.export import Exporter
from hub.admin.whereabouts import whereabouts
from hub.auth import Reader, TheHub, ViewedCase, counts_reader, radiologist
from hub.cases.waiting import waiting_counts
from shared.cases.case import Summary
from shared.wire.follow_up import CountsToken, WaitingCounts, Whereabouts

router = APIRouter(prefix="/api", tags=["reading"])
_READERS = [Depends(radiologist)]


@router.get("/follow-ups", dependencies=_READERS, response_model=list[Summary])
def follow_ups(hub: TheHub) -> Response:
    """Every case, in any state, with an item that is open or waits to be acknowledged."""
    return Response(hub.follow_ups.summaries_json(), media_type="application/json")


@router.get("/results/overdue", dependencies=_READERS, response_model=list[Summary])
def overdue_results(hub: TheHub) -> Response:
    """The oldest thousand exams whose final result is overdue."""
    return Response(hub.results.overdue_summaries_json(), media_type="application/json")


@router.get("/cases/{case_id}/whereabouts")
def case_whereabouts(case: ViewedCase, hub: TheHub) -> Whereabouts:
    """Which of the case's originals the hub has, and which each PACS has accepted."""
    return whereabouts(hub.database, Exporter(hub.cases, hub.archive), case)


@router.post("/counts-token")
def counts_token(reader: Reader, hub: TheHub) -> CountsToken:
    """A token for `/api/waiting` alone, which outlives the session."""
    return CountsToken(token=hub.counts_tokens.issue(reader.name))


@router.get("/waiting", dependencies=[Depends(counts_reader)])
def waiting(hub: TheHub) -> WaitingCounts:
    """How many patients wait, and for how long. Asking does not count as being at a workstation."""
    return waiting_counts(hub.database, hub.settings.overdue_minutes)
