"""A folder of labelled films (`images.csv` and `lesions.csv`), and its split by woman."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from shared.datasets.lesions import LesionRow
from shared.datasets.tables import UPPER, read_table
from shared.errors import InputError
from shared.files import read_source
from shared.imaging.geometry import Spacing
from shared.imaging.mammogram import Mammogram
from shared.imaging.marks import MarkKind
from shared.imaging.views import Laterality, View, ViewLabel
from shared.record import Record

FOLDS = 5


class _ImageRow(Record):
    file: str
    patient: str
    laterality: Annotated[Laterality, UPPER]
    view: Annotated[View, UPPER]
    row_mm: float = Field(gt=0)
    column_mm: float = Field(gt=0)
    exam: str = ""
    density: Annotated[str, UPPER] = ""


class _Outline(LesionRow):
    """A row of `outlines.csv`: a finding of no stated kind, which counts as a mass."""

    kind: MarkKind = MarkKind.MASS


@dataclass(frozen=True)
class LabelledImage:
    """One labelled image."""

    folder: Path
    file: str
    patient: str
    exam: str
    """Tells one woman's visits apart, such as `current` and `prior`; empty if the table does not say."""
    label: ViewLabel
    spacing: Spacing
    lesions: tuple[LesionRow, ...]
    density: str = ""
    """The BI-RADS letter, if the table gives it."""

    @property
    def is_held_out(self) -> bool:
        """True for a fifth of women, who are never trained or tuned on. It depends on the id alone."""
        return self._lot % 5 == 0

    @property
    def fold(self) -> int:
        return self._lot // 5 % FOLDS

    @property
    def woman(self) -> str:
        """A digest of the patient's id, by which a set of models remembers whom it was trained on."""
        return hashlib.sha256(self.patient.encode()).hexdigest()[:16]

    @property
    def _lot(self) -> int:
        return int(self.woman, 16)

    def lesions_of(self, kind: MarkKind) -> list[LesionRow]:
        return [lesion for lesion in self.lesions if lesion.kind == kind]

    def read(self) -> Mammogram:
        return replace(read_source(self.folder / self.file).mammogram, spacing=self.spacing, label=self.label)


def read_cases(folder: Path) -> list[LabelledImage]:
    """Return the images that a labelled folder lists, each with its lesions."""
    images = read_table(folder / "images.csv", _ImageRow)
    if repeated := [name for name, count in Counter(row.file for row in images).items() if count > 1]:
        raise InputError(f"{folder / 'images.csv'} lists {repeated[0]} more than once.")
    lesions = defaultdict(list)
    table, row_type = folder / "lesions.csv", LesionRow
    if not table.exists() and (folder / "outlines.csv").exists():
        table, row_type = folder / "outlines.csv", _Outline
    for lesion in read_table(table, row_type):
        lesions[lesion.file].append(lesion)
    if unknown := lesions.keys() - {row.file for row in images}:
        raise InputError(f"{table} names {min(unknown)}, which images.csv does not list.")
    return [
        LabelledImage(
            folder,
            row.file,
            row.patient,
            row.exam,
            ViewLabel(side=row.laterality, view=row.view),
            Spacing(row_mm=row.row_mm, column_mm=row.column_mm),
            tuple(lesions[row.file]),
            row.density,
        )
        for row in images
    ]


def by_exam(cases: list[LabelledImage]) -> list[list[LabelledImage]]:
    """Group images by woman and visit."""
    exams = defaultdict(list)
    for case in cases:
        exams[case.patient, case.exam].append(case)
    return list(exams.values())
