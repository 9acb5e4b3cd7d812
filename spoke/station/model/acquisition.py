"""Taking films from a source into a draft, on a thread that never touches the draft."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shared.errors import InputError
from shared.imaging.kinds import ImageKind
from shared.runtime.inbox import Inbox
from spoke.clinic import Clinic
from spoke.encoding.documents import Document, read_document
from spoke.intake.companions import take_companion
from spoke.intake.tray import Tray, without_folder
from spoke.sources import Arrival, ChosenFiles, ImageSource
from spoke.station.model.draft import Draft
from spoke.station.model.slots import Slot


@dataclass(frozen=True)
class Acquisition:
    """One run of a source. Each film goes into the tray at once, and into its slot through the session's inbox."""

    tray: Tray
    inbox: Inbox
    draft: Draft
    source: ImageSource
    targets: Sequence[Slot]
    """Filled in order."""
    others: Slot
    """Further films go where their files say, with this slot's prior date."""

    def run(self, stop: threading.Event) -> None:
        waiting, batch = list(self.targets), object()

        def deliver(arrival: Arrival) -> None:
            for held in self.tray.take(arrival):
                target = waiting.pop(0) if waiting else self.others
                self.inbox.post(partial(self.draft.place, held, target, batch))

        try:
            self.source.run(deliver, stop)
        finally:
            self.inbox.post(self.draft.drop_raw_twins)

    def documents(self) -> list[Path]:
        """After the run: the requests and reports that were among the films."""
        passed = self.source.passed_over if isinstance(self.source, ChosenFiles) else []
        return list(
            dict.fromkeys(each.path for each in passed if each.path and each.kind is ImageKind.DOCUMENT)
        )

    def keep_companions(self, clinic: Clinic) -> None:
        """After the run: keep a unit's own reports and presentation states, to go with the originals."""
        passed = self.source.passed_over if isinstance(self.source, ChosenFiles) else []
        character_set = clinic.settings.files.character_set
        for each in list(passed):
            if each.path and take_companion(clinic, each, each.path, character_set):
                passed.remove(each)

    def notes(self) -> str:
        """After the run: what else was left out for being no view of a breast."""
        if not isinstance(self.source, ChosenFiles):
            return ""
        return self.source.worded(
            [each for each in self.source.passed_over if each.kind is not ImageKind.DOCUMENT]
        )


def read_reports(paths: Sequence[Path], character_set: str | None) -> list[Document]:
    """Return the reports in these files. Those that say nothing of themselves are the pages of one."""
    reports, pages = [], []
    for path in paths:
        try:
            document = read_document(path, character_set)
        except InputError as error:
            raise InputError(without_folder(str(error), str(path))) from error
        if document.patient or document.title:
            reports.append(document)
        else:
            pages += document.pages
    return [*reports, Document(pages)] if pages else reports
