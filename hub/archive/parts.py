"""Parts as they arrive: their fragments, their checks and their durable home."""

import errno
import shutil
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from numpy.typing import NDArray

from hub.archive.blobs import Blobs, read_checked
from hub.archive.verifier import Verifier
from hub.cases import event_log
from hub.cases.signatures import EventSigner
from hub.tables import fragments, parts, sites
from shared.cases import regions
from shared.cases.case import Case
from shared.cases.events import Event, LayerStored, Origin
from shared.errors import NotFoundError, RefusedError, TelemammoError, UnreachableError
from shared.imaging import codestream
from shared.imaging.pictures import Purpose, Received, Stage
from shared.runtime.database import Database
from shared.runtime.disk import BlobFolder
from shared.wire.protocol import Batch, Layer, Part, Stored, event_id, sha256, unpack


class DamagedPartError(TelemammoError):
    """The bytes that arrived are not the ones offered. The spoke is to send them again."""


class Fragment(NamedTuple):
    site_id: str
    part_id: str
    start: int
    stop: int
    data: bytes


_THIS_PART = (parts.c.site_id == sa.bindparam("site_id"), parts.c.id == sa.bindparam("part_id"))
_CONFIRMED = sa.select(parts.c.sha256, parts.c.number).where(*_THIS_PART)
_LAYERS = (
    sa.select(parts.c.sha256)
    .where(parts.c.case_id == sa.bindparam("case"), parts.c.picture_id == sa.bindparam("picture"))
    .order_by(parts.c.layer)
)
_KEEP_UNLESS_CONFIRMED = fragments.insert().from_select(
    Fragment._fields,
    sa.select(*(sa.bindparam(name, type_=fragments.c[name].type) for name in Fragment._fields)).where(
        ~_CONFIRMED.exists()
    ),
)


