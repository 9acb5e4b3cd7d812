"""A worker process outlives whatever its jobs do."""

import os
import threading
import time
from contextlib import closing
from unittest.mock import Mock

import pytest

from shared.runtime.workers import Worker, WorkerDiedError


@pytest.fixture
def worker():
    with closing(Worker()) as worker:
        yield worker


def test_a_jobs_error_is_raised_and_its_process_kept(worker):
    process = worker.run(60, os.getpid)
    with pytest.raises(ValueError, match="invalid literal"):
        worker.run(60, int, "x")
    assert worker.run(60, os.getpid) == process != os.getpid()


@pytest.mark.parametrize("job", [(60, os._exit, 1), (0.01, time.sleep, 60)], ids=["crash", "hang"])
def test_a_process_that_crashes_or_hangs_is_replaced(worker, job):
    with pytest.raises(WorkerDiedError):
        worker.run(*job)
    assert worker.run(60, int, "7") == 7


def test_it_works_when_memory_is_too_short_for_a_thread(worker, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", Mock(side_effect=RuntimeError("can't start new thread")))
    assert worker.run(60, int, "7") == 7


def test_a_closed_worker_starts_nothing(worker):
    worker.close()
    with pytest.raises(WorkerDiedError):
        worker.run(60, os.getpid)
