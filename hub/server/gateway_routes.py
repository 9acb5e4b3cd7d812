"""The routes with which a workstation uses the gateway. Each order is answered with the case's jobs."""

from fastapi import APIRouter, Depends

from hub.auth import Reader, TheHub, ViewedCase, radiologist
from hub.gateway import orders
from shared.errors import RefusedError, UnreachableError
from shared.record import Id
from shared.wire.api import (
    Destinations,
    JobStatus,
    PrintOrder,
    PriorOrder,
    PriorSearch,
    PriorStudy,
    SendOrder,
)

router = APIRouter(prefix="/api", tags=["gateway"], dependencies=[Depends(radiologist)])


@router.get("/destinations")
def destinations(hub: TheHub) -> Destinations:
    return orders.destinations(hub.settings.dicom)


@router.get("/cases/{case_id}/errands")
def case_jobs(case: ViewedCase, hub: TheHub) -> list[JobStatus]:
    return hub.jobs.of_case(case.id)


@router.post("/cases/{case_id}/sendings")
def send(case: ViewedCase, order: SendOrder, hub: TheHub, reader: Reader) -> list[JobStatus]:
    orders.send(hub.database, hub.settings.dicom, case, order, reader.name)
    return hub.jobs.of_case(case.id)


@router.post("/cases/{case_id}/prints")
def print_images(case: ViewedCase, order: PrintOrder, hub: TheHub, reader: Reader) -> list[JobStatus]:
    orders.print_images(hub.database, hub.settings.dicom, case, order, reader.name)
    return hub.jobs.of_case(case.id)


@router.post("/cases/{case_id}/priors/search")
def find_priors(case_id: Id, search: PriorSearch, hub: TheHub, reader: Reader) -> list[PriorStudy]:
    """Earlier mammograms under the patient's id, or under the family name and birth date. Newest first."""
    from hub.gateway.service import prior_searcher  # a hub with no PACS never loads the DICOM libraries

    searcher = prior_searcher(hub, search.pacs)
    case = hub.cases.get(case_id)
    hub.cases.record_access(case_id, reader.name, f"searched {search.pacs} for priors")
    try:
        return searcher.find(case)
    except UnreachableError as error:  # as a 503, it would read as the hub's own failure
        raise RefusedError(str(error)) from error


@router.post("/cases/{case_id}/priors")
def retrieve_prior(case: ViewedCase, order: PriorOrder, hub: TheHub, reader: Reader) -> list[JobStatus]:
    orders.retrieve(hub.database, hub.settings.dicom, case, order, reader.name)
    return hub.jobs.of_case(case.id)
