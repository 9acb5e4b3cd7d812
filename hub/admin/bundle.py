"""Taking in parts that came on removable media. The spoke learns of it from the log, as of any part."""

from pathlib import Path

import sqlalchemy as sa

from hub.centre import Hub
from hub.tables import sites
from shared.errors import InputError, TelemammoError
from shared.wire import bundle


def find_bundles(path: Path) -> list[Path]:
    """`path`, or the bundles in it, less the `._` twins that macOS leaves on a stick."""
    if not path.is_dir():
        return [path]
    found = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() == bundle.SUFFIX]
    if not found:
        raise InputError(f"{path} holds no {bundle.SUFFIX} file.")
    return found


def import_bundle(hub: Hub, path: Path) -> int:
    """How many parts it held. Each is verified as on the link, and importing twice changes nothing."""

    def credential_of(site_id: str) -> str | None:
        with hub.database.read() as connection:
            return connection.scalar(sa.select(sites.c.credential_sha256).where(sites.c.id == site_id))

    count = 0
    with path.open("rb") as file:
        for site_id, offer, body in bundle.unseal(file, str(path), credential_of):
            try:
                hub.archive.store(site_id, offer.part, body, offer.age_s)
            except TelemammoError as error:
                raise InputError(f"A part in {path} cannot be taken. {error}") from error
            count += 1
    return count
