"""Changing the clinic's sources from the station, and trying a scanner out."""

import threading
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomlkit
from numpy.typing import NDArray
from pydantic import ValidationError

from shared.cases.patients import tidy
from shared.errors import InputError
from shared.files import describe, read_source
from shared.files.describe import ImageProperties
from shared.files.profile import PIXEL_SIZES_MM
from shared.record import explain
from shared.runtime.disk import write_durably
from shared.wire.hub_code import HubCode
from spoke.clinic import Clinic
from spoke.settings import Scanner, SpokeSettings
from spoke.sources import Arrival
from spoke.sources.digitizer import Digitizer
from spoke.sources.folder import WatchedFolder
from spoke.station.model.thumbnails import reduce_to_grey

_MM_AN_INCH = 25.4
_TRIAL_SIDE = 900


class PixelUnit(StrEnum):
    """The ways in which a scanner's software states the size of a pixel."""

    MICROMETRES = "µm"
    MILLIMETRES = "mm"
    DOTS_PER_INCH = "dpi"


class TrialScan(NamedTuple):
    """What a scanner gave when it was tried out. It is kept nowhere."""

    grey: NDArray[np.uint8]
    scan: ImageProperties

    def __str__(self) -> str:
        scan = self.scan
        found = f"{scan.columns} x {scan.rows} pixels of {scan.greyscale.bits_stored} bits"
        if scan.spacing is None:
            return f"{found}, with no pixel size."
        return f"{found} at {1000 * scan.spacing.row_mm:.0f} µm: {format_extent(scan, scan.spacing.row_mm)}."


def parse_pixel_size(typed: str, unit: PixelUnit) -> float | None:
    """Return a typed pixel size in millimetres, or None if nothing is typed."""
    if not (text := tidy(typed)):
        return None
    try:
        number = float(text.replace(",", "."))
        size_mm = {
            PixelUnit.MICROMETRES: number / 1000,
            PixelUnit.MILLIMETRES: number,
            PixelUnit.DOTS_PER_INCH: _MM_AN_INCH / number,
        }[unit]
    except (ValueError, ZeroDivisionError):
        raise InputError(f"The pixel size {text!r} is not a number above zero.") from None
    if not PIXEL_SIZES_MM[0] <= size_mm <= PIXEL_SIZES_MM[1]:
        raise InputError(f"A pixel size of {text} {unit} is not possible. Films are scanned at about 50 µm.")
    return round(size_mm, 6)


def format_extent(scan: ImageProperties, size_mm: float) -> str:
    """Return how large a film would be at this pixel size, to compare with the real one."""
    return f"{scan.columns * size_mm / 10:.1f} x {scan.rows * size_mm / 10:.1f} cm"


def checked(settings: SpokeSettings, changes: Mapping[str, Any]) -> SpokeSettings:
    """Return the settings with these tables replaced, or raise InputError naming the wrong value."""
    try:
        return SpokeSettings(**settings.model_dump(exclude_defaults=True) | dict(changes))
    except ValidationError as error:
        raise InputError(f"A setting is wrong ({explain(error)}).") from None


def save_settings(clinic: Clinic, changes: Mapping[str, Any]) -> None:
    """Replace these tables in settings.toml, and use them from now on. None switches one off.

    Tables that have not changed stay as they were written, with their comments.
    """
    before = clinic.settings
    after = checked(before, changes)
    for folder in after.folders:
        if folder not in before.folders:
            WatchedFolder(clinic, folder).check()
    path = clinic.folder / "settings.toml"
    plain = after.model_dump(mode="json", exclude_defaults=True)
    try:
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
        for name in changes:
            if getattr(after, name) != getattr(before, name):
                document.pop(name, None)
                if plain.get(name):
                    document[name] = plain[name]
        write_durably(path, tomlkit.dumps(document).encode())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be changed: {error}") from error
    clinic.settings = after


def enrol(clinic: Clinic, code: str, proxy: str | None) -> str:
    """Join a hub, through this proxy or else the computer's. Return any caution about how the hub is known."""
    from shared.wire.trust import pinning_caution  # its libraries would slow the window's opening

    parsed = HubCode.parse(code)
    if proxy != clinic.settings.proxy:
        save_settings(clinic, {"proxy": proxy})
    return pinning_caution(parsed, clinic.enrol(code).hub)


def try_scanner(scanner: Scanner, data_folder: Path, stop: threading.Event) -> TrialScan | None:
    """Scan one sheet that belongs to no patient. Return None if it is stopped first."""
    trials = []

    def look(arrival: Arrival) -> None:
        try:
            source = read_source(arrival.path, profile=arrival.profile)
        except InputError as error:
            raise InputError(str(error).replace(str(arrival.path), "The test scan")) from error
        scan = describe.measure(source)
        trials.append(TrialScan(reduce_to_grey(source.mammogram.pixels, scan, _TRIAL_SIDE), scan))

    Digitizer(scanner, data_folder, limit=1).run(look, stop)
    return trials[0] if trials else None
