"""Parts as they arrive: their fragments, their checks and their durable home."""

import errno
import shutil
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from numpy.typing import NDArray

from hub.archive import layers
from hub.archive.blobs import Blobs, DamagedLayerError, read_checked
from hub.archive.verifier import Verifier
from hub.cases import event_log
from hub.cases.signatures import EventSigner
from hub.tables import fragments, parts
from shared.cases import losses, regions
from shared.cases.case import Case
from shared.cases.events import LayerStored, Origin, UnknownPayload
from shared.errors import NotFoundError, RefusedError, TelemammoError, UnreachableError
from shared.imaging import codestream
from shared.imaging.pictures import Purpose, Received, Stage
from shared.runtime.database import Database
from shared.runtime.disk import BlobFolder
from shared.wire.protocol import Batch, Layer, Part, Stored, sha256, stream_tag, unpack

_WITNESSES = 8
_STOPS_EVERY_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None)  # the last is a bucket's


class DamagedPartError(TelemammoError):
    """The bytes that arrived are not the ones offered. The spoke is to send them again."""


class NotYetError(UnreachableError):
    """The part cannot be taken until something else has arrived, or can be read again."""


class OtherStreamError(RefusedError):
    """The layer continues another encoding of its picture than the one that the hub holds."""


class SupersededError(RefusedError):
    """The hub has the whole picture already, in another encoding."""


class Fragment(NamedTuple):
    """Some bytes of a part that has not all arrived."""

    site_id: str
    part_id: str
    start: int
    stop: int
    data: bytes


_THIS_PART = (parts.c.site_id == sa.bindparam("site_id"), parts.c.id == sa.bindparam("part_id"))
_CONFIRMED = sa.select(parts.c.sha256).where(*_THIS_PART, ~parts.c.damaged)
_KEEP_UNLESS_CONFIRMED = fragments.insert().from_select(
    Fragment._fields,
    sa.select(*(sa.bindparam(name, type_=fragments.c[name].type) for name in Fragment._fields)).where(
        ~_CONFIRMED.exists()
    ),
)


class Archive:
    """The hub's store of parts. It checks a hash whenever it takes or reads one."""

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
        """Return the answer to a part that the hub has already."""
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
            received = self._verified(site_id, part, part.layer, body) if part.layer else None
            with self._database.write() as connection:
                if not _confirmation(connection, site_id, part):  # by an earlier connection, just now
                    if part.layer and received:
                        _add_layer(connection, site_id, part, part.layer, received)
                    else:
                        self._add_batch(connection, site_id, part, unpack(body, Batch), age_s)
                connection.execute(fragments.delete().where(_of_part(site_id, part)))
        except UnreachableError:
            raise
        except TelemammoError:
            with self._database.write() as connection:
                connection.execute(fragments.delete().where(_of_part(site_id, part)))
            raise
        return Stored(part=part.id, sha256=part.sha256)

    def codestream(self, case: Case, picture_id: str) -> bytes:
        """As many layers as `case` knows of, though more may have come since it was read."""
        with self._database.read() as connection:
            rows = layers.of_picture(connection, case.id, picture_id)
        held = case.held(picture_id)
        if not held.layers:
            raise NotFoundError("None of that picture has arrived.")
        if sum(row.size for row in rows[: held.layers]) != held.size_bytes:
            raise NotYetError("That picture is being sent again.")
        return codestream.join([self.read(row) for row in rows[: held.layers]])

    def best_pixels(self, case: Case, image_id: str) -> NDArray:
        """The image with each region that has arrived laid over it."""

        def decoded(picture_id: str) -> NDArray:
            return codestream.decode(self.codestream(case, picture_id))

        pixels = decoded(image_id)
        regions.blend(
            pixels, ((region, decoded(region.id)) for region in regions.arrived_regions(case, image_id))
        )
        return pixels

    def read(self, row: sa.Row) -> bytes:
        """Return a stored layer, checked against its hash. What that shows of it is recorded."""
        try:
            data = read_checked(self._blobs, row.sha256)
        except (FileNotFoundError, DamagedLayerError) as error:
            if not row.damaged and (isinstance(error, DamagedLayerError) or self._is_reachable(row)):
                self.set_damaged(row, True)
            raise
        if row.damaged:
            self.set_damaged(row, False)
        return data

    def set_damaged(self, row: sa.Row, damaged: bool) -> None:
        with self._database.write() as connection:
            layers.set_damaged(connection, row, damaged)

    def _is_reachable(self, missing: sa.Row) -> bool:
        """A share that is not mounted lacks every file, which proves nothing about any one of them."""
        others = sa.select(parts.c.sha256).where(parts.c.layer.is_not(None), parts.c.sha256 != missing.sha256)
        with self._database.read() as connection:
            # Ids are random, so these are from all over the archive.
            sample = others.where(~parts.c.damaged).order_by(parts.c.site_id, parts.c.id).limit(_WITNESSES)
            found = [self._blobs.has(digest) for digest in connection.scalars(sample).all()]
        return any(found) or not found

    def _verified(self, site_id: str, part: Part, layer: Layer, body: bytes) -> Received:
        """Check a layer with those before it, put it among the blobs, and return what they amount to."""
        with self._database.read() as connection:
            case = event_log.load(connection, part.case, site_id)
            shape = case.shape_of(layer.picture)
            earlier = _earlier_layers(connection, case, part, layer)
        try:
            stream = [*map(self.read, earlier), body]
        except OSError as error:
            raise NotYetError("The hub cannot read an earlier layer of the picture.") from error
        region = case.regions.get(layer.picture)
        whole = case.images.get(
            region.image if region and region.purpose is Purpose.ORIGINAL else layer.picture
        )
        expected = whole.pixels_sha256 if whole and layer.lossless else None
        self._verifier.verify(stream, shape, layer.stage.reaches(Stage.COMPLETE), expected)
        try:
            self._blobs.put(body)
        except OSError as error:
            if error.errno in _STOPS_EVERY_WRITE:
                raise
            raise NotYetError(f"The hub cannot write to its archive: {error.strerror}.") from error
        return Received(
            layers=len(stream),
            size_bytes=sum(map(len, stream)),
            stage=layer.stage,
            lossless=layer.lossless,
            plan=layer.plan,
        )

    def _add_batch(
        self, connection: sa.Connection, site_id: str, part: Part, batch: Batch, age_s: float
    ) -> None:
        for event in batch.returned:
            if not isinstance(event.fact, UnknownPayload):
                self._signer.restore_event(connection, site_id, part.case, event)
        about = {"site": site_id, "case": part.case, "delay_s": age_s, "actor": batch.actor}
        for fact, event_id in zip(batch.facts, batch.event_ids(part.id), strict=True):
            # It may have come by another way: a bundle, or the clinic's copy of a log that was lost.
            if not event_log.holds(connection, event_id, site_id, part.case):
                event_log.append(connection, event_log.new_event(fact, Origin.CLINIC, id=event_id, **about))
        event_log.load(connection, part.case, site_id)
        connection.execute(parts.insert(), _row(site_id, part))


