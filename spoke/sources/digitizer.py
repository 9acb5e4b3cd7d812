"""Film digitizers and page scanners. The driver runs in a process of its own, since it may crash or hang."""

import importlib
import multiprocessing
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import tifffile
from numpy.typing import NDArray

from shared.errors import InputError, TelemammoError
from shared.runtime.workers import Worker
from spoke.settings import Scanner
from spoke.sources import Arrival, Deliver, spool

FILM_MM = 0.05
PAGE_MM = 25.4 / 150
JAMMED = "A sheet has jammed. Clear the feeder, then scan it and the rest again."
_LEAST_SHARE_OF_DPI = 0.9  # a device rounds to its own steps
_SILENCE_S = 300  # a lamp takes minutes to warm up
_GRACE_S = 5
_FINDING_S = 60


class ScannerError(TelemammoError):
    """Says what to do at the machine."""


@dataclass(frozen=True)
class ScanBatch:
    """What a driver is asked to do. Its module has `scan(batch, go_on)`, which yields TIFF files."""

    scanner: Scanner
    dpi: float
    full_depth: bool
    limit: int
    """With 0, the device is only opened and set up."""
    folder: Path


GoOn = Callable[[float], bool]
"""Takes the share of the sheet that is done. False means cancel."""


class Digitizer:
    """The source that scans sheets from a digitizer, up to a limit."""

    def __init__(self, scanner: Scanner, data_folder: Path, limit: int, *, pages: bool = False) -> None:
        self._scanner, self._data_folder, self._limit, self._pages = scanner, data_folder, limit, pages
        self.sheets, self.progress = 0, 0.0
        """How many are done, and how much of the next."""

    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        """Until the feeder is empty. A sheet that cannot be used ends the batch, so later ones keep their order."""
        size_mm = self._scanner.pixel_size_mm or (PAGE_MM if self._pages else FILM_MM)
        # The device may round the resolution, so each file states the one that it really used.
        profile = self._scanner.model_copy(update={"pixel_size_mm": None})
        with spool(self._data_folder) as folder:
            batch = ScanBatch(self._scanner, 25.4 / size_mm, not self._pages, self._limit, Path(folder))
            with closing(self._drive(batch, stop)) as files:
                for file in files:
                    self.sheets, self.progress = self.sheets + 1, 0.0
                    try:
                        deliver(Arrival(file, profile, f"Scan {self.sheets} of {time.strftime('%H:%M')}"))
                    except InputError as error:
                        raise ScannerError(f"{error} Scanning has stopped.") from error
                    file.unlink()
        if self._limit and not self.sheets and not stop.is_set():
            raise ScannerError("The feeder is empty. Load it, then scan again.")

    def _drive(self, batch: ScanBatch, stop: threading.Event) -> Generator[Path, None, None]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_in_own_process, args=(batch, theirs), daemon=True)
        process.start()
        theirs.close()
        try:
            heard_at = time.monotonic()
            while not stop.is_set():
                if not ours.poll(0.05):
                    if time.monotonic() - heard_at > _SILENCE_S:
                        raise ScannerError(
                            "The scanner does not answer. Switch it off and on, then scan again."
                        )
                    continue
                match ours.recv():
                    case float(share):
                        self.progress = share
                    case Path() as file:
                        yield file
                    case str(problem):
                        raise ScannerError(problem)
                    case None:
                        return
                heard_at = time.monotonic()
        except (EOFError, ConnectionError) as error:
            raise ScannerError(
                "The scanner's driver stopped. Switch it off and on, then scan again."
            ) from error
        finally:
            ours.close()  # which tells the driver to cancel
            process.join(_GRACE_S)
            process.kill()


def require_resolution(batch: ScanBatch, dpi: float) -> None:
    """Raise ScannerError if a device has put a clearly coarser resolution in the place of the one asked for."""
    if dpi < _LEAST_SHARE_OF_DPI * batch.dpi:
        raise refused_resolution(batch, dpi)


def refused_resolution(batch: ScanBatch, dpi: float) -> ScannerError:
    """Return the error for a device that would scan at `dpi`, and not as it was asked."""
    offer = f" It offers {dpi:.0f} dpi ({25.4 / dpi:.4f} mm)." if dpi > 0 else ""
    return ScannerError(
        f"The scanner does not take {batch.dpi:.0f} dpi ({25.4 / batch.dpi:.4f} mm).{offer} "
        "Set its pixel size to one that it has."
    )


def write_scan(path: Path, pixels: NDArray, dpi: tuple[float, float]) -> None:
    """Write a sheet as a TIFF that states its resolution, across and down."""
    tifffile.imwrite(path, pixels, resolution=dpi, resolutionunit="INCH")


def find_devices(driver: str) -> list[str]:
    """Return the names of the scanners that are plugged into this computer."""
    with closing(Worker()) as worker:
        return worker.run(_FINDING_S, _devices, driver)


def _devices(driver: str) -> list[str]:
    return list(importlib.import_module(f"spoke.sources.{driver}").devices())


def _in_own_process(batch: ScanBatch, pipe: Connection) -> None:
    told = -1.0

    def go_on(share: float) -> bool:
        nonlocal told
        try:
            if abs(share - told) >= 0.01:
                pipe.send(told := float(share))
            return not pipe.poll()  # the other end sends nothing, so only its closing wakes this
        except OSError:
            return False

    files: Iterator[Path] = importlib.import_module(f"spoke.sources.{batch.scanner.driver}").scan(
        batch, go_on
    )
    with suppress(OSError):
        try:
            for file in files:
                pipe.send(file)
            pipe.send(None)
        except ScannerError as error:
            pipe.send(str(error))
