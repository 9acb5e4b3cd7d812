"""SANE's `test` device, and no other."""

import importlib.util

import pytest

GRID = {"test-picture": "Grid", "br-x": 60, "br-y": 80}


def only_the_test_device(folder, monkeypatch):
    if not importlib.util.find_spec("sane"):
        pytest.skip("python-sane is not installed")
    (folder / "sane.d").mkdir()
    (folder / "sane.d" / "dll.conf").write_text("test\n")
    # A process from the fork server would not get the variable.
    monkeypatch.setattr("shared.runtime.workers.START_METHOD", "spawn")
    monkeypatch.setenv("SANE_CONFIG_DIR", str(folder / "sane.d"))


def scanner(**options):
    return {"driver": "sane", "device": "test:0", "pixel_size_mm": 0.2, "options": GRID | options}
