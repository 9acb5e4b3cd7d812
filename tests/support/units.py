"""A clinic's digital unit, played by DCMTK, and the objects that it sends beside its images."""

import subprocess

import pydicom
from pydicom import uid

from hub.centre import OWNER
from tests.support.hospital import program
from tests.support.samples import item
from tests.support.servers import free_port


def receiver_for(caller=None, **more):
    """The spoke's `[receiver]`, with the one caller MAMMO1."""
    return {
        "host": "127.0.0.1",
        "port": free_port(),
        "callers": [{"ae_title": "MAMMO1"} | (caller or {})],
    } | more


def clinic_that_keeps_originals(rig, **settings):
    """Enrolled and sending, with originals only on request."""
    clinic = rig.clinic(sending=False, **settings)
    rig.hub.sites.set_policy(clinic.enrolment().name, OWNER, originals="request")
    rig.start_sending(clinic, originals=True)
    return clinic


def call(tool, port, *arguments):
    command = [program(tool), "-v", "-aet", "MAMMO1", "-aec", "TELEMAMMO", "127.0.0.1", port, *arguments]
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", check=False
    )


def write_companion(path, sop_class, image_path, *, refers=True, **tags):
    """A report or a presentation state of an image's study. With `refers`, it names that image."""
    image = pydicom.dcmread(image_path)
    made = item(
        SOPClassUID=sop_class,
        SOPInstanceUID=uid.generate_uid(),
        SeriesInstanceUID=uid.generate_uid(),
        Modality="SR" if "SR" in sop_class.keyword else "PR",
        Manufacturer="The unit's maker",
        **{
            name: image[name].value
            for name in ("PatientID", "PatientName", "PatientBirthDate", "StudyInstanceUID")
        },
    )
    if refers:
        named = item(ReferencedSOPClassUID=image.SOPClassUID, ReferencedSOPInstanceUID=image.SOPInstanceUID)
        made.ContentSequence = [item(ValueType="IMAGE", ReferencedSOPSequence=[named])]
    made.update(tags)
    made.save_as(path, implicit_vr=True, little_endian=True, enforce_file_format=True)
    return path
