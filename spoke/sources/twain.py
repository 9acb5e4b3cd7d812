"""Scanning through TWAIN, on Windows.

Images come as TIFF files that the driver writes, since TWAIN's native bitmaps hold only 8 bits of grey.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from spoke.sources.digitizer import GoOn, ScanBatch, ScannerError

_INSTEAD = (
    "A 32-bit driver cannot be used from 64-bit Python. Install the maker's 64-bit driver and TWAINDSM.dll, "
    "or have its software save to a watched folder or send by DICOM."
)


def devices() -> list[str]:
    """Return the names of the installed scanners."""
    twain = _library()
    try:
        with twain.SourceManager(ProductName="telemammo") as manager:
            return list(manager.source_list)
    except twain.exceptions.TwainError as error:
        raise ScannerError(f"TWAIN cannot be loaded. {_INSTEAD}") from error


def _library() -> Any:
    try:
        import twain
    except ImportError as error:
        advice = "Run `pip install 'telemammo[twain]'`." if sys.platform == "win32" else "It needs Windows."
        raise ScannerError(f"TWAIN is not installed. {advice}") from error
    return twain


def scan(batch: ScanBatch, go_on: GoOn) -> Iterator[Path]:
    twain = _library()
    from twain import exceptions
    from twain.lowlevel import constants

    try:
        with twain.SourceManager(ProductName="telemammo") as manager:
            if batch.scanner.device not in (found := manager.source_list):
                raise ScannerError(
                    f"No TWAIN scanner is named {batch.scanner.device}. Found: {', '.join(found) or 'none'}. "
                    + _INSTEAD
                )
            with manager.open_source(batch.scanner.device) as source:
                _set_up(source, batch, constants, exceptions)
                if batch.limit:
                    yield from _sheets(source, batch, go_on, constants)
    except exceptions.SMLoadFileFailed as error:
        raise ScannerError(f"TWAIN cannot be loaded. {_INSTEAD}") from error
    except (exceptions.PaperJam, exceptions.PaperDoubleFeedError) as error:
        raise ScannerError(
            "A sheet has jammed. Clear the feeder, then scan it and the rest again."
        ) from error
    except exceptions.DSTransferCancelled:
        return
    except exceptions.TwainError as error:
        raise ScannerError(
            f"The scanner failed ({type(error).__name__}). Check its feeder, power and cable."
        ) from error


def _set_up(source: Any, batch: ScanBatch, constants: Any, exceptions: Any) -> None:
    word, fixed = constants.TWTY_UINT16, constants.TWTY_FIX32
    source.set_capability(constants.ICAP_XFERMECH, word, constants.TWSX_FILE)
    source.set_capability(constants.ICAP_PIXELTYPE, word, constants.TWPT_GRAY)
    source.set_capability(constants.ICAP_UNITS, word, constants.TWUN_INCHES)
    requests = [
        (constants.CAP_FEEDERENABLED, constants.TWTY_BOOL, True),
        (constants.CAP_XFERCOUNT, constants.TWTY_INT16, batch.limit or -1),
        (constants.ICAP_XRESOLUTION, fixed, float(round(batch.dpi))),
        (constants.ICAP_YRESOLUTION, fixed, float(round(batch.dpi))),
        # In rising order, so that the deepest that the device takes is the one that stands.
        *((constants.ICAP_BITDEPTH, word, bits) for bits in ((8, 12, 14, 16) if batch.full_depth else (8,))),
    ]
    for request in requests:
        with suppress(exceptions.TwainError, exceptions.CheckStatus, ValueError):
            source.set_capability(*request)


def _sheets(source: Any, batch: ScanBatch, go_on: GoOn, constants: Any) -> Iterator[Path]:
    source.request_acquire(show_ui=False, modal_ui=False)
    source.modal_loop()  # until the first image is ready
    for number in range(batch.limit):
        if not go_on(0):
            return
        path = batch.folder / f"{number}.tif"
        source.file_xfer_params = str(path), constants.TWFF_TIFF
        more = source.xfer_image_by_file()
        yield path
        if not more:
            return
