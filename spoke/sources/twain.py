"""Scanning through TWAIN, on Windows.

Its native bitmaps hold only 8 bits of grey. So a sheet comes as a TIFF that the driver writes or, since that is
optional, through memory, which every driver must offer.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from spoke.sources.digitizer import (
    JAMMED,
    GoOn,
    ScanBatch,
    ScannerError,
    refused_resolution,
    require_resolution,
    write_scan,
)

_INSTEAD = (
    "A 32-bit driver cannot be used from 64-bit Python. Install the maker's 64-bit driver and TWAINDSM.dll, "
    "or have its software save to a watched folder or send by DICOM."
)
# pytwain has no class for TWCC_NOMEDIA and TWCC_INTERLOCK, and gives them only as this text.
_EMPTY, _COVER_OPEN = "ConditionCode = 29", "ConditionCode = 24"
_APPLICATION_OWNS_POINTER = 0x0009  # TWMF_APPOWNS | TWMF_POINTER


class _BufferSizes(ctypes.Structure):
    """TW_SETUPMEMXFER."""

    _pack_ = 2
    _fields_ = tuple((name, ctypes.c_uint32) for name in ("least", "most", "preferred"))


class _Strip(ctypes.Structure):
    """TW_IMAGEMEMXFER, with its TW_MEMORY."""

    _pack_ = 2
    _fields_ = (
        ("compression", ctypes.c_uint16),
        *((name, ctypes.c_uint32) for name in ("row_bytes", "columns", "rows", "x", "y", "written")),
        ("flags", ctypes.c_uint32),
        ("length", ctypes.c_uint32),
        ("memory", ctypes.c_void_p),
    )


def devices() -> list[str]:
    """Return the names of the installed scanners."""
    with _manager(_library()) as manager:
        return list(manager.source_list)


def scan(batch: ScanBatch, go_on: GoOn) -> Iterator[Path]:
    twain = _library()
    with _manager(twain) as manager:
        if batch.scanner.device not in (found := manager.source_list):
            raise ScannerError(
                f"No TWAIN scanner is named {batch.scanner.device}. Found: {', '.join(found) or 'none'}. {_INSTEAD}"
            )
        source = _Source(twain, manager.open_source(batch.scanner.device), batch)
        if batch.limit:
            yield from source.sheets(manager, go_on)


def _library() -> Any:
    if sys.platform != "win32":
        raise ScannerError("TWAIN is not installed. It needs Windows.")
    try:
        import twain
    except ImportError as error:
        raise ScannerError("TWAIN is not installed. Run `pip install 'telemammo[twain]'`.") from error
    return twain


def _failures(twain: Any) -> tuple[type[Exception], ...]:
    """pytwain raises built-in errors too: ValueError for a refused value, RuntimeError for a busy device."""
    errors = twain.exceptions
    return errors.TwainError, errors.CheckStatus, ValueError, RuntimeError, MemoryError, OSError


@contextmanager
def _manager(twain: Any) -> Iterator[Any]:
    """Open the source manager, and put what goes wrong in plain words. An empty feeder just ends the batch."""
    errors = twain.exceptions
    try:
        with _hidden_window() as window:
            manager = twain.SourceManager(window, ProductName="telemammo")
            try:
                yield manager
            finally:
                with suppress(*_failures(twain)):  # or it would hide why the scan failed
                    manager.close()
    except (errors.SMLoadFileFailed, errors.SMGetProcAddressFailed, errors.SMOpenFailed) as error:
        raise ScannerError(f"TWAIN cannot be loaded. {_INSTEAD}") from error
    except (errors.PaperJam, errors.PaperDoubleFeedError) as error:
        raise ScannerError(JAMMED) from error
    except errors.MaxConnectionsError as error:
        raise ScannerError(
            "The scanner is busy. Close any other program that uses it, then scan again."
        ) from error
    except errors.DSTransferCancelled:
        return
    except _failures(twain) as error:
        if str(error) == _COVER_OPEN:
            raise ScannerError("The scanner's cover is open. Close it, then scan again.") from error
        if str(error) != _EMPTY:
            reason = str(error) or type(error).__name__
            raise ScannerError(
                f"The scanner failed ({reason}). Check its feeder, power and cable."
            ) from error


@contextmanager
def _hidden_window() -> Iterator[int]:
    """The source manager says that a sheet is ready by a message to the application's window."""
    user, handle = ctypes.WinDLL("user32"), ctypes.c_void_p  # type: ignore[attr-defined]
    user.CreateWindowExW.restype = handle
    window = user.CreateWindowExW(0, "STATIC", "telemammo", 0, 0, 0, 0, 0, None, None, None, None)
    try:
        yield window
    finally:
        user.DestroyWindow(handle(window))


