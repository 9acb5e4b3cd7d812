"""A unit's own reports and presentation states among the files that come in."""

from pathlib import Path

from shared.files import NotAViewError, is_dicom
from shared.imaging.kinds import ImageKind
from spoke.clinic import Clinic
from spoke.store import companions


def take_companion(clinic: Clinic, passed_over: NotAViewError, path: Path, character_set: str | None) -> bool:
    """Keep a file that is no view, to go with its exam's originals. Return False if it is no companion."""
    if passed_over.kind is not ImageKind.OTHER or not is_dicom(path):
        return False
    from shared.files.dicom.companion import read_companion  # pydicom takes 0.15 s to import

    if companion := read_companion(path, character_set):
        with clinic.database.write() as connection:
            companions.take(connection, companion)
    return companion is not None
