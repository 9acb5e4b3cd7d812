"""Making good whatever the hub lacks of a case, from the best copy on this computer.

There is one rule, whatever the cause: damage at either end, a restored hub, or a new computer. A picture that the
hub is owed goes again from the outbox; failing that, it is encoded again from the original; failing that, the
clinic says that it has none, and the case then tells the technologist, the reader and the admin.
"""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from shared.cases import events, losses
from shared.cases.case import Case
from shared.cases.events import CadResult, CadState, Origin
from shared.cases.states import State
from shared.imaging.pictures import Image, Purpose, Region
from spoke.store import case_store, jobs, outbox
from spoke.store.jobs import Task
from spoke.store.originals import OriginalState, OriginalStore, StoredImage
from spoke.store.outbox import Priority
from spoke.tables import films

NO_FILM = "The clinic's computer has no good copy of the film. Send its file again, or scan it again."
NO_PAGE = "The clinic's computer has no good copy. Withdraw the page, and add the report again."
_NO_FILM_FOR_CAD = "The clinic's computer has no good copy of one of the films."
_QUICK_CUT_PIXELS = 2_000_000  # a larger region takes seconds to compress, and waits with the originals


def review(connection: sa.Connection, store: OriginalStore, case_id: str, *, retry_cad: bool = False) -> None:
    """Queue whatever the hub is owed of a case and is not on its way. Doing so twice changes nothing."""
    case, history = case_store.load(connection, case_id), case_store.history(connection, case_id)
    # The hub made these itself, from a PACS or a device, so they were never here.
    not_ours = {
        event.fact.image.id
        for event in history
        if event.origin is Origin.HUB and isinstance(event.fact, events.ImageAdded)
    }
    told: list[events.Unavailable] = []
    at_hand: set[str] = set()
    for image in case.images.values():
        if image.id not in not_ours:
            if _track_film(connection, store, case, image):
                at_hand.add(image.id)
            told += _supply_image(connection, case, image, image.id in at_hand)
    for page_id in case.pages:
        if losses.is_owed(case, page_id) and not _send_again(connection, case, page_id):
            told.append(events.Unavailable(picture=page_id, reason=NO_PAGE))
    if told := [fact for fact in told if fact.picture not in case.unavailable]:
        case_store.queue_events(connection, case_id, told, urgent=True)
    _resume_cad(connection, case, at_hand | not_ours, retry_cad)
    outbox.keep_facts_first(connection, case_id)


def take_back(
    connection: sa.Connection, store: OriginalStore, case_id: str, offered: Sequence[StoredImage]
) -> None:
    """Use films that a case has already, and that have been read again, for whatever it lacks."""
    known = {image.pixels_sha256 for image in case_store.load(connection, case_id).images.values()}
    again = [film for film in offered if film.image.pixels_sha256 in known]
    for film in again:
        same = (films.c.case_id == case_id, films.c.pixels_sha256 == film.image.pixels_sha256)
        header = sa.func.coalesce(films.c.header_sha256, film.header_sha256)
        connection.execute(films.update().where(*same).values(packed=False, header_sha256=header))
    if again:
        review(connection, store, case_id, retry_cad=True)


def lose_original(connection: sa.Connection, store: OriginalStore, pixels_sha256: str) -> None:
    """Stop the work that needs an original which is gone or damaged, and say what cannot be sent."""
    users = sa.select(films.c.case_id, films.c.image_id).where(films.c.pixels_sha256 == pixels_sha256)
    for case_id, image_id in connection.execute(users).all():
        case = case_store.load(connection, case_id)
        stopped = [image_id, *(region.id for region in case.regions_of(image_id))]
        is_view = any(image.id == image_id for image in case.current_images)
        jobs.cancel(connection, case_id, [*stopped, case_id] if is_view else stopped)
        review(connection, store, case_id)


def encode_again(connection: sa.Connection, store: OriginalStore, case_id: str, picture_id: str) -> None:
    """Throw away a picture's layers, one of which is damaged, and make them anew if the hub still needs them."""
    outbox.drop_layers(connection, picture_id)
    jobs.cancel(connection, case_id, [picture_id])
    review(connection, store, case_id)


def queue_cut(connection: sa.Connection, case_id: str, region: Region) -> None:
    """Add the job that cuts a region from an original on this disk."""
    is_original = region.purpose is Purpose.ORIGINAL
    is_quick = region.box.width * region.box.height <= _QUICK_CUT_PIXELS and not is_original
    jobs.add(connection, Task.CUT if is_quick else Task.CUT_WHOLE, case_id, region.id)
    if is_original:
        _set_state(connection, region.image, OriginalState.QUEUED)


