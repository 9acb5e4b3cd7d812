"""Where images come from: chosen files, watched folders, DICOM callers and digitizers.

Each hands over whole files, so all images are read, checked and refused in one way.
"""

import os
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from shared.errors import InputError
from shared.files import Profile, find_files
from shared.imaging.kinds import NotAViewError
from shared.imaging.pictures import MAX_IMAGES
from shared.runtime.disk import private_folder


class Arrival(NamedTuple):
    """A file that a source has delivered."""

    path: Path
    """It may be gone once the delivery returns."""
    profile: Profile
    name: str
    """What to call it in a message."""


Deliver = Callable[[Arrival], object]
"""Returns once the image is safely on disk. Raises InputError for one that cannot be used."""


class ImageSource(Protocol):
    """Anything that delivers image files."""

    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        """Deliver until there is no more, or until `stop` is set. A TelemammoError says what went wrong."""


@dataclass(frozen=True)
class ChosenFiles:
    """Files and folders that the technologist has dropped or chosen."""

    paths: Sequence[Path]
    profile: Profile
    passed_over: list[NotAViewError] = field(default_factory=list)
    """The sound files that a run found to be no views."""

    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        """One bad file does not hold back the others."""
        problems: list[InputError] = []
        files: list[Path] = []
        try:
            files = find_files(self.paths, MAX_IMAGES, self.passed_over.append)
        except InputError as error:
            problems.append(error)
        for file in files:
            try:
                if not stop.is_set():
                    deliver(Arrival(file, self.profile, file.name))
            except InputError as error:
                problems.append(error)
        self.passed_over.extend(each for each in problems if isinstance(each, NotAViewError))
        if faults := [each for each in problems if not isinstance(each, NotAViewError)]:
            raise InputError(self.worded(faults))

    def worded(self, errors: Sequence[InputError]) -> str:
        """Return the errors a line each, without the folder that the technologist has just chosen from."""
        text = "\n".join(dict.fromkeys(map(str, errors)))
        for folder in sorted({path.parent for path in self.paths}, key=str, reverse=True):
            text = text.replace(f"{folder}{os.sep}", "")
        return text


def spool(data_folder: Path) -> "tempfile.TemporaryDirectory[str]":
    """For files in transit, which hold patients' details and so stay inside the private data folder."""
    return tempfile.TemporaryDirectory(
        dir=private_folder(data_folder / "incoming"), ignore_cleanup_errors=True
    )
