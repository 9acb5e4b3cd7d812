"""Real DICOM peers, started for a test, and the files to feed them."""

import json
import socket
import subprocess
from contextlib import contextmanager

import httpx
import pydicom
import pytest
from pydicom import uid

from shared.imaging.views import STANDARD_VIEWS
from telemammo.phantom import make_view
from tests.support.rig import SMALL_MM, wait_for
from tests.support.servers import free_port, system_program

PRINTER_CONFIG = """
[[GENERAL]]
[DATABASE]
Directory = .
[PRINT]
Directory = .
[[COMMUNICATION]]
[LASER]
Type = LOCALPRINTER
Aetitle = LASER
Hostname = 127.0.0.1
Port = {port}
DisplayFormat = 1,1
FilmSizeID = 8INX10IN\\10INX12IN
MediumType = BLUE FILM
BorderDensity = BLACK\\WHITE
MaxPDU = 131072
"""
ARCHIVE_CONFIG = """
NetworkTCPPort = {port}
MaxPDUSize = 16384
MaxAssociations = 16
HostTable BEGIN
HostTable END
VendorTable BEGIN
VendorTable END
AETable BEGIN
{ae_title} {folder} RW (100, 100mb) ANY
AETable END
"""


def program(name):
    return system_program(name) or pytest.skip(f"{name} is not installed")


def peer(ae_title, **more):
    """As the hub's settings give it."""
    return {"host": "127.0.0.1", "port": free_port(), "ae_title": ae_title} | more


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(folder, port, *command):
    folder.mkdir(exist_ok=True)
    with (folder.parent / f"{folder.name}.log").open("ab") as log:
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(lambda: process.poll() is not None or listens(port))
        assert process.poll() is None, f"see {log.name}"
        yield
    finally:
        process.kill()
        process.wait()


def storescp(folder, settings, *options):
    return running(folder, settings["port"], program("storescp"), *options, settings["port"])


@contextmanager
def dcmqrscp(folder, settings, paths):
    """DCMTK's archive, which holds these files."""
    folder.mkdir()
    subprocess.run([program("dcmqridx"), folder, *paths], check=True)
    (config := folder.parent / "dcmqrscp.cfg").write_text(ARCHIVE_CONFIG.format(folder=folder, **settings))
    with running(folder, settings["port"], program("dcmqrscp"), "-c", config):
        yield


def printer(folder, settings, *more_settings):
    config = folder.parent / "printer.cfg"
    config.write_text(PRINTER_CONFIG.format(**settings) + "\n".join([*more_settings, ""]))
    return running(folder, settings["port"], program("dcmprscp"), "-c", config, "-p", "LASER")


@contextmanager
def orthanc(folder, settings, hub_port, **options):
    """Gives a client of its REST API."""
    port, config = free_port(), folder.parent / "orthanc.json"
    network = {"HttpPort": port, "DicomPort": settings["port"], "DicomAet": settings["ae_title"]}
    network["DicomScuTimeout"] = 180  # its own 10 s can pass on a loaded machine
    known = {"DicomModalities": {"hub": ["TELEMAMMO", "127.0.0.1", hub_port]}, "RemoteAccessAllowed": False}
    config.write_text(json.dumps(network | known | {"StorageDirectory": str(folder)} | options))
    anew = httpx.Limits(max_keepalive_connections=0)  # Orthanc may close an idle one just as it is used again
    with (
        running(folder, port, program("Orthanc"), config),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60, limits=anew) as client,
    ):
        wait_for(lambda: listens(settings["port"]))
        yield client


def write_study(folder, seed, views=2, **tags):
    """One exam's files."""
    folder.mkdir()
    study = {
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "Modality": "MG",
    }
    patient = {"PatientID": "P-1", "PatientName": "Müller^Zoë", "PatientBirthDate": "19620324"}
    for label in STANDARD_VIEWS[:views]:
        dataset = pydicom.Dataset()
        dataset.SpecificCharacterSet = "ISO_IR 100"
        dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
        dataset.set_pixel_data(make_view(label, SMALL_MM, seed).mammogram.pixels, "MONOCHROME2", 12)
        view = {
            "ImageLaterality": label.side.value,
            "ViewPosition": label.view.value,
            "ImagerPixelSpacing": [SMALL_MM] * 2,
        }
        dataset.update(study | patient | view | {"StudyDate": "20260105"} | tags)
        dataset.save_as(folder / f"{dataset.SOPInstanceUID}.dcm", enforce_file_format=True)
    return sorted(folder.iterdir())