def hurry_if_requested(connection: sa.Connection, case_id: str, image_id: str) -> None:
    """Let an original go whatever the site's policy says, if a reader has asked for it."""
    originals = {
        event.fact.region.id: event.origin
        for event in case_store.history(connection, case_id)
        if isinstance(event.fact, events.RegionAdded)
        and (event.fact.region.image, event.fact.region.purpose) == (image_id, Purpose.ORIGINAL)
    }
    if Origin.READER in originals.values():
        with_companions = [*originals, case_id]
        outbox.bring_forward(connection, with_companions, Priority.ORIGINAL, to=Priority.REQUESTED_ORIGINAL)


def _track_film(connection: sa.Connection, store: OriginalStore, case: Case, image: Image) -> bool:
    """Set the film's row by what the disk and the hub really hold, and return whether the disk has it."""
    is_here = store.has(image.pixels_sha256)
    before = connection.scalar(sa.select(films.c.original).where(films.c.image_id == image.id))
    if before is None:
        store.register(
            connection, case.id, StoredImage("", image, header_sha256=store.header_of(image.pixels_sha256))
        )
    if case.original_of(image.id):
        state = OriginalState.CONFIRMED if is_here else OriginalState.FREED
    elif case.state is State.WITHDRAWN or image.id in case.withdrawn:
        state = OriginalState.WITHDRAWN
    else:
        state = OriginalState.HELD if is_here else OriginalState.ABSENT
    _set_state(connection, image.id, state)
    return is_here


def _supply_image(
    connection: sa.Connection, case: Case, image: Image, is_here: bool
) -> list[events.Unavailable]:
    lacking = []
    if losses.is_owed(case, image.id) and not _send_again(connection, case, image.id):
        if is_here:
            jobs.add(connection, Task.COMPRESS, case.id, image.id)
        elif not case.original_of(image.id):  # or the hub encodes it from its own original
            lacking.append(image.id)
    owed = [region for region in case.regions_of(image.id) if losses.is_owed(case, region.id)]
    left = [region for region in owed if not _send_again(connection, case, region.id)]
    # However many have asked for the original, one copy serves them all.
    has_original_coming = any(each.purpose is Purpose.ORIGINAL and each not in left for each in owed)
    if has_original_coming:
        _set_state(connection, image.id, OriginalState.QUEUED)
        hurry_if_requested(connection, case.id, image.id)
    for region in left:
        if region.purpose is Purpose.ORIGINAL and has_original_coming:
            continue
        if is_here:
            queue_cut(connection, case.id, region)
            has_original_coming |= region.purpose is Purpose.ORIGINAL
        else:
            lacking.append(region.id)
    return [events.Unavailable(picture=picture, reason=NO_FILM) for picture in lacking]


def _send_again(connection: sa.Connection, case: Case, picture_id: str) -> bool:
    """Return whether the picture is in the outbox, or a job is about to put it there."""
    first = case.held(picture_id).layers
    # Behind a damaged layer the hub has kept the later ones, and counts them again once it is mended.
    if outbox.requeue_layers(connection, picture_id, first, only_first=picture_id in case.damaged):
        return True
    return any(
        job.subject == picture_id and job.task is not Task.MEASURE
        for job in jobs.pending(connection, case.id)
    )


def _resume_cad(connection: sa.Connection, case: Case, at_hand: Collection[str], if_failed: bool) -> None:
    """A run that was cut short starts again if it can, and otherwise must not seem to be running."""
    is_running = case.cad.state is CadState.RUNNING
    is_owed = is_running or (if_failed and case.cad.state is CadState.FAILED and case.state is State.OPEN)
    has_job = any(job.task is Task.DETECT for job in jobs.pending(connection, case.id))
    if not is_owed or has_job or case.state is State.WITHDRAWN:
        return
    if all(image.id in at_hand for image in case.current_images):
        jobs.add(connection, Task.DETECT, case.id, case.id)
        if not is_running:
            case_store.queue_events(connection, case.id, [CadResult(state=CadState.RUNNING)])
    elif is_running:
        case_store.queue_events(
            connection, case.id, [CadResult(state=CadState.FAILED, reason=_NO_FILM_FOR_CAD)]
        )


def _set_state(connection: sa.Connection, image_id: str, state: OriginalState) -> None:
    connection.execute(films.update().where(films.c.image_id == image_id), {"original": state})
