"""Finding and reading mammograms in the files that people have."""

import errno
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from shared.errors import InputError
from shared.files.plain import decoder_for, read_plain
from shared.files.profile import PIXEL_SIZES_MM, Profile
from shared.files.source import ImageFile
from shared.imaging.kinds import ImageKind, NotAViewError
from shared.imaging.views import label_in, read_name
from shared.record import explain

__all__ = [
    "ImageFile",
    "NotAViewError",
    "Profile",
    "find_exams",
    "find_files",
    "is_dicom",
    "is_image",
    "read_source",
    "read_sources",
]

_IMAGE_SUFFIXES = {".dcm", ".dicom", ".tif", ".tiff", ".png", ".jpg", ".jpeg", ".pgm"}
# Named as a view, one of these is a film that must not be left behind unnoticed.
_OTHER_IMAGE_SUFFIXES = {"", ".bmp", ".gif", ".heic", ".j2k", ".jp2", ".raw", ".webp"}
_PAPERWORK = re.compile(r"(?i)(?<![a-z])(request|requisition|referral|report|consent|questionnaire)(?![a-z])")


def read_source(path: Path, pixel_size_mm: float | None = None, profile: Profile | None = None) -> ImageFile:
    """A file's one image. `pixel_size_mm` outranks the profile and a resolution tag, but not DICOM's spacing."""
    profile = profile or Profile()
    if pixel_size_mm is not None:
        if not PIXEL_SIZES_MM[0] <= pixel_size_mm <= PIXEL_SIZES_MM[1]:
            raise InputError(f"A pixel size of {pixel_size_mm:g} mm is not possible. For 50 µm, give 0.05.")
        profile = profile.model_copy(update={"pixel_size_mm": pixel_size_mm})
    with closing(read_sources(path, profile)) as sources:
        source = next(sources)
    if source.page:
        raise InputError(
            f"{path} holds several images. Save each view as a file of its own, or open it in the station."
        )
    return source


def read_sources(path: Path, profile: Profile) -> Generator[ImageFile, None, None]:
    """Each image of a file, decoded as it is asked for."""
    with _reading(path):
        start = _start(path)
        sources: Iterable[ImageFile]
        if _is_dicom(start):
            from shared.files.dicom import read_dicom  # pydicom takes 0.15 s to import

            sources = [read_dicom(path, profile)]
        elif decode := decoder_for(start):
            sources = read_plain(path, decode, profile)
        elif start.startswith(b"%PDF-"):
            raise NotAViewError(f"{path} is a document, not a view.", ImageKind.DOCUMENT, path)
        elif start:
            raise InputError(f"{path} is not a DICOM, TIFF, PNG, JPEG or PGM image.")
        else:
            raise InputError(f"{path} is empty. Save or scan it again.")
        for source in sources:
            if _is_blank(source):
                raise InputError(f"{source.name} is blank. Check the film and scan it again.")
            yield replace(source, face_down=profile.face_down)


def find_files(
    paths: Iterable[Path], most: int | None = None, pass_over: Callable[[NotAViewError], object] | None = None
) -> list[Path]:
    """Return the files named, and the images in and under the folders named. A DICOMDIR stands for its disc.

    An object that is no view is left out, and given to `pass_over`; if nothing else is there, that is an error.
    `most` is the limit of a case. Past it, the rest of a folder is not opened.
    """
    found: dict[Path, Path] = {}
    others: dict[Path, NotAViewError] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        folder, is_empty = path.parent if _is_index(path) else path, True
        for file in _images_in(folder) if folder.is_dir() else [path]:
            is_empty = False
            if other := _no_view(file):
                others[file.resolve()] = other
            else:
                found[file.resolve()] = file
            if most and len(found) > most:
                raise InputError(
                    f"{path} comes to more than the {most} images that a case takes. Give one exam."
                )
        if is_empty:
            raise InputError(f"{path} holds no DICOM, TIFF, PNG, JPEG or PGM image.")
    if others and not found:
        raise next(iter(others.values()))
    if pass_over:
        for other in others.values():
            pass_over(other)
    return list(found.values())


