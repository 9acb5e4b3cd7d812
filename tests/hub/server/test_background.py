"""The hub's chores."""

from unittest.mock import Mock

from hub.archive import mending
from hub.centre import Hub
from hub.server import background
from tests.support.rig import wait_for


def test_a_chore_that_meets_an_unforeseen_error_says_where_and_lives(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(mending, "encode_from_originals", chore := Mock(side_effect=KeyError("Adler")))
    monkeypatch.setattr(background, "_MEND_EVERY_S", 0.1)
    with Hub(tmp_path) as hub, background.running(hub):
        wait_for(lambda: chore.call_count > 1)
    assert "mending: KeyError at" in caplog.text and "Adler" not in caplog.text
