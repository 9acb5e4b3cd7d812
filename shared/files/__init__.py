"""Finding and reading mammograms in the files that people have."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from shared.errors import InputError
from shared.files.plain import decoder_for, read_plain
from shared.files.source import Source
from shared.geometry import Spacing
from shared.record import explain

__all__ = ["Source", "find_exams", "find_files", "read_source"]

_IMAGE_SUFFIXES = {".dcm", ".dicom", ".tif", ".tiff", ".png", ".jpg", ".jpeg", ".pgm"}
_PIXEL_SIZES_MM = (0.005, 1.0)


def read_source(path: Path, pixel_size_mm: float | None = None) -> Source:
    """`pixel_size_mm` outranks a resolution tag, but not a DICOM file's own spacing."""
    if pixel_size_mm is not None and not _PIXEL_SIZES_MM[0] <= pixel_size_mm <= _PIXEL_SIZES_MM[1]:
        raise InputError(f"A pixel size of {pixel_size_mm:g} mm is not possible. For 50 µm, give 0.05.")
    spacing = Spacing.square(pixel_size_mm) if pixel_size_mm else None
    with _reading(path):
        start = _start(path)
        if _is_dicom(start):
            from shared.files.dicom import read_dicom  # pydicom takes 0.15 s to import

            source = read_dicom(path, spacing)
        elif decode := decoder_for(start):
            source = read_plain(path, decode, spacing)
        elif start:
            raise InputError(f"{path} is not a DICOM, TIFF, PNG, JPEG or PGM image.")
        else:
            raise InputError(f"{path} is empty. Save or scan it again.")
    if _is_blank(source):
        raise InputError(f"{path} is blank. Check the film and scan it again.")
    return source


def find_files(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the images in and under the folders named."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        files = [path] if path.is_file() else [f for f in sorted(path.rglob("*")) if _is_image(f, path)]
        if not files:
            raise InputError(f"{path} holds no DICOM, TIFF, PNG, JPEG or PGM image.")
        found |= {file.resolve(): file for file in files}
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


def _is_image(file: Path, folder: Path) -> bool:
    """In a folder, pass over what is plainly not an image. A damaged image is kept, to be refused by name."""
    if any(name.startswith(".") for name in file.relative_to(folder).parts) or not file.is_file():
        return False
    with _reading(file):
        start = _start(file)
        if _is_dicom(start):
            from shared.files.dicom import holds_no_image

            return not holds_no_image(file)
    return file.suffix.lower() in _IMAGE_SUFFIXES or (not file.suffix and decoder_for(start) is not None)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(132)


def _is_dicom(start: bytes) -> bool:
    """By its preamble or, without one, by an opening element of group 2 or 8."""
    return start[128:] == b"DICM" or (len(start) == 132 and start[:2] in (b"\x02\0", b"\x08\0", b"\0\x08"))


def _is_blank(source: Source) -> bool:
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
    except InputError:
        raise
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    except ValidationError as error:
        raise InputError(f"{path} has a value that cannot be used ({explain(error)}).") from error
    except Exception as error:
        raise InputError(f"{path} is damaged or cut short. Save or scan it again.") from error