class Archive:
    def __init__(
        self, database: Database, blobs: Blobs, verifier: Verifier, signer: EventSigner, reserve_mb: int
    ) -> None:
        self._database = database
        self._blobs = blobs
        self._verifier = verifier
        self._signer = signer
        self._reserve_bytes = reserve_mb * 10**6

    def free_bytes(self) -> int | None:
        """None for a bucket, which does not say."""
        return shutil.disk_usage(self._blobs.root).free if isinstance(self._blobs, BlobFolder) else None

    def require_room(self, size_bytes: int) -> None:
        """Pictures stop short of a full disk, so that messages and decisions go on."""
        free_bytes = self.free_bytes()
        if free_bytes is not None and free_bytes - size_bytes < self._reserve_bytes:
            raise OSError(errno.ENOSPC, "The hub's disk is down to its reserve")

    def offsets(self, site_id: str) -> dict[str, int]:
        """How much is held of each part that was cut short."""
        query = sa.select(fragments.c.part_id, sa.func.max(fragments.c.stop)).where(
            fragments.c.site_id == site_id
        )
        with self._database.read() as connection:
            return dict(connection.execute(query.group_by(fragments.c.part_id)).all())

    def confirmation(self, site_id: str, part: Part) -> Stored | None:
        with self._database.read() as connection:
            return _confirmation(connection, site_id, part)

    def store(self, site_id: str, part: Part, tail: bytes, age_s: float) -> Stored:
        """Verify and keep a part that ends with `tail`. Any TelemammoError but UnreachableError discards it."""
        with self._database.read() as connection:
            if stored := _confirmation(connection, site_id, part):
                return stored
            body = _assemble(connection, site_id, part, tail)
        try:
            if sha256(body) != part.sha256:
                raise DamagedPartError("A part does not match its hash.")
            about = {"site": site_id, "case": part.case, "delay_s": age_s}
            returned: tuple[Event, ...] = ()
            if part.layer:
                events = [
                    event_log.new_event(
                        self._keep_layer(site_id, part, part.layer, body),
                        id=event_id(part.id, 0),
                        site=site_id,
                        case=part.case,
                    )
                ]
            else:
                batch = unpack(body, Batch)
                returned = batch.returned
                events = [
                    event_log.new_event(
                        fact, Origin.CLINIC, id=event_id(part.id, position), actor=batch.actor, **about
                    )
                    for position, fact in enumerate(batch.facts)
                ]
            return self._commit(site_id, part, events, returned)
        except UnreachableError:
            raise
        except TelemammoError:
            with self._database.write() as connection:
                connection.execute(fragments.delete().where(_of_part(site_id, part)))
            raise

    def codestream(self, case: Case, picture_id: str) -> bytes:
        """As many layers as `case` knows of, though more may have come since it was read."""
        held = self._layers(case.id, picture_id)[: case.held(picture_id).layers]
        if not held:
            raise NotFoundError("None of that picture has arrived.")
        return codestream.join(held)

    def best_pixels(self, case: Case, image_id: str) -> NDArray:
        """The image with each region that has arrived laid over it."""

        def decoded(picture_id: str) -> NDArray:
            return codestream.decode(self.codestream(case, picture_id))

        pixels = decoded(image_id)
        regions.blend(
            pixels, ((region, decoded(region.id)) for region in regions.arrived_regions(case, image_id))
        )
        return pixels

    def _layers(self, case_id: str, picture_id: str) -> list[bytes]:
        with self._database.read() as connection:
            digests = _digests(connection, case_id, picture_id)
        return [read_checked(self._blobs, digest) for digest in digests]

    def _keep_layer(self, site_id: str, part: Part, layer: Layer, body: bytes) -> LayerStored:
        with self._database.read() as connection:
            case = event_log.load(connection, part.case, site_id)
        shape = case.shape_of(layer.picture)
        layers = [*self._layers(case.id, layer.picture)[: layer.index], body]
        if len(layers) <= layer.index:
            raise RefusedError("An earlier layer of the picture is missing.")
        region = case.regions.get(layer.picture)
        whole = case.images.get(
            region.image if region and region.purpose is Purpose.ORIGINAL else layer.picture
        )
        expected = whole.pixels_sha256 if whole and layer.lossless else None
        self._verifier.verify(layers, shape, layer.stage.reaches(Stage.COMPLETE), expected)
        self._blobs.put(body)
        received = Received(
            layers=len(layers),
            size_bytes=sum(map(len, layers)),
            stage=layer.stage,
            lossless=layer.lossless,
            plan=layer.plan,
        )
        return LayerStored(picture=layer.picture, received=received)

    def _commit(self, site_id: str, part: Part, events: list[Event], returned: tuple[Event, ...]) -> Stored:
        with self._database.write() as connection:
            if stored := _confirmation(connection, site_id, part):  # by an earlier connection, just now
                return stored
            if part.layer and len(_digests(connection, part.case, part.layer.picture)) != part.layer.index:
                raise RefusedError("The picture has that layer already.")
            for event in returned:
                self._signer.restore_event(connection, site_id, part.case, event)
            for event in events:
                event_log.append(connection, event)
            count = sites.update().where(sites.c.id == site_id).values(parts_stored=sites.c.parts_stored + 1)
            number = connection.execute(count.returning(sites.c.parts_stored)).scalar_one()
            row = {"site_id": site_id, "id": part.id, "number": number, "case_id": part.case}
            place = {"picture_id": part.layer.picture, "layer": part.layer.index} if part.layer else {}
            connection.execute(parts.insert(), row | place | {"size": part.size, "sha256": part.sha256})
            connection.execute(fragments.delete().where(_of_part(site_id, part)))
        return Stored(part=part.id, sha256=part.sha256, number=number)


def keep_fragments(connection: sa.Connection, news: list[Fragment]) -> None:
    connection.execute(_KEEP_UNLESS_CONFIRMED, [fragment._asdict() for fragment in news])


def _digests(connection: sa.Connection, case_id: str, picture_id: str) -> Sequence[str]:
    return connection.scalars(_LAYERS, {"case": case_id, "picture": picture_id}).all()


def _confirmation(connection: sa.Connection, site_id: str, part: Part) -> Stored | None:
    row = connection.execute(_CONFIRMED, {"site_id": site_id, "part_id": part.id}).first()
    return Stored(part=part.id, sha256=row.sha256, number=row.number) if row else None


def _assemble(connection: sa.Connection, site_id: str, part: Part, tail: bytes) -> bytes:
    """Fragments may overlap, where a connection that was already dead saved its last."""
    if len(tail) == part.size:
        return tail
    body = bytearray()
    query = sa.select(fragments.c.start, fragments.c.data).where(_of_part(site_id, part))
    for start, data in connection.execute(query.order_by(fragments.c.start)):
        body[start : start + len(data)] = data
    return bytes(body[: part.size - len(tail)] + tail)


def _of_part(site_id: str, part: Part) -> sa.ColumnElement[bool]:
    return (fragments.c.site_id == site_id) & (fragments.c.part_id == part.id)
