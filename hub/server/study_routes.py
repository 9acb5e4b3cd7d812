"""The routes that a workstation calls in a reader study."""

from fastapi import APIRouter, BackgroundTasks, Response

from hub.auth import Reader, TheHub
from shared.record import Id
from shared.wire.reader_study import Assignment, Rating, StudyProgress

router = APIRouter(prefix="/api", tags=["studies"])


@router.get("/studies")
def offers(hub: TheHub, reader: Reader) -> list[StudyProgress]:
    """The studies in which the caller has cases left."""
    return hub.assignments.offers(reader.name)


@router.post("/studies/{study_id}/turn")
def take_turn(study_id: Id, hub: TheHub, reader: Reader, afterwards: BackgroundTasks) -> Assignment:
    """The caller's next case, blinded. It stays the same until it is rated."""
    afterwards.add_task(hub.assignments.prepare, study_id, reader.name)
    return hub.assignments.take(study_id, reader.name)


@router.post("/readings/{reading_id}/rating", status_code=204)
def rate(reading_id: Id, rating: Rating, hub: TheHub, reader: Reader) -> None:
    """A reading's id is that of the turn's case. The first rating stands."""
    hub.assignments.rate(reading_id, reader.name, rating)


@router.get(
    "/readings/{reading_id}/pictures/{picture_id}",
    response_class=Response,
    responses={200: {"content": {"image/j2c": {}}}},
)
def study_picture(reading_id: Id, picture_id: Id, hub: TheHub, reader: Reader) -> Response:
    """An image of a reading that is open, with all outside the breast covered."""
    return Response(hub.assignments.picture(reading_id, picture_id, reader.name), media_type="image/j2c")
