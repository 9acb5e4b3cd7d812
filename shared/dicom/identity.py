"""Whose an exported object is: its study, accession and issuer, as the case has them after any corrections."""

from itertools import pairwise

from pydicom.uid import UID

from shared.cases.case import Case
from shared.dicom.mending import valid_uid
from shared.dicom.uids import derived_uid
from shared.imaging.pictures import Image, Provenance


def is_disowned(case: Case, image: Image | None) -> bool:
    """Return whether an image's source may name another woman, so that nothing of who it names is kept."""
    return bool(case.former_patients) and not _is_later_prior(case, image)


def study_uid(case: Case, image: Image | None) -> UID:
    """Return the UID of `image`'s study or, without one, the case's. A study never changes patient: it is a new one."""
    prior_date, source = image and image.prior_date, image and image.provenance
    if (renamings := _renamings(case)) and not _is_later_prior(case, image):
        return derived_uid(case.id, prior_date, "renamed", renamings)
    stated = (source and source.study_uid) or (not prior_date and case.details.study_uid)
    return source_uid(case, stated) if stated else derived_uid(case.id, prior_date)


def series_uid(case: Case, name: str) -> UID:
    """Return the UID of the series called `name` in the case's own study."""
    renamings = _renamings(case)
    return derived_uid(case.id, name, *([renamings] if renamings else []))


def source_uid(case: Case, uid: str) -> UID:
    """Return a UID that a source gave, or a stand-in for one that is invalid.

    A case with an image that was stored without `attributes` keeps even those: archives already hold them.
    """
    sources = (image.provenance for image in case.images.values() if image.provenance)
    return UID(uid) if any(each.attributes is None for each in sources) else valid_uid(uid)


def accession(case: Case, image: Image | None) -> str:
    """Return the source's accession number, unless a correction has replaced it."""
    stated = "" if is_disowned(case, image) else ((image and image.provenance) or Provenance()).accession
    if image and image.prior_date:
        return stated
    is_corrected = any(each.before.accession != case.details.accession for each in case.corrections)
    return case.details.accession if is_corrected else stated or case.details.accession


def issuer(case: Case) -> str:
    """Return the one issuer of the patient's id for all of a case's objects: its sources', or else the site."""
    views = (image for image in case.images.values() if not (image.prior_date or is_disowned(case, image)))
    stated = (each.provenance.issuer for each in views if each.provenance)
    return next(filter(None, stated), case.id_issuer)


def _renamings(case: Case) -> int:
    """How often the patient has become one that an archive would not take for the same."""
    patients = pairwise([*case.earlier_patients, case.details.patient])
    return sum(
        not each.same_patient or before.conflicts_with(after)
        for each, (before, after) in zip(case.corrections, patients, strict=True)
    )


def _is_later_prior(case: Case, image: Image | None) -> bool:
    """A prior that no correction has touched keeps its own study."""
    return bool(image and image.prior_date and image.id not in case.editions)
