"""Paperwork that was stored as DICOM: a scanned page, or a PDF."""

from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from numpy.typing import NDArray
from pydicom.pixels import iter_pixels

from shared.cases.patients import Identity
from shared.dicom.values import number, term, text
from shared.files.compressed import grey_of
from shared.files.dicom import read_header, read_patient, read_uid
from shared.files.dicom.pixels import read_pixels
from shared.files.source import check_size


@dataclass(frozen=True)
class DocumentFile:
    """A DICOM document, with what its header says."""

    title: str
    patient: Identity | None
    study_uid: str
    pdf: bytes = b""
    scans: list[NDArray] = field(default_factory=list)
    """Its pages, with the paper light, if it is no PDF."""


def read_dicom_document(path: Path, character_set: str | None, most_pages: int) -> DocumentFile:
    """Return a DICOM file as a document. One page more than `most_pages` is the last that is decoded."""
    header = read_header(path, character_set)
    title = text(header, "DocumentTitle") or text(header, "SeriesDescription")
    said = title[:100], read_patient(header), read_uid(header, "StudyInstanceUID")
    if "EncapsulatedDocument" in header:
        return DocumentFile(*said, pdf=header.EncapsulatedDocument)
    check_size(path, header.Rows, header.Columns)
    frames = min(int(number(header, "NumberOfFrames") or 1), most_pages + 1)
    if frames == 1 and header.BitsAllocated > 1:
        scans = [read_pixels(path, header)[0]]
    else:
        scans = [
            grey_of(each) for each in iter_pixels(pydicom.dcmread(path, force=True), indices=range(frames))
        ]
    is_inverse = term(header, "PhotometricInterpretation") == "MONOCHROME1"
    return DocumentFile(*said, scans=[scan.max() - scan if is_inverse else scan for scan in scans])
