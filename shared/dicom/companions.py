"""Companions: the CAD reports, dose reports and presentation states that a unit sends beside its images.

They are kept as the unit made them. No reader sees them; they go with the originals, into exports and to a PACS.
"""

import base64
import io
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pydicom
from pydicom import uid
from pydicom.dataset import Dataset

from shared.cases.case import Case
from shared.cases.events import MAX_COMPANION_CHARACTERS, CompanionAdded
from shared.cases.patients import Identity
from shared.cases.states import State
from shared.dicom import identity
from shared.dicom.common_modules import add_file_header
from shared.dicom.originals import make_uids_valid, set_issuer
from shared.dicom.values import text
from shared.errors import InputError

COMPANION_CLASSES = (
    uid.MammographyCADSRStorage,
    uid.XRayRadiationDoseSRStorage,
    uid.EnhancedXRayRadiationDoseSRStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
)
_MAX_BYTES = 32_000_000


class Companion(NamedTuple):
    """A companion as it travels, with whose its file says that it is."""

    fact: CompanionAdded
    patient: Identity | None

    def case_among(self, cases: Iterable[Case]) -> Case | None:
        """Return the case that has an image of its study and is of its patient, or None."""
        for case in cases:
            studies = {image.provenance.study_uid for image in case.live_images if image.provenance}
            names = (case.details.patient, *case.mended_patients)
            is_theirs = (
                self.patient and self.patient.id and any(not self.patient.conflicts_with(n) for n in names)
            )
            if is_theirs and self.fact.study_uid in studies and case.state is not State.WITHDRAWN:
                return case
        return None


def pack(source: Dataset, name: object) -> str:
    """Return a mended data set as the text that its event holds."""
    dataset, file = Dataset({each.tag: each for each in source}), io.BytesIO()
    add_file_header(dataset, uid.ExplicitVRLittleEndian)
    dataset.save_as(file, enforce_file_format=True)
    packed = base64.b64encode(zlib.compress(file.getvalue())).decode()
    if file.tell() > _MAX_BYTES or len(packed) > MAX_COMPANION_CHARACTERS:
        raise InputError(f"{name} is too large for a report or a presentation state.")
    return packed


def exported_companion(
    case: Case, fact: CompanionAdded, exported: Mapping[str, Dataset]
) -> tuple[Dataset, tuple[str, ...]] | None:
    """Return a companion and the images that it speaks of, if each is in `exported` as the unit made it.

    So it waits for their originals, and is left out once one is corrected or withdrawn, which makes it untrue.
    One that names none of the case's images speaks of its whole study.
    """
    data = zlib.decompressobj().decompress(base64.b64decode(fact.deflated_base64), _MAX_BYTES)
    dataset = pydicom.dcmread(io.BytesIO(data))
    named = {each.value for each in dataset.iterall() if each.keyword == "ReferencedSOPInstanceUID"}
    sources = {image.id: image.provenance for image in case.images.values() if image.provenance}
    images = [key for key, source in sources.items() if source.sop_instance_uid in named] or [
        key
        for key, source in sources.items()
        if source.study_uid == fact.study_uid and key not in case.withdrawn
    ]
    if not images or any(
        key not in exported
        or exported[key].SOPInstanceUID != identity.source_uid(case, sources[key].sop_instance_uid)
        for key in images
    ):
        return None
    if not case.details.patient.has_id(text(dataset, "PatientID")):
        return None
    make_uids_valid(dataset, case)
    set_issuer(dataset, identity.issuer(case))
    add_file_header(dataset, uid.ExplicitVRLittleEndian)
    return dataset, tuple(images)
