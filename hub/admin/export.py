"""A case as DICOM objects: the best pixels so far of each image, its documents, CAD's report and its findings."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydicom.dataset import Dataset

from hub.archive.parts import Archive
from hub.cases import copies
from hub.cases.copies import Copy, Medium, Place
from hub.cases.service import CaseService
from hub.centre import Hub
from shared.cases import events
from shared.cases.case import Case
from shared.cases.regions import arrived_regions
from shared.cases.states import State
from shared.dicom.cad_sr import cad_report
from shared.dicom.companions import exported_companion
from shared.dicom.images import derived_image, page_image
from shared.dicom.originals import original_image
from shared.dicom.rejection import identify
from shared.errors import RefusedError
from shared.imaging.pictures import Image
from shared.runtime.disk import write_durably


@dataclass(frozen=True)
class ExportedObject:
    """One DICOM object of a case."""

    dataset: Dataset
    name: str
    """For its file. It says nothing of the patient."""
    pictures: tuple[str, ...]
    """The images or the page that it shows or speaks of. A correction of any of them outdates it."""
    image: Image | None = None
    """None for a document's page, a report and a presentation state."""
    is_original: bool = False

    def as_copy(self, case: Case, lossy: bool = True, prefix: str = "") -> Copy:
        """Return what to record of it as it leaves the hub."""
        shows_findings = self.name.endswith("findings")
        return Copy(
            instance_uid=self.dataset.SOPInstanceUID,
            editions=copies.editions_of(case, self.pictures),
            findings=[
                each for each in case.findings.values() if shows_findings and each.image in self.pictures
            ],
            lossy=lossy,
            prefix=prefix,
            attributes=identify(self.dataset),
        )


def export_case(hub: Hub, case_id: str, out: Path, actor: str) -> list[Path]:
    """Write a case's objects to a folder. They replace the case's earlier files there, withdrawn ones included."""
    case = hub.cases.get(case_id)
    if case.state is State.WITHDRAWN:
        raise RefusedError(f"The clinic has withdrawn case {case_id}.")
    hub.cases.record_access(case_id, actor, "exported")
    paths = []
    for each in Exporter(hub.cases, hub.archive).objects(case):
        with hub.database.write() as connection:
            if not copies.record(connection, case.id, Place(Medium.EXPORT), each.as_copy(case)):
                raise RefusedError(f"The clinic has just corrected case {case_id}. Export it again.")
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = io.BytesIO()
        each.dataset.save_as(file, enforce_file_format=True)
        paths.append(out / f"{case.id}-{each.name}.dcm")
        write_durably(paths[-1], file.getbuffer())
    for earlier in set(out.glob(f"{case.id}-*.dcm")) - set(paths):
        earlier.unlink()
    if not paths:
        raise RefusedError(f"No image of case {case_id} has arrived yet.")
    return paths


class Exporter:
    """Makes a case's DICOM objects from the log and the archive."""

    def __init__(self, cases: CaseService, archive: Archive) -> None:
        self._cases, self._archive = cases, archive

    def objects(self, case: Case) -> Iterator[ExportedObject]:
        """Yield a case's objects. Pictures of which nothing has arrived, and withdrawn ones, are left out."""
        references = {}
        for number, image in enumerate(case.images.values(), 1):
            if image.id not in case.withdrawn and (dataset := self._best(case, image)):
                references[image.id] = _identity(dataset)
                yield ExportedObject(
                    dataset, f"{number:02}", (image.id,), image, case.original_of(image.id) is not None
                )
        for number, page in enumerate(case.pages.values(), 1):
            if page.id not in case.withdrawn and case.held(page.id).layers:
                yield ExportedObject(
                    page_image(case, page, self._archive.codestream(case, page.id)),
                    f"page-{number:02}",
                    (page.id,),
                )
        if report := cad_report(case, references):
            yield ExportedObject(report, "cad", tuple(each for each in references if case.cad.on(each)))
        for number, event in enumerate(self._cases.events(case.id, "companion"), 1):
            fact = event.fact
            if isinstance(fact, events.CompanionAdded) and (
                found := exported_companion(case, fact, references)
            ):
                yield ExportedObject(found[0], f"unit-{number:02}", found[1])
        if case.findings:
            from shared.dicom.findings import findings_objects  # highdicom takes 0.4 s to import

            readers = {
                event.fact.finding.id: event.actor
                for event in self._cases.events(case.id, "finding")
                if isinstance(event.fact, events.FindingDrawn)
            }
            for name, dataset, marked in findings_objects(case, references, readers):
                yield ExportedObject(dataset, name, marked)

    def _best(self, case: Case, image: Image) -> Dataset | None:
        if original := case.original_of(image.id):
            data = self._archive.codestream(case, original.id)
            for event in self._cases.events(case.id, "header"):
                if isinstance(event.fact, events.SourceHeader) and event.fact.image == image.id:
                    return original_image(case, image, base64.b64decode(event.fact.dicom_base64), data)
            return derived_image(case, image, data, None, "original")
        held = case.held(image.id)
        if not held.layers:
            return None
        ratio = None if held.lossless else image.ratio(held.size_bytes)
        if not (regions := arrived_regions(case, image.id)):
            return derived_image(case, image, self._archive.codestream(case, image.id), ratio, held.layers)
        version = held.layers, [(each.id, case.held(each.id).layers) for each in regions]
        return derived_image(case, image, self._archive.best_pixels(case, image.id), ratio, version)


def _identity(dataset: Dataset) -> Dataset:
    """Its UIDs without its pixels, which need not stay in memory until the report is written."""
    return dataset[:0x00281000]
