"""Images that are safely on disk and belong to no case yet. Nothing leaves the tray by a guess."""

from collections.abc import Collection, Iterator
from datetime import date
from pathlib import PurePath

import sqlalchemy as sa

from shared.cases.patients import Identity
from shared.errors import InputError, TelemammoError
from shared.files import ImageFile, describe, read_sources
from shared.files.describe import ImageProperties
from shared.imaging.views import ViewLabel
from shared.record import Id, Record, new_id
from spoke.clinic import Clinic
from spoke.sources import Arrival
from spoke.store.originals import StoredImage
from spoke.tables import notices, tray


class StorageError(TelemammoError):
    """No fault of the image, so its source is to offer it again."""


class TrayItem(Record):
    """An image that is on disk and in no case, with what its file says."""

    id: Id
    name: str
    """Its file's path, or the device that it came from."""
    scan: ImageProperties
    header_sha256: str | None = None
    patient: Identity | None = None
    exam_date: date | None = None
    for_processing: bool = False
    reason: str = ""
    """Why it could not join a case by itself."""

    @property
    def file_name(self) -> str:
        return without_folder(self.name, self.name)

    @property
    def brief_reason(self) -> str:
        return without_folder(self.reason, self.name)

    def film(self, label: ViewLabel, ratio: float) -> StoredImage:
        """Return it as an image of this view, to be compressed at `ratio`."""
        image = self.scan.image(label, ratio)
        return StoredImage(
            self.file_name, image, self.patient, self.exam_date, self.for_processing, self.header_sha256
        )

    def is_raw_twin_of(
        self, label: ViewLabel | None, patient: Identity | None, exam_date: date | None
    ) -> bool:
        mine = (self.scan.label, self.patient, self.exam_date)
        return self.for_processing and bool(label and patient) and mine == (label, patient, exam_date)


def without_folder(text: str, path: str) -> str:
    """Return a message with the file that it names called by its name alone."""
    return text.replace(path, PurePath(path).name)


class Tray:
    """The images that wait for a person, and the notes on files that could not be used."""

    def __init__(self, clinic: Clinic) -> None:
        self._database, self._store = clinic.database, clinic.store

    def read(self, arrival: Arrival) -> Iterator[TrayItem]:
        """Store each image of a file. It is in the tray once it is given to `hold`."""
        try:
            for source in read_sources(arrival.path, arrival.profile):
                yield self._stored(source, source.name.replace(str(arrival.path), arrival.name))
        except InputError as error:  # the path of a file in transit means nothing to the technologist
            error.args = (str(error).replace(str(arrival.path), arrival.name),)
            raise

    def take(self, arrival: Arrival) -> Iterator[TrayItem]:
        return map(self.hold, self.read(arrival))

    def hold(self, held: TrayItem) -> TrayItem:
        """An image that is here already, under the same patient and label, is not held twice."""
        digests = {"pixels_sha256": held.scan.pixels_sha256, "header_sha256": held.header_sha256}
        with self._database.write() as connection:
            for record in connection.scalars(sa.select(tray.c.record).filter_by(**digests)).all():
                if (twin := TrayItem.model_validate_json(record)).scan == held.scan:
                    return twin
            connection.execute(tray.insert(), digests | {"id": held.id, "record": held.model_dump_json()})
        return held

    def update(self, held: TrayItem) -> TrayItem:
        """Replace the record of an image that is here."""
        with self._database.write() as connection:
            connection.execute(tray.update().where(tray.c.id == held.id), {"record": held.model_dump_json()})
        return held

    def release(self, held: TrayItem) -> None:
        """Once it has joined a case, or to throw it away."""
        with self._database.write() as connection:
            connection.execute(tray.delete().where(tray.c.id == held.id))
            self._store.discard(connection, held.scan.pixels_sha256, held.header_sha256)

    def ids(self) -> list[str]:
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(tray.c.id).order_by(tray.c.number)))

    def contents(self, ids: Collection[str] | None = None) -> list[TrayItem]:
        """Oldest first."""
        query = sa.select(tray.c.record).where(sa.true() if ids is None else tray.c.id.in_(ids))
        with self._database.read() as connection:
            return list(map(TrayItem.model_validate_json, connection.scalars(query.order_by(tray.c.number))))

    def note(self, subject: str, text: str | None) -> None:
        """Tell the technologist why something could not be used or, with None, take that back."""
        with self._database.write() as connection:
            connection.execute(notices.delete().where(notices.c.subject == subject))
            if text:
                connection.execute(notices.insert(), {"subject": subject, "text": text})

    def notices(self) -> dict[str, str]:
        with self._database.read() as connection:
            return dict(connection.execute(notices.select()).all())

    def _stored(self, source: ImageFile, name: str) -> TrayItem:
        scan = describe.measure(source)
        try:
            header_sha256 = self._store.put(source, scan.pixels_sha256)
        except (OSError, InputError) as error:
            raise StorageError("This computer cannot store the image. Is its disk full?") from error
        return TrayItem(
            id=new_id(),
            name=name,
            scan=scan,
            header_sha256=header_sha256,
            patient=source.patient,
            exam_date=source.exam_date,
            for_processing=source.for_processing,
        )
