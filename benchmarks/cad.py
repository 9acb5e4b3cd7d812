"""Time and memory of CAD on one four-view exam, through `detect_exam` and through `telemammo cad detect`."""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from cad.detect import detect_exam
from shared.files import find_files, read_source
from shared.imaging.marks import MarkKind
from telemammo.phantom import write_exam

RUNS = 3


def with_models_loaded(
    folder: Path, pixel_size_mm: float | None, kinds: list[MarkKind]
) -> tuple[float, float]:
    """The median seconds after a first run, and the process's peak memory in GB."""
    images = [read_source(path, pixel_size_mm).mammogram for path in find_files([folder])]
    seconds = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        detect_exam(images, kinds)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure(folder: Path, pixel_size_mm: float | None) -> None:
    for name, kinds in (("masses", [MarkKind.MASS]), ("masses and clusters", list(MarkKind))):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # so that each has its own peak
            seconds, peak_gb = fresh.submit(with_models_loaded, folder, pixel_size_mm, kinds).result()
        print(f"{name}, models loaded: {seconds:.2f} s, {peak_gb:.2f} GB")
    size = ["--pixel-size", str(pixel_size_mm)] if pixel_size_mm else []
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "telemammo", "cad", "detect", folder, *size], check=True, capture_output=True
    )
    print(f"telemammo cad detect, from a cold start: {time.perf_counter() - start:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="one exam's files; the phantom if left out")
    parser.add_argument("--pixel-size", type=float, metavar="MM")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or write_exam(Path(scratch))[0].parent
        measure(folder, arguments.pixel_size)


if __name__ == "__main__":
    main()
