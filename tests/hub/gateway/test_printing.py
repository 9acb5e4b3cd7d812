"""What is made of each of a printer's answers."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from pynetdicom import evt
from pynetdicom.sop_class import BasicGrayscaleImageBox, BasicGrayscalePrintManagementMeta

from hub.gateway.print_session import print_film
from hub.settings import Printer
from shared.dicom.common_modules import dataset_of
from shared.dicom.scu import Requestor
from shared.dicom.tls import Keyring
from shared.errors import RefusedError, UnreachableError
from tests.support import hospital
from tests.support.certificates import make_certificate
from tests.support.scripted_pacs import scripted_pacs


def print_on(laser, **settings):
    film = np.arange(64 * 48, dtype=np.uint8).reshape(64, 48)
    return print_film(
        Requestor("TELEMAMMO", Keyring(Path())), Printer(**laser, **settings), film, lambda: None
    )


@contextmanager
def scripted_printer(image=0, printing=0, state="NORMAL"):
    """Gives its address, and the list of orders to print that it has had."""
    laser, orders = hospital.peer("LASER"), []
    box = dataset_of(ReferencedSOPClassUID=BasicGrayscaleImageBox, ReferencedSOPInstanceUID="1.2.3")
    handlers = [
        (evt.EVT_N_GET, lambda _: (0, dataset_of(PrinterStatus=state, PrinterStatusInfo="FILM JAM"))),
        (evt.EVT_N_CREATE, lambda _: (0, dataset_of(ReferencedImageBoxSequence=[box]))),
        (evt.EVT_N_SET, lambda _: (image, None)),
        (evt.EVT_N_ACTION, lambda event: orders.append(event) or (printing, None)),
    ]
    with scripted_pacs(laser, None, [BasicGrayscalePrintManagementMeta], handlers):
        yield laser, orders


@pytest.mark.parametrize(
    ("answers", "error", "words", "printed"),
    [
        ({"image": 0xB609}, RefusedError, "cropped the image .*Nothing was printed", 0),
        ({"printing": 0xB609}, RefusedError, "cropped the image .*Do not read from that film", 1),
        ({"printing": 0xB603}, RefusedError, "found the film empty", 1),
        ({"image": 0xC603}, RefusedError, "refused the image", 0),
        ({"printing": 0xC602}, UnreachableError, "0xC602", 1),
        ({"state": "FAILURE"}, UnreachableError, "reports FILM JAM", 0),
    ],
)
def test_a_film_that_is_not_whole_is_not_called_printed(answers, error, words, printed):
    with scripted_printer(**answers) as (laser, orders), pytest.raises(error, match=words):
        print_on(laser)
    assert len(orders) == printed


@pytest.mark.parametrize(
    ("status", "outcome"),
    [(0xB60A, "Printed."), (0xB605, "Printed, with a warning (DICOM status 0xB605). Check the film.")],
)
def test_only_a_harmless_warning_goes_unsaid(status, outcome):
    with scripted_printer(status, status) as (laser, _):
        assert print_on(laser) == outcome


@pytest.mark.parametrize("can_be_asked", [True, False])
def test_a_printer_is_asked_not_to_crop_if_it_can_be(tmp_path, can_be_asked):
    laser, folder = hospital.peer("LASER"), tmp_path / "films"
    with hospital.printer(folder, laser, f"SupportsDecimateCrop = {can_be_asked}"):
        assert print_on(laser) == "Printed."
        with pytest.raises(RefusedError, match="refused the film size 14INX17IN"):
            print_on(laser, film_size="14INX17IN")
    (layout,) = folder.glob("SP_*.dcm")
    assert (b"DECIMATE" in layout.read_bytes()) == can_be_asked


def test_a_printer_prints_over_tls(tmp_path):
    (folder := tmp_path / "films").mkdir()
    laser, pair = hospital.peer("LASER"), make_certificate(folder, "laser")
    secured = [
        "UseTLS = true",
        "PeerAuthentication = IGNORE",
        "Certificate = laser.pem",
        "PrivateKey = laser.key",
    ]
    with hospital.printer(folder, laser, *secured):
        assert print_on(laser, tls={"certificate": pair.certificate}) == "Printed."
