"""Threads that cannot start."""

import threading
from unittest.mock import Mock

from shared.runtime.threads import StartWatch, started_pool
from tests.support.rig import wait_for


def test_a_started_pool_starts_no_thread(monkeypatch):
    with started_pool(3, "test") as pool:
        monkeypatch.setattr(threading.Thread, "start", Mock(side_effect=MemoryError))
        all_at_once = threading.Barrier(3)
        assert sorted(pool.map(all_at_once.wait, [60] * 3)) == [0, 1, 2]


def test_nobody_waits_for_good_for_a_thread_that_died_as_it_started(monkeypatch):
    monkeypatch.setattr(threading, "_limbo", {})  # or it would stay in the list of threads
    dying, watch = threading.Thread(daemon=True), StartWatch()
    dying._bootstrap = lambda: None
    (starter := threading.Thread(target=dying.start, daemon=True)).start()
    wait_for(lambda: dying in threading.enumerate())
    assert starter.is_alive()
    wait_for(lambda: watch.look() or not starter.is_alive())
