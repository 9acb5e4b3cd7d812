"""Reading through the archive, and mending what the hub itself has a good copy of.

Whatever else is damaged is asked of the clinic by the case's log: see `hub.archive.layers`.
"""

import logging
import time
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from hub.archive.parts import Archive, SupersededError
from hub.cases import case_logs, event_log
from hub.tables import notes, parts
from shared.cases import losses
from shared.cases.case import Case
from shared.errors import format_safely
from shared.imaging import codestream, layering
from shared.record import Record, new_id
from shared.runtime.database import Database
from shared.wire.protocol import Layer, Part, sha256, stream_tag

_NOTE = "scrub"
_BYTES_A_SECOND = 2_000_000
_LAYERS_A_SECOND = 50
# Between passes it rests ten times as long as the last one took, within these bounds.
_REST_S = (30.0, 7 * 86_400.0)

logger = logging.getLogger(__name__)


class _Place(Record):
    """How far the present pass has got. It is kept in the database, so restarts and other hubs carry it on."""

    after: tuple[str, str] = ("", "")
    steps: int = 0
    rested_at: float = 0
    rest_s: float = 0


def stored_layers(
    database: Database, after: tuple[str, str] = ("", ""), at_once: int = 2000
) -> Iterator[Sequence[sa.Row]]:
    """Yield every layer's row, in batches with a transaction each, so that hours of reading hold none open."""
    order = (parts.c.site_id, parts.c.id)
    query = parts.select().where(parts.c.layer.is_not(None)).order_by(*order).limit(at_once)
    while True:
        with database.read() as connection:
            batch = connection.execute(query.where(sa.tuple_(*order) > after)).all()
        if not batch:
            return
        yield batch
        after = batch[-1].site_id, batch[-1].id


def scrub(database: Database, archive: Archive) -> None:
    """Read the next few layers against their hashes. It is called once a second."""
    with database.read() as connection:
        note = connection.scalar(sa.select(notes.c.value).where(notes.c.name == _NOTE))
    place = _Place.model_validate_json(note or "{}")
    if 0 <= time.time() - place.rested_at < place.rest_s:
        return
    size_bytes, after = 0, None
    for row in next(stored_layers(database, place.after, _LAYERS_A_SECOND), ()):
        try:
            archive.read(row)
        except (
            OSError
        ) as error:  # damage is on record by now, and anything else is met again on the next pass
            if not row.damaged:
                logger.warning("A layer of case %s cannot be read: %s", row.case_id, error)
        after = row.site_id, row.id
        if (size_bytes := size_bytes + row.size) > _BYTES_A_SECOND:
            break
    if after:
        place = _Place(after=after, steps=place.steps + 1)
    else:
        place = _Place(rested_at=time.time(), rest_s=min(max(10 * place.steps, _REST_S[0]), _REST_S[1]))
    with database.write() as connection:
        connection.execute(notes.delete().where(notes.c.name == _NOTE))
        connection.execute(notes.insert(), {"name": _NOTE, "value": place.model_dump_json()})


def encode_from_originals(database: Database, archive: Archive) -> None:
    """Make each damaged image anew from its lossless original, where the hub has that."""
    with database.read() as connection:
        cases = [event_log.load(connection, case_id) for case_id in case_logs.with_losses(connection)]
    for case in cases:
        for image_id in (loss.picture for loss in losses.losses(case) if loss.picture in case.images):
            try:
                _encode_again(archive, case, image_id)
            except SupersededError:  # the clinic was quicker
                continue
            except Exception as error:
                logger.warning("An image of case %s could not be mended. %s", case.id, format_safely(error))


def _encode_again(archive: Archive, case: Case, image_id: str) -> None:
    if (original := case.original_of(image_id)) is None:
        return
    pixels = codestream.decode(archive.codestream(case, original.id))
    picture = layering.compress(pixels, case.images[image_id])
    hashes = [sha256(data) for data in picture.layers]
    for index, (data, stage) in enumerate(zip(picture.layers, picture.stages, strict=True)):
        layer = Layer(
            picture=image_id,
            index=index,
            stage=stage,
            lossless=picture.lossless and index == len(hashes) - 1,
            plan=picture.plan,
            follows=stream_tag(hashes[:index]),
        )
        part = Part(id=new_id(), case=case.id, size=len(data), sha256=hashes[index], layer=layer)
        archive.store(case.site, part, data, age_s=0)
