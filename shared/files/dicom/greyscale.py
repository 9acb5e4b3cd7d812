"""A DICOM image's grey-scale pipeline (PS3.3 C.11), as DCMTK draws it.

Stored values are never changed, so the original stays exact. What `Greyscale` has no field for (a Modality LUT,
a negative slope, a falling curve) is folded into its windows, its curves and its polarity.
"""

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset
from pydicom.pixels import apply_modality_lut

from shared.dicom.mending import lut_entries
from shared.dicom.values import items, number, numbers, term, text, values
from shared.imaging.greyscale import Greyscale, VoiLut, Window
from shared.imaging.windowing import shade, window_on_stored

_MOST = 16
_CURVE_BITS = 12


def signed_offset(header: Dataset) -> int:
    """Return what two's complement values are raised by, so that they are all positive."""
    return 1 << (max(8, header.BitsStored) - 1) if header.get("PixelRepresentation") else 0


def read_greyscale(header: Dataset, scale: float = 1) -> Greyscale:
    """Return what a mended header says of its pixels. `scale` is what one stored step is in the header's terms."""
    bits, offset = max(8, header.BitsStored), signed_offset(header)
    shape = term(header, "PresentationLUTShape")
    # The shape restates MONOCHROME1 (PS3.3 C.8.11.3), so it is no second inversion. It has the last word.
    inverse = shape == "INVERSE" or (
        shape != "IDENTITY" and term(header, "PhotometricInterpretation") == "MONOCHROME1"
    )
    windows = _windows(header)
    luts = [_lut(item, bool(offset)) for item in items(header, "VOILUTSequence")[:_MOST]]
    stored = (np.arange(1 << bits) - offset) * scale
    rescaled = _modality_values(header, stored)
    slope, intercept = float(rescaled[-1] - rescaled[0]) / (len(rescaled) - 1), float(rescaled[0])
    line = np.arange(len(rescaled)) * slope + intercept

    if not slope or np.abs(rescaled - line).max() > np.ptp(rescaled) / 2000:
        whole = Window(center=float(rescaled.min() + rescaled.max()) / 2, width=float(np.ptp(rescaled)) + 1)
        vois: list[Window | VoiLut] = [*windows, *luts]
        windows, luts = [], [_curve(shade(rescaled, voi), voi.name) for voi in vois[:_MOST] or [whole]]
        slope, intercept = 1, 0
    elif slope < 0:
        windows = [window_on_stored(window, slope, intercept) for window in windows]
        luts = [_curve(1 - shade(rescaled, lut), lut.name) for lut in luts]
        slope, intercept, inverse = 1, 0, not inverse
    if luts and not windows and sum(luts[0].steps[1:]) < 0:  # the curve is what turns the image positive
        luts, inverse = [_complement(lut) for lut in luts], not inverse

    ends = [*numbers(header, "PixelPaddingValue"), *numbers(header, "PixelPaddingRangeLimit")]
    padding = [int((end - 65536 * (offset > 0 and end > 32767)) / scale) + offset for end in ends]
    return Greyscale(
        bits_stored=bits,
        inverse=inverse,
        slope=float(f"{slope:.12g}"),
        intercept=intercept,
        padding=(min(padding), max(padding)) if padding else None,
        windows=tuple(windows),
        luts=tuple(luts),
    )


def _modality_values(header: Dataset, stored: NDArray) -> NDArray[np.float64]:
    pipeline = Dataset()
    if tables := items(header, "ModalityLUTSequence"):
        entries, table = lut_entries(tables[0]), Dataset()
        # pydicom takes one form of table, and counts from its first value in the pixels' own type.
        table.add_new("LUTDescriptor", "US", [len(entries) % 65536, 0, 16])
        table.add_new("LUTData", "US", entries.tolist())
        pipeline.ModalityLUTSequence = [table]
        stored = np.clip(stored - _first_value(tables[0], stored[0] < 0), 0, len(entries) - 1).astype(int)
    else:
        pipeline.add_new("RescaleSlope", "FD", number(header, "RescaleSlope") or 1.0)
        pipeline.add_new("RescaleIntercept", "FD", number(header, "RescaleIntercept") or 0.0)
    return np.asarray(apply_modality_lut(stored, pipeline), np.float64)


def _windows(header: Dataset) -> list[Window]:
    function = term(header, "VOILUTFunction")
    shape = {"function": function} if function in ("SIGMOID", "LINEAR_EXACT") else {}
    names = [*values(header, "WindowCenterWidthExplanation"), *[""] * _MOST]
    stated = zip(numbers(header, "WindowCenter"), numbers(header, "WindowWidth"), names, strict=False)
    return [
        Window.model_validate({"center": center, "width": width, "name": str(name)[:64]} | shape)
        for center, width, name in stated
        if width > 0
    ][:_MOST]


def _first_value(item: Dataset, is_signed: bool) -> int:
    first = int(item.LUTDescriptor[1])
    return first - 65536 if is_signed and first > 32767 else first


def _lut(item: Dataset, is_signed: bool) -> VoiLut:
    return VoiLut(
        first_value=_first_value(item, is_signed),
        bits=item.LUTDescriptor[2],
        steps=_steps(lut_entries(item)),
        name=text(item, "LUTExplanation")[:64],
    )


def _curve(shades: NDArray, name: str) -> VoiLut:
    """From the shade of each stored value, less the flat ends."""
    entries = np.rint(shades * ((1 << _CURVE_BITS) - 1)).astype(int)
    changes = np.flatnonzero(np.diff(entries))
    first, last = (int(changes[0]), int(changes[-1]) + 1) if len(changes) else (0, 1)
    return VoiLut(first_value=first, bits=_CURVE_BITS, steps=_steps(entries[first : last + 1]), name=name)


def _complement(lut: VoiLut) -> VoiLut:
    return lut.model_copy(update={"steps": _steps((1 << lut.bits) - 1 - np.array(lut.entries))})


def _steps(entries: NDArray) -> tuple[int, ...]:
    return tuple(np.diff(entries, prepend=0).tolist())
