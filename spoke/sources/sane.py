"""Scanning through SANE."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spoke.sources.digitizer import JAMMED, GoOn, ScanBatch, ScannerError, require_resolution, write_scan

# python-sane gives a status only as the text of sane_strstatus().
_EMPTY, _CANCELLED = "Document feeder out of documents", "Operation was cancel"
_ADVICE = {
    "Document feeder jammed": JAMMED,
    "Scanner cover is open": "The scanner's cover is open. Close it, then scan again.",
    "Device busy": "The scanner is busy. Close any other program that uses it, then scan again.",
}
_NOT_GREY = "The scanner's lines cannot be read in this mode. Set it to grey, with 8 or 16 bits."
_FEEDER = re.compile("feeder|adf", re.IGNORECASE)


def devices() -> list[str]:
    """Return the names of the local scanners."""
    return [name for name, *_ in _started().get_devices(True)]


def scan(batch: ScanBatch, go_on: GoOn) -> Iterator[Path]:
    sane = _started()
    import _sane

    try:
        device = sane.open(batch.scanner.device)
    except _sane.error as error:
        found = ", ".join(devices()) or "none"
        raise ScannerError(
            _ADVICE.get(str(error))
            or f"The scanner {batch.scanner.device} cannot be opened. Check its power and cable. Found: {found}."
        ) from error
    try:
        _set_up(device, batch, _sane.error)
        has_feeder = "source" in device.opt and _FEEDER.search(device.source)
        for number in range(batch.limit if has_feeder else min(1, batch.limit)):
            if not go_on(0):
                return
            yield _sheet(device, batch.folder / f"{number}.tif", go_on)
    except _sane.error as error:
        if not str(error).startswith((_EMPTY, _CANCELLED)):
            raise ScannerError(
                _ADVICE.get(str(error), f"The scanner failed: {error}. Scan again.")
            ) from error
    finally:
        device.cancel()
        device.close()


def _started() -> Any:
    try:
        import sane
    except ImportError as error:
        raise ScannerError("SANE is not installed. Run `pip install 'telemammo[sane]'`.") from error
    sane.init()
    return sane


def _set_up(device: Any, batch: ScanBatch, refusal: type[Exception]) -> None:
    """The feeder, grey, the most bits and the whole bed. Each choice may change those after it."""
    options = {name.replace("-", "_"): value for name, value in batch.scanner.options.items()}

    def choices(name: str) -> list[Any]:
        option = device.opt.get(name)
        return list(option.constraint or ()) if option and option.is_active() and option.is_settable() else []

    def choose(name: str, value: Any) -> None:
        value = options.pop(name, value)
        try:
            if value is not None:
                device[name]  # python-sane would take an unknown name in silence
                setattr(device, name, value)
        except (refusal, KeyError, AttributeError, TypeError) as error:
            raise ScannerError(
                f"The scanner does not take {name} = {value!r}. Check its settings."
            ) from error

    def top(name: str) -> Any:
        allowed = choices(name)
        return (
            (allowed[1] if isinstance(device[name].constraint, tuple) else max(allowed)) if allowed else None
        )

    choose("source", next(filter(_FEEDER.search, choices("source")), None))
    choose(
        "mode", next((mode for mode in choices("mode") if re.search("gr[ae]y", mode, re.IGNORECASE)), None)
    )
    choose("depth", top("depth") if batch.full_depth else 8 if 8 in choices("depth") else None)
    choose("resolution", round(batch.dpi))
    for edge in ("br_x", "br_y"):
        choose(edge, top(edge))
    for name in list(options):
        choose(name, None)
    if "resolution" not in batch.scanner.options:
        require_resolution(batch, device.resolution)


def _sheet(device: Any, path: Path, go_on: GoOn) -> Path:
    def progress(line: int, lines: int) -> None:
        # An exception raised in here would crash python-sane.
        if not go_on(line / lines if lines > 0 else 0):
            device.cancel()

    dpi = device.resolution
    device.start()
    _, _, (_, lines), depth, line_bytes = device.get_parameters()
    # snap() drops to 8 bits, and arr_snap() ends the feeder's batch after one sheet. Both wrap this.
    data, width, height, samples, sample_bytes = device.dev.snap(True, True, progress)
    if not data or (height < 0.98 * lines and not _FEEDER.search(getattr(device, "source", ""))):
        raise ScannerError("The scanner stopped part way. Scan again.")
    stream = np.frombuffer(data, f"u{sample_bytes}")
    if line_bytes * 8 >= width * samples * depth + 8:
        stream = _without_padding(stream, width * samples, line_bytes // sample_bytes, depth)
    elif samples > 1 and line_bytes * 8 > width * depth and line_bytes < width * samples * sample_bytes:
        raise ScannerError(_NOT_GREY)  # a colour at a time, each with padding
    pixels = stream.reshape(-1, width, samples)
    write_scan(path, pixels[..., 0] if samples == 1 else pixels, (dpi, dpi))
    return path


def _without_padding(stream: NDArray, used: int, line: int, depth: int) -> NDArray:
    """python-sane reads on through the padding that ends each line, and drops the end of the last."""
    if depth < 8:
        raise ScannerError(_NOT_GREY)
    rows = (stream.size + line - used) // line
    return np.resize(stream, rows * line).reshape(rows, line)[:, :used]
