"""DCMTK and dicom3tools as judges, and DICOM objects made without a hub."""

import shutil
import subprocess
from datetime import UTC, date, datetime

import cv2
import numpy as np
import pytest

from shared.cases.case import Case
from shared.cases.events import Details, Presence
from shared.cases.patients import Patient
from shared.record import new_id
from tests.support.samples import item


def run(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, errors="replace")


def errors_in(path):
    return [line for line in run("dciodvfy", path).stderr.splitlines() if "Error" in line]


def drawn_by_dcmtk(path, *options):
    done = run("dcm2pnm", *options, path, path.with_suffix(".pgm"))
    assert done.returncode == 0, done.stderr
    return cv2.imread(str(path.with_suffix(".pgm")), cv2.IMREAD_UNCHANGED).astype(int)


def saved(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    return path


def lut(entries, first=0, bits=16, packed=False):
    table = item()
    table.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 65536, first, bits])
    table.add_new("LUTData", "OW", np.asarray(entries).astype("u1" if packed else "<u2").tobytes())
    return table


def case_of(*images, name="Doe^Jane"):
    return Case(
        id=new_id(),
        site=new_id(),
        site_name="Ridge Clinic",
        opened_at=datetime.now(UTC),
        details=Details.of_study(Patient(id="D-1", name=name), date.today(), images[0].provenance),
        presence=Presence.WAITING,
        images={image.id: image for image in images},
    )