def keep_fragments(connection: sa.Connection, news: list[Fragment]) -> None:
    """Save bytes of parts that are on their way, so that a broken transfer can resume."""
    connection.execute(_KEEP_UNLESS_CONFIRMED, [fragment._asdict() for fragment in news])


def _earlier_layers(connection: sa.Connection, case: Case, part: Part, layer: Layer) -> Sequence[sa.Row]:
    """Return the rows that a layer follows, if it may join them. Layers of two encodings must never mix."""
    rows = layers.of_picture(connection, case.id, layer.picture)
    earlier, there = rows[: layer.index], rows[layer.index : layer.index + 1]
    is_other = any(row.sha256 != part.sha256 for row in there)
    if is_other and not losses.is_owed(case, layer.picture) and len(layers.intact(rows)) == len(rows):
        raise SupersededError("The hub has that picture already.")
    if len(layers.intact(earlier)) < layer.index:
        raise NotYetError("An earlier layer of the picture is missing.")
    if layer.follows:
        continues = _follows(layer, earlier)
    else:  # a first layer, or one on a bundle that does not say
        starts = (
            {each.size_bytes for each in layers.logged(connection, rows[0]) if each.layers == 1}
            if earlier
            else ()
        )
        continues = not earlier or (len(starts) <= 1 and not is_other)
    if not continues:
        raise OtherStreamError("The hub has the picture's earlier layers in another encoding.")
    return earlier


def _add_layer(connection: sa.Connection, site_id: str, part: Part, layer: Layer, received: Received) -> None:
    """A layer mends a damaged one with its hash, and otherwise takes the place of all from there on."""
    _earlier_layers(connection, event_log.load(connection, part.case), part, layer)
    later = layers.of_picture(connection, part.case, layer.picture)[layer.index :]
    if later and later[0].sha256 == part.sha256:
        layers.set_damaged(connection, later[0], False, received)
        return
    if later:
        this_picture = (parts.c.case_id == part.case, parts.c.picture_id == layer.picture)
        connection.execute(parts.delete().where(*this_picture, parts.c.layer >= layer.index))
    place = {"picture_id": layer.picture, "layer": layer.index}
    connection.execute(parts.insert(), _row(site_id, part) | place)
    fact = LayerStored(picture=layer.picture, received=received)
    event_log.append(connection, event_log.new_event(fact, site=site_id, case=part.case))


def _row(site_id: str, part: Part) -> dict[str, object]:
    return {"site_id": site_id, "id": part.id, "case_id": part.case, "size": part.size, "sha256": part.sha256}


def _follows(layer: Layer, earlier: Sequence[sa.Row]) -> bool:
    return layer.follows in (None, stream_tag([row.sha256 for row in earlier]))


def _confirmation(connection: sa.Connection, site_id: str, part: Part) -> Stored | None:
    """A layer is known by its place and hash, since one that is encoded again has a new id."""
    if (layer := part.layer) is None:
        digest = connection.scalar(_CONFIRMED, {"site_id": site_id, "part_id": part.id})
        return Stored(part=part.id, sha256=digest) if digest else None
    rows = layers.intact(layers.of_picture(connection, part.case, layer.picture))
    is_there = any((row.site_id, row.sha256) == (site_id, part.sha256) for row in rows[layer.index :][:1])
    return (
        Stored(part=part.id, sha256=part.sha256)
        if is_there and _follows(layer, rows[: layer.index])
        else None
    )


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
