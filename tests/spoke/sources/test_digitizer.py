import sys
import threading

import numpy as np
import pytest
import tifffile

from shared.files import read_source
from spoke.settings import Scanner
from spoke.sources.digitizer import Digitizer, ScannerError
from tests.support.rig import wait_for
from tests.support.scanners import only_the_test_device, scanner


@pytest.fixture
def scan(tmp_path, monkeypatch):
    only_the_test_device(tmp_path, monkeypatch)

    def scan(settings, limit=40, read=lambda arrival: tifffile.imread(arrival.path)):
        sheets = []
        Digitizer(Scanner(**settings), tmp_path, limit).run(
            lambda each: sheets.append(read(each)), threading.Event()
        )
        return sheets

    return scan


def test_the_feeder_is_emptied_at_full_depth(scan):
    sheets = scan(scanner(**{"test-picture": "Color pattern"}))
    assert len(sheets) == 10
    assert sheets[0].dtype == "uint16" and (sheets[0] & 0xFF != sheets[0] >> 8).any()


def test_a_flatbed_gives_one_film_with_the_pixel_size_really_used(scan):
    settings = scanner(source="Flatbed") | {"pixel_size_mm": 0.21}
    (source,) = scan(settings, read=lambda arrival: read_source(arrival.path, profile=arrival.profile))
    assert source.mammogram.spacing.row_mm == pytest.approx(25.4 / 121)


@pytest.mark.parametrize("options", [{}, {"depth": 8}, {"mode": "Color"}])
def test_padding_at_the_end_of_each_line_does_not_shear_the_film(scan, options):
    (whole,), (padded,) = (scan(scanner(**options | {"ppl-loss": loss}), limit=1) for loss in (0, 7))
    assert len(whole) - len(padded) <= 1
    assert np.array_equal(padded, whole[: len(padded), :-7])


def test_a_rescan_takes_one_sheet(scan):
    assert len(scan(scanner(), limit=1)) == 1


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (scanner(**{"read-return-value": "SANE_STATUS_JAMMED"}), "Clear the feeder"),
        (scanner(**{"read-return-value": "SANE_STATUS_NO_DOCS"}), "The feeder is empty"),
        (scanner(**{"read-return-value": "SANE_STATUS_COVER_OPEN"}), "cover is open"),
        (scanner(**{"read-return-value": "SANE_STATUS_EOF"}), "stopped part way"),
        (scanner(mode="Color", **{"three-pass": True, "ppl-loss": 7}), "Set it to grey"),
        (scanner() | {"pixel_size_mm": 0.015}, "does not take 1693 dpi.*offers 1200 dpi"),
        (scanner(lamp="on"), "does not take lamp"),
        (scanner() | {"device": "test:9"}, "test:9 cannot be opened.*Found: test:0"),
    ],
)
def test_each_fault_says_what_to_do(scan, settings, advice):
    with pytest.raises(ScannerError, match=advice):
        scan(settings)


def test_cancelling_keeps_no_part_of_a_film(scan, tmp_path):
    slow = scanner(**{"read-delay": True, "read-delay-duration": 200_000, "br-x": 200, "br-y": 200})
    digitizer, stop, sheets = Digitizer(Scanner(**slow), tmp_path, 4), threading.Event(), []
    scanning = threading.Thread(target=digitizer.run, args=(sheets.append, stop))
    scanning.start()
    wait_for(lambda: digitizer.progress > 0)
    stop.set()
    scanning.join()
    assert (sheets, list((tmp_path / "incoming").iterdir())) == ([], [])


@pytest.mark.skipif(sys.platform == "win32", reason="it is about a system without TWAIN")
def test_twain_elsewhere_says_what_it_needs(tmp_path):
    with pytest.raises(ScannerError, match="It needs Windows"):
        Digitizer(Scanner(driver="twain", device="VIDAR"), tmp_path, 1).run(print, threading.Event())
