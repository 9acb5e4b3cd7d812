"""Watch a folder while a film is written to it, then resend and discard the film while it is in use."""

import json
import sys
import time
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import tifffile

from spoke.clinic import Clinic
from spoke.intake.routing import SourceRunner
from spoke.intake.tray import Tray
from spoke.settings import SpokeSettings
from spoke.sources import Arrival


def held(name):
    return [each for each in tray.contents() if each.file_name == name]


def wait_for(name):
    while not held(name):
        time.sleep(0.05)
    return held(name)[0]


pixels, folder = pydicom.dcmread(sys.argv[1]).pixel_array, Path(sys.argv[2])
tifffile.imwrite(folder / "whole.tif", pixels)
data, inbox = (folder / "whole.tif").read_bytes(), folder / "Снимки"
inbox.mkdir()
with Clinic(folder / "clinic", SpokeSettings(folders=[{"path": inbox, "settle_s": 0.1}])) as clinic:
    tray, seen = Tray(clinic), {}
    with SourceRunner(clinic):
        with (inbox / "1.tif").open("wb", buffering=0) as file:
            file.truncate(len(data))
            file.write(data[: len(data) // 2])
            (inbox / "2.png").write_bytes(imagecodecs.png_encode(pixels[::-1].copy()))  # it falls due later
            tray.release(wait_for("2.png"))
            seen["taken early"] = bool(held("1.tif") or tray.notices())
            file.write(data[len(data) // 2 :])
        film = wait_for("1.tif")
    in_use = clinic.store.open(film.scan).pixels
    list(tray.take(Arrival(inbox / "1.tif", clinic.settings.files, "1.tif")))
    seen["held after resending"] = len(tray.contents())
    tray.release(film)
    seen["files after discarding"] = sum(path.is_file() for path in (clinic.folder / "originals").rglob("*"))
    seen["whole"] = np.array_equal(in_use, pixels)
print(json.dumps(seen))
