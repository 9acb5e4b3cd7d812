"""Where images come from: chosen files, watched folders, DICOM callers and digitizers.

Each hands over whole files, so all images are read, checked and refused in one way.
"""

import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from shared.errors import InputError
from shared.files import Profile, find_files
from shared.imaging.pictures import MAX_IMAGES
from shared.runtime.disk import private_folder


class Arrival(NamedTuple):
    path: Path
    """It may be gone once the delivery returns."""
    profile: Profile
    name: str
    """What to call it in a message."""


Deliver = Callable[[Arrival], object]
"""Returns once the image is safely on disk. Raises InputError for one that cannot be used."""


class ImageSource(Protocol):
    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        """Deliver until there is no more, or until `stop` is set. A TelemammoError says what went wrong."""


@dataclass(frozen=True)
class ChosenFiles:
    paths: Sequence[Path]
    profile: Profile

    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        """One bad file does not hold back the others."""
        problems = []
        for file in find_files(self.paths, MAX_IMAGES):
            try:
                if not stop.is_set():
                    deliver(Arrival(file, self.profile, str(file)))
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError("\n".join(problems))


def spool(data_folder: Path) -> "tempfile.TemporaryDirectory[str]":
    """For files in transit, which hold patients' details and so stay inside the private data folder."""
    return tempfile.TemporaryDirectory(
        dir=private_folder(data_folder / "incoming"), ignore_cleanup_errors=True
    )
