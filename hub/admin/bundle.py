"""Taking in parts that came on removable media. The spoke learns of it from the log, as of any part."""

from collections.abc import Callable, Iterator
from pathlib import Path

from hub.access import computers
from hub.archive.parts import Archive, SupersededError
from shared.errors import InputError, TelemammoError
from shared.runtime.database import DamagedDatabaseError, Database
from shared.wire import bundle
from shared.wire.protocol import Offer


def find_bundles(path: Path) -> list[Path]:
    """Return `path`, or the bundles in it, less the `._` twins that macOS leaves on a stick."""
    if not path.is_dir():
        return [path]
    found = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() == bundle.SUFFIX]
    if not found:
        raise InputError(f"{path} holds no {bundle.SUFFIX} file.")
    return found


def import_bundle(database: Database, archive: Archive, path: Path) -> int:
    """Take in a bundle, and return how many parts it held.

    Each is verified as on the link, and importing twice changes nothing. A part that cannot be taken holds back
    no other: InputError names it once the rest are in.
    """

    def credentials_of(site_id: str) -> list[str]:
        with database.read() as connection:
            return computers.bundle_keys(connection, site_id)

    count, reasons = 0, []
    for site_id, offer, body in _parts_in(path, credentials_of):
        count += 1
        try:
            archive.store(site_id, offer.part, body, offer.age_s)
        except SupersededError:
            pass
        except DamagedDatabaseError:
            raise
        except TelemammoError as error:
            reasons.append(str(error))
    if reasons:
        raise InputError(
            f"{len(reasons)} of the {count} parts in {path} cannot be taken yet. {' '.join(dict.fromkeys(reasons))}"
            " The clinic still has them. Import it again once the clinic has been in touch."
        )
    return count


def _parts_in(path: Path, credentials_of: Callable[[str], list[str]]) -> Iterator[tuple[str, Offer, bytes]]:
    """A stick's bad sector is the fault of one file, unlike a failure of the hub's own disk."""
    try:
        with path.open("rb") as file:
            yield from bundle.unseal(file, str(path), credentials_of)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