class _Source:
    """An open scanner, set to grey at the batch's resolution and depth."""

    def __init__(self, twain: Any, source: Any, batch: ScanBatch) -> None:
        self._source, self._batch, self._failures = source, batch, _failures(twain)
        self._is_adjusted = twain.exceptions.CheckStatus
        self._codes = codes = twain.lowlevel.constants
        self._by_file = self._set(codes.ICAP_XFERMECH, codes.TWSX_FILE) and self._set(
            codes.ICAP_IMAGEFILEFORMAT, codes.TWFF_TIFF
        )
        if not (self._by_file or self._set(codes.ICAP_XFERMECH, codes.TWSX_MEMORY)):
            raise ScannerError(
                "The scanner's driver gives neither TIFF files nor plain pixels. Use a watched folder."
            )
        if not self._set(codes.ICAP_PIXELTYPE, codes.TWPT_GRAY):
            raise ScannerError("The scanner does not scan in grey.")
        self._set(codes.ICAP_COMPRESSION, codes.TWCP_NONE)
        self._set(codes.ICAP_UNITS, codes.TWUN_INCHES)
        self._set(codes.CAP_FEEDERENABLED, True, codes.TWTY_BOOL)
        self._set(codes.CAP_XFERCOUNT, batch.limit or -1, codes.TWTY_INT16)
        # Drivers differ in how they pack 12 or 14 bits in memory.
        depths = (16, 14, 12, 8) if self._by_file else (16, 8)
        any(self._set(codes.ICAP_BITDEPTH, bits) for bits in (depths if batch.full_depth else (8,)))
        self._set_resolution()

    def sheets(self, manager: Any, go_on: GoOn) -> Iterator[Path]:
        codes = self._codes
        heard: list[int] = []
        if self._current(codes.CAP_FEEDERENABLED) and self._current(codes.CAP_FEEDERLOADED) is False:
            return
        manager.set_callback(heard.append)
        self._source.request_acquire(show_ui=False, modal_ui=False)
        self._source.modal_loop()  # until a sheet is ready, or the driver gives up
        for number in range(self._batch.limit if codes.MSG_XFERREADY in heard else 0):
            if not go_on(0):
                return
            path = self._batch.folder / f"{number}.tif"
            if self._by_file:
                self._source.file_xfer_params = str(path), codes.TWFF_TIFF
                more = self._source.xfer_image_by_file()
            elif self._through_memory(path, go_on):
                more = self._source._end_xfer()
            else:
                return
            yield path
            if not more:
                return

    def _set_resolution(self) -> None:
        """Some drivers have one resolution for both directions, and refuse to be told the second."""
        codes, wanted = self._codes, round(self._batch.dpi)
        for axis in (codes.ICAP_XRESOLUTION, codes.ICAP_YRESOLUTION):
            try:
                self._source.set_capability(axis, codes.TWTY_FIX32, float(wanted))
            except self._is_adjusted:
                require_resolution(self._batch, self._current(axis) or 0)
            except self._failures:
                dpi = self._current(axis) or self._current(codes.ICAP_XRESOLUTION) or 0
                if axis == codes.ICAP_XRESOLUTION and round(dpi) != wanted:
                    raise refused_resolution(self._batch, dpi) from None
                require_resolution(self._batch, dpi)
            else:
                require_resolution(self._batch, self._current(axis) or wanted)

    def _through_memory(self, path: Path, go_on: GoOn) -> bool:
        """Return False if the scan is cancelled. pytwain has no call for this transfer."""
        codes, info, sizes = self._codes, self._source.image_info, _BufferSizes()
        if info["BitsPerPixel"] not in (8, 16) or info["SamplesPerPixel"] != 1:
            raise ScannerError("The scanner's driver does not give 8- or 16-bit grey. Use a watched folder.")
        self._source._call(codes.DG_CONTROL, codes.DAT_SETUPMEMXFER, codes.MSG_GET, ctypes.byref(sizes))
        memory = np.empty(min(sizes.preferred, max(sizes.least, 1 << 22)), np.uint8)
        depth, strips, result = info["BitsPerPixel"] // 8, [], codes.TWRC_SUCCESS
        while result != codes.TWRC_XFERDONE:
            strip = _Strip(flags=_APPLICATION_OWNS_POINTER, length=memory.size, memory=memory.ctypes.data)
            ends = codes.TWRC_XFERDONE, codes.TWRC_CANCEL
            result = self._source._call(
                codes.DG_IMAGE, codes.DAT_IMAGEMEMXFER, codes.MSG_GET, ctypes.byref(strip), ends
            )
            if result == codes.TWRC_CANCEL or not go_on(strip.y / max(info["ImageLength"], strip.y, 1)):
                return False
            if strip.rows:
                rows = memory[: strip.rows * strip.row_bytes].reshape(strip.rows, strip.row_bytes)
                strips.append(rows[:, : info["ImageWidth"] * depth].copy().view(f"<u{depth}"))
        pixels = np.concatenate(strips)
        if len(pixels) < 0.98 * info["ImageLength"]:
            raise ScannerError("The scanner stopped part way. Scan again.")
        is_negative = self._current(codes.ICAP_PIXELFLAVOR) == codes.TWPF_VANILLA  # zero is white
        write_scan(path, ~pixels if is_negative else pixels, (info["XResolution"], info["YResolution"]))
        return True

    def _set(self, capability: int, value: int, kind: int | None = None) -> bool:
        """Return whether the driver took the value as it is."""
        with suppress(*self._failures):
            self._source.set_capability(capability, kind or self._codes.TWTY_UINT16, value)
            return True
        return False

    def _current(self, capability: int) -> Any:
        """Return a capability's value, or None if the driver does not give one."""
        with suppress(*self._failures):
            _, value = self._source.get_capability_current(capability)
            return None if isinstance(value, tuple) else value
        return None