def find_exams(paths: Iterable[Path]) -> list[list[Path]]:
    """DICOM files grouped by patient and study, and other files by folder."""
    exams: dict[object, list[Path]] = {}
    for path in find_files(paths):
        with _reading(path):
            exams.setdefault(_study_of(path) or path.resolve().parent, []).append(path)
    return list(exams.values())


def _study_of(path: Path) -> tuple[str, str] | None:
    if not _is_dicom(_start(path)):
        return None
    from shared.files.dicom import read_header

    header = read_header(path)
    study = header.get("StudyInstanceUID")
    return (str(header.get("PatientID")), str(study)) if study else None


def is_image(file: Path) -> bool:
    """Return whether a file is worth reading. Any DICOM object or damaged image is, so that it gets its note."""
    with _reading(file):
        start = _start(file)
    if _is_dicom(start):
        return not _is_index(file)
    suffix = file.suffix.lower()
    is_named_film = suffix in _OTHER_IMAGE_SUFFIXES and label_in(file.name) is not None
    if suffix == ".pdf":
        return _is_named_paperwork(file)
    return suffix in _IMAGE_SUFFIXES or decoder_for(start) is not None or is_named_film


def _no_view(file: Path) -> NotAViewError | None:
    """By its header. A file that cannot be read counts as a view, and is refused by name in its turn."""
    try:
        with _reading(file):
            if _is_dicom(_start(file)):
                from shared.files.dicom import identify, read_header

                identify(file, read_header(file))
            elif _is_named_paperwork(file):
                raise NotAViewError(f"{file} is a document, not a view.", ImageKind.DOCUMENT, file)
    except InputError as error:
        return error if isinstance(error, NotAViewError) else None
    return None


def _is_named_paperwork(file: Path) -> bool:
    return bool(_PAPERWORK.search(file.stem)) and read_name(file.name)[1] is None


def _images_in(folder: Path) -> Iterator[Path]:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(name.startswith(".") for name in file.relative_to(folder).parts)
    ]
    # A disc's other pictures are previews, and its viewer's icons.
    discs = [file.parent for file in files if _is_index(file)]
    for file in files:
        if is_image(file) and not (any(map(file.is_relative_to, discs)) and decoder_for(_start(file))):
            yield file


def _is_index(path: Path) -> bool:
    return path.name.upper() == "DICOMDIR"


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(132)


def is_dicom(path: Path) -> bool:
    """Return whether a file is DICOM, whatever its name."""
    return _is_dicom(_start(path))


def _is_dicom(start: bytes) -> bool:
    """By its preamble or, without one, by an opening element of group 2 or 8."""
    return start[128:] == b"DICM" or (len(start) == 132 and start[:2] in (b"\x02\0", b"\x08\0", b"\0\x08"))


def _is_blank(source: ImageFile) -> bool:
    """Padding alone, or nothing but grain and dust."""
    image = source.mammogram
    step = max(1, min(image.pixels.shape) // 256)
    sample = image.brightness(image.pixels[::step, ::step]).astype(np.float32)
    rows, columns = (size // 8 for size in sample.shape)
    blocks = sample[: rows * 8, : columns * 8].reshape(rows, 8, columns, 8)
    low, high = np.percentile(np.median(blocks, axis=(1, 3)), [0.5, 99.5])
    grain = np.median(blocks.std(axis=(1, 3)))
    return bool(high - low <= max(1.5 * grain, 2))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Decoders raise errors of every kind on a damaged file. Each becomes a message that names it."""
    try:
        yield
    except (InputError, MemoryError):  # a lack of memory passes, and is no fault of the file
        raise
    except ValidationError as error:
        raise InputError(f"{path} has a value that cannot be used ({explain(error)}).") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (
            None,
            errno.EINVAL,
        ):  # of the disk or the network
            raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
        raise InputError(f"{path} is damaged or cut short. Save or scan it again.") from error
