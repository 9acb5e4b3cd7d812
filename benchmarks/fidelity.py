"""How much of a calcification's contrast is left at each stage and ratio.

Calcifications are found on the original, inside a box around each cluster, as peaks that stand out from
the grain. Contrast is the peak less the median of a millimetre around it, at the same place in each copy.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from shared.files import ImageFile, describe, read_source
from shared.imaging import codestream, layering
from shared.imaging.geometry import Box
from shared.imaging.pictures import Purpose, Stage
from shared.imaging.views import STANDARD_VIEWS
from spoke.encoding.compression import compress_region, tissue_psnr_db
from telemammo.phantom import make_view
from tests.support.specks import decode_at

SMOOTHING_MM = 0.06  # about the smallest calcification's radius, so that one noisy pixel is no peak
BACKGROUND_MM = 1.0
FAINT, PLAIN = 4, 8  # times the grain


def contrast_map(pixels: NDArray, pixel_mm: float) -> NDArray:
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), SMOOTHING_MM / pixel_mm)
    return smooth - ndimage.median_filter(smooth, round(BACKGROUND_MM / pixel_mm) | 1)


def copies(source: ImageFile) -> Iterator[tuple[str, NDArray]]:
    for ratio in (75, 50, 25):
        sized = describe.describe(source, ratio)
        layered = layering.compress(source.mammogram.pixels, sized)
        for stage in (Stage.FIRST_LOOK, Stage.PREVIEW, Stage.READABLE) if ratio == 75 else ():
            yield stage.words, decode_at(layered, stage)
        yield f"{ratio}:1", decode_at(layered, Stage.COMPLETE)


def measure(source: ImageFile, boxes: list[Box], shares: dict, psnr_db: dict) -> None:
    film = source.mammogram
    pixel_mm = film.spacing.row_mm
    decoded = dict(copies(source))
    for name, pixels in decoded.items():
        psnr_db[name].append(tissue_psnr_db(film, pixels))
    for box in boxes:
        patch = np.ascontiguousarray(film.pixels[box.slices])
        original = contrast_map(patch, pixel_mm)
        in_grain = original / (1.4826 * np.median(np.abs(original)))
        is_peak = original == ndimage.maximum_filter(original, round(0.5 / pixel_mm))
        (region,) = compress_region(patch, film.greyscale.bits_stored, Purpose.CAD)
        patches = {name: pixels[box.slices] for name, pixels in decoded.items()}
        for name, copy in (
            patches | {"region, 10:1": codestream.decode(codestream.join([region.data]))}
        ).items():
            left = contrast_map(copy, pixel_mm)
            for kind, chosen in (
                ("faint", (in_grain >= FAINT) & (in_grain < PLAIN)),
                ("plain", in_grain >= PLAIN),
            ):
                shares[name, kind] += list(left[is_peak & chosen] / original[is_peak & chosen])


def films(arguments: argparse.Namespace) -> Iterator[tuple[ImageFile, list[Box]]]:
    for path, pixel_mm, *edges in arguments.film:
        source = read_source(Path(path), float(pixel_mm))
        yield source, [Box.clipped(*map(float, edges), source.mammogram.pixels.shape)]
    if folder := arguments.folder:
        sizes = {row["file"]: float(row["row_mm"]) for row in csv.DictReader((folder / "images.csv").open())}
        clusters = defaultdict(list)
        for row in csv.DictReader((folder / "lesions.csv").open()):
            if row["kind"] == "calcifications":
                clusters[row["file"]].append(Box(**{key: int(float(row[key])) for key in Box.model_fields}))
        for file, boxes in clusters.items():
            yield read_source(folder / file, sizes[file]), boxes
    elif not arguments.film:
        view = make_view(STANDARD_VIEWS[0])
        x, y = view.place
        yield (
            ImageFile("phantom", view.mammogram),
            [Box.clipped(x - 150, y - 150, x + 150, y + 150, view.mammogram.pixels.shape)],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, help="with images.csv and lesions.csv (default: the phantom)"
    )
    parser.add_argument(
        "--film",
        nargs=6,
        action="append",
        default=[],
        metavar=("PATH", "MM", "LEFT", "TOP", "RIGHT", "BOTTOM"),
    )
    shares, psnr_db = defaultdict(list), defaultdict(list)
    for source, boxes in films(parser.parse_args()):
        measure(source, boxes, shares, psnr_db)
    for (name, kind), values in shares.items():
        if values:
            psnr = (
                f"{np.mean(psnr_db[name]):.1f} dB over {len(psnr_db[name])} films" if name in psnr_db else ""
            )
            kept = np.mean(np.array(values) >= 0.5)
            print(
                f"{name:13} {len(values):4} {kind}: median {np.median(values):4.0%} left, {kept:4.0%} keep half  {psnr}"
            )


if __name__ == "__main__":
    main()
