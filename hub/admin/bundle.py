"""Taking in parts that came on removable media. The spoke learns of it from the log, as of any part."""

from pathlib import Path

from hub.access import computers
from hub.archive.parts import SupersededError
from hub.centre import Hub
from shared.errors import InputError, TelemammoError
from shared.runtime.database import DamagedDatabaseError
from shared.wire import bundle


def find_bundles(path: Path) -> list[Path]:
    """Return `path`, or the bundles in it, less the `._` twins that macOS leaves on a stick."""
    if not path.is_dir():
        return [path]
    found = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() == bundle.SUFFIX]
    if not found:
        raise InputError(f"{path} holds no {bundle.SUFFIX} file.")
    return found


def import_bundle(hub: Hub, path: Path) -> int:
    """Take in a bundle, and return how many parts it held.

    Each is verified as on the link, and importing twice changes nothing. A part that cannot be taken holds back
    no other: InputError names it once the rest are in.
    """

    def credentials_of(site_id: str) -> list[str]:
        with hub.database.read() as connection:
            return computers.bundle_keys(connection, site_id)

    count, reasons = 0, []
    with path.open("rb") as file:
        for site_id, offer, body in bundle.unseal(file, str(path), credentials_of):
            count += 1
            try:
                hub.archive.store(site_id, offer.part, body, offer.age_s)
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
