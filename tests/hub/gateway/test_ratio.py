"""A device's images are compressed at its site's ratio."""

import subprocess

import pytest

from hub.centre import OWNER
from shared.imaging.views import STANDARD_VIEWS
from telemammo.phantom import make_view
from tests.support import hospital
from tests.support.samples import write_dicom
from tests.support.servers import free_port


def test_the_gateway_honours_a_sites_ratio(rig_with, tmp_path):
    port, device = free_port(), {"ae_title": "ROOM1", "address": "127.0.0.1", "site": "Main hospital"}
    rig = rig_with(dicom={"host": "127.0.0.1", "port": port, "devices": [device]})
    rig.hub.invite_site("Main hospital")
    rig.hub.sites.set_policy("Main hospital", OWNER, ratio=8)
    pixels = make_view(STANDARD_VIEWS[1], 0.2).mammogram.pixels
    path = write_dicom(tmp_path / "LCC.dcm", pixels=pixels, ImagerPixelSpacing=[0.2, 0.2])
    command = [
        hospital.program("storescu"),
        "-aet",
        "ROOM1",
        "-aec",
        "TELEMAMMO",
        "127.0.0.1",
        str(port),
        path,
    ]
    subprocess.run(command, check=True)
    (summary,) = rig.hub.cases.every_case()
    case = rig.case(summary.id)
    (image,) = case.current_images
    assert image.ratio(case.held(image.id).size_bytes) == pytest.approx(8, rel=0.02)
