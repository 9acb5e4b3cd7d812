"""Whether images that are called readable meet the speck standard, and what else they keep.

Each image gets fresh specks, or lines, and goes through the spoke's compression. Beside it stands the same
image as plain JPEG 2000 at 75:1. Standard output is JSON; each image's row goes to standard error as it is done.
"""

import argparse
import csv
import itertools
import json
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cad.detect import detect_exam
from shared.files import ImageFile, describe, find_files, read_source
from shared.imaging import codestream, layering
from shared.imaging.mammogram import Mammogram
from shared.imaging.marks import Mark
from shared.imaging.pictures import Image, Stage
from shared.imaging.specks import STANDARD
from shared.imaging.views import STANDARD_VIEWS
from shared.wire.protocol import DEFAULT_RATIO, sha256
from spoke.encoding.compression import tissue_psnr_db
from telemammo.phantom import make_view
from tests.support.specks import Planted, decode_at, plant_lines, plant_specks

CHECKS = ("specks", "lines", "psnr", "cad")
PLAIN_SHARES = {Stage.FIRST_LOOK: 0.04, Stage.PREVIEW: 0.20, Stage.COMPLETE: 1.0}
SAME_PLACE_MM = 5


class Trial:
    """One image, and the ways in which its pixels are compressed."""

    def __init__(self, film: Mammogram) -> None:
        self.image: Image = describe.measure(ImageFile("film", film)).image(STANDARD_VIEWS[0], DEFAULT_RATIO)
        self.film = replace(film, greyscale=self.image.greyscale)
        self.layered = layering.compress(film.pixels, self.image)

    def readable(self, pixels: NDArray) -> NDArray:
        image = self.image.model_copy(update={"pixels_sha256": sha256(pixels)})
        return decode_at(layering.compress(pixels, image), Stage.READABLE)

    def plain(self, pixels: NDArray, share: float = 1.0) -> NDArray:
        size = int(share * self.image.budget_bytes)
        return codestream.decode(
            codestream.join(codestream.encode(pixels, self.film.greyscale.bits_stored, [size]))
        )

    def errors(
        self, plant: Callable[[Mammogram, int], Planted], copy: Callable[[NDArray], NDArray], count: int
    ) -> list[float]:
        """The median change in contrast for each size, over at least `count` of each."""
        rounds: list[list[NDArray]] = []
        for seed in itertools.count():
            planted = plant(self.film, seed)
            rounds.append(planted.errors(copy(planted.pixels)))
            if sum(len(each[-1]) for each in rounds) >= count or seed == 20:
                break
        return [round(float(np.median(np.concatenate(size))), 4) for size in zip(*rounds, strict=True)]

    def psnr_lost_db(self) -> dict[str, float]:
        return {
            stage: round(
                tissue_psnr_db(self.film, self.plain(self.film.pixels, share))
                - tissue_psnr_db(self.film, decode_at(self.layered, stage)),
                2,
            )
            for stage, share in PLAIN_SHARES.items()
        }

    def cad(self) -> dict[str, dict]:
        copies = (self.film.pixels, decode_at(self.layered, Stage.READABLE), self.plain(self.film.pixels))
        original, readable, plain = (
            detect_exam([replace(self.film, pixels=each)])[0].marks for each in copies
        )
        return {"cad": self._agreement(original, readable), "cad_plain": self._agreement(original, plain)}

    def _agreement(self, before: tuple[Mark, ...], after: tuple[Mark, ...]) -> dict:
        """Of the shown marks, and of the scores of the five highest marks, shown or not."""
        assert self.film.spacing
        reach = SAME_PLACE_MM / self.film.spacing.row_mm

        def twin(mark: Mark, others: tuple[Mark, ...]) -> Mark:
            near = (each for each in others if math.hypot(each.x - mark.x, each.y - mark.y) < reach)
            absent = mark.model_copy(update={"score": 0, "shown": False})
            return next((each for each in near if each.kind is mark.kind), absent)

        return {
            "shown": sum(mark.shown for mark in before),
            "lost": sum(mark.shown and not twin(mark, after).shown for mark in before),
            "new": sum(mark.shown and not twin(mark, before).shown for mark in after),
            "score_changes": [round(abs(twin(mark, after).score - mark.score), 4) for mark in before[:5]],
        }


def measure(film: Mammogram, checks: list[str], count: int, with_plain: bool) -> dict:
    trial = Trial(film)
    plan = trial.layered.plan
    assert plan
    row: dict = {
        "share": round(plan.readable_bytes / trial.image.budget_bytes, 3),
        "shortfall": plan.shortfall,
    }
    if plan.shortfall:
        return row
    for name, plant, least in (("specks", plant_specks, count), ("lines", plant_lines, count // 2)):
        if name in checks:
            row[name] = trial.errors(plant, trial.readable, least)
            if with_plain:
                row[f"{name}_plain"] = trial.errors(plant, trial.plain, least)
    if "psnr" in checks:
        row["psnr_lost_db"] = trial.psnr_lost_db()
    return row | (trial.cad() if "cad" in checks else {})


def summarize(rows: list[dict]) -> dict:
    met = [row for row in rows if not row["shortfall"]]
    summary: dict = {"images": len(rows), "short": len(rows) - len(met)}
    summary["share"] = np.percentile([row["share"] for row in rows], (0, 50, 100)).round(3).tolist()
    for name in ("specks", "lines"):
        if values := [row[name] for row in met if name in row]:
            summary[name] = {"median": np.median(values, 0).tolist(), "worst": np.max(values, 0).tolist()}
    limits = [size.limit for size in STANDARD]
    summary["over_the_standard"] = sum(bool(np.greater(row.get("specks", 0), limits).any()) for row in met)
    if losses := [row["psnr_lost_db"] for row in rows if "psnr_lost_db" in row]:
        summary["most_psnr_lost_db"] = {stage: max(each[stage] for each in losses) for stage in PLAIN_SHARES}
    for name in ("cad", "cad_plain"):
        if found := [row[name] for row in rows if name in row]:
            summary[name] = {key: sum(each[key] for each in found) for key in ("shown", "lost", "new")}
            changes = [change for each in found for change in each["score_changes"]]
            summary[name]["median_score_change"] = float(np.median(changes or [0]))
    return summary


def films(inputs: list[str]) -> Iterator[tuple[str, Mammogram]]:
    if not inputs:
        yield "phantom", make_view(STANDARD_VIEWS[0]).mammogram
    for each in inputs:
        name, _, size = each.partition("=")
        path = Path(name)
        if (table := path / "images.csv").is_file():
            sizes = {path / row["file"]: float(row["row_mm"]) for row in csv.DictReader(table.open())}
        else:
            sizes = dict.fromkeys(find_files([path]), float(size or 0))
        for file, pixel_mm in sizes.items():
            yield file.name, read_source(file, pixel_mm or None).mammogram


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="PATH[=MM]",
        help="a file or folder with its pixel size, or a folder with images.csv (default: the phantom)",
    )
    parser.add_argument("--checks", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--count", type=int, default=1000, help="specks of each size; lines are half of it")
    parser.add_argument("--plain", action="store_true", help="measure specks and lines at plain 75:1 too")
    arguments = parser.parse_args()
    rows = {}
    for name, film in films(arguments.inputs):
        rows[name] = measure(film, arguments.checks, arguments.count, arguments.plain)
        print(name, json.dumps(rows[name]), file=sys.stderr, flush=True)
    print(json.dumps({"images": rows, "summary": summarize(list(rows.values()))}, indent=1))


if __name__ == "__main__":
    main()
