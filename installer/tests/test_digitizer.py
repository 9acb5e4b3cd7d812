"""TWAIN, against a scripted driver."""

import json

NO_FILES, NO_TIFF = [["ICAP_XFERMECH", "TWSX_FILE"]], [["ICAP_IMAGEFILEFORMAT", "TWFF_TIFF"]]
# How the driver departs from a full one, the resolution of each sheet that comes, and the advice.
ATTEMPTS = [
    ({}, [508, 508], ""),
    ({"limit": 1}, [508], ""),
    ({"refuses": NO_FILES}, [508, 508], ""),
    ({"refuses": NO_TIFF, "vanilla": True}, [508, 508], ""),
    ({"sheets": 0}, [], ""),  # the digitizer then says that the feeder is empty
    ({"loaded": False}, [], ""),
    ({"fails": 29}, [508], ""),
    ({"fails": 20}, [508], "Clear the feeder"),
    ({"fails": 24}, [508], "cover is open"),
    ({"fails": 10, "refuses": NO_FILES}, [508], "The scanner failed"),
    ({"dpi": 600, "rounds": True}, [600, 600], ""),
    ({"dpi": 300, "rounds": True, "limit": 0}, [], "does not take 508 dpi"),
    ({"dpi": 600, "limit": 0}, [], "It offers 600 dpi"),
]


def test_each_driver_gives_its_sheets_whole_or_says_what_to_do(wine, tmp_path):
    (script := tmp_path / "attempts.json").write_text(json.dumps([driver for driver, _, _ in ATTEMPTS]))
    outcomes = json.loads(wine.script("scripted_twain.py", script))
    for (driver, sheets, advice), outcome in zip(ATTEMPTS, outcomes, strict=True):
        assert outcome["dpi"] == sheets, driver
        assert advice in outcome["error"] and bool(advice) == bool(outcome["error"]), driver
