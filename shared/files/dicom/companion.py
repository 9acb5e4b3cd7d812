"""Reading a unit's own CAD report, dose report or presentation state."""

from pathlib import Path

from shared.cases.events import CompanionAdded
from shared.dicom.companions import COMPANION_CLASSES, Companion, pack
from shared.dicom.values import text
from shared.errors import InputError
from shared.files.dicom import read_header, read_patient, read_uid


def read_companion(path: Path, character_set: str | None = None) -> Companion | None:
    """Return the companion in a DICOM file that is known to be no view, or None if it holds something else."""
    header = read_header(path, character_set)
    if (sop_class := text(header, "SOPClassUID")) not in COMPANION_CLASSES:
        return None
    instance, study = (read_uid(header, keyword) for keyword in ("SOPInstanceUID", "StudyInstanceUID"))
    if not (instance and study):
        raise InputError(f"{path} does not say which study it is of.")
    fact = CompanionAdded(
        sop_class_uid=sop_class,
        sop_instance_uid=instance,
        study_uid=study,
        deflated_base64=pack(header, path),
    )
    return Companion(fact, read_patient(header))
