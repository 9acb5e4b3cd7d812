"""A real hub, with a year of cases stored, under 200 spokes at modem speed.

Spokes join over one view's sending time, so that first looks and last layers are mixed as they are in service.
Once all are sending, a reader and an admin are timed.
"""

import asyncio
import contextlib
import gc
import itertools
import random
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import httpx
import numpy as np
import psutil
import sqlalchemy as sa
import typer

from benchmarks.fleet import Exam, Spoke
from hub.centre import Hub
from hub.tables import cases, events
from hub.workstation.sync.client import HubClient
from shared.cases.events import Message, Origin
from shared.files import describe, find_files, read_source
from shared.imaging import layering
from shared.runtime.cli import JsonOption, PixelSizeOption, print_json, print_table
from shared.wire.api import Action, Search
from shared.wire.trust import KnownHub, meet
from telemammo.link_emulator import MODEM
from telemammo.phantom import write_exam
from tests.support import history
from tests.support.servers import PASSWORD, free_port, serving_hub

TARGETS = {
    "spokes": 200,
    "message_p95_ms": 250,
    "worklist_p95_ms": 100,
    "dashboard_p95_ms": 1000,
    "memory_mb": 1000,
}
_MOST_SLOWDOWN = 0.10
_SEARCHES = (
    Search(),
    Search(closed=True),
    Search(text="haddad", closed=True),
    Search(text="nobody", closed=True),
)


def main(
    folder: Annotated[
        Path | None, typer.Argument(help="An exam's files.", show_default="the phantom")
    ] = None,
    pixel_size: PixelSizeOption = None,
    spokes: int = 200,
    stored: Annotated[int, typer.Option(help="Cases in the archive.")] = 100_000,
    seconds: Annotated[float, typer.Option(help="How long all the spokes send together.")] = 30,
    keep: Annotated[Path | None, typer.Option(help="Make the archive here, or use the one that is.")] = None,
    as_json: JsonOption = False,
) -> None:
    with tempfile.TemporaryDirectory() as scratch, Hub(keep or Path(scratch) / "hub") as hub:
        exam = _compress(find_files([folder]) if folder else write_exam(Path(scratch) / "exam"), pixel_size)
        if not hub.sites.all():
            history.fill(hub, spokes, stored)
        with _serving(hub) as (known, process):
            results = _measure(hub, known, process, exam, spokes, seconds)
    if as_json:
        print_json(results)
    else:
        print_table(
            ["Measure", "Result", "Target"], [[k, v, TARGETS.get(k, "")] for k, v in results.items()], ""
        )


def _compress(paths: list[Path], pixel_size: float | None) -> Exam:
    sources = (read_source(path, pixel_size) for path in paths)
    return [
        (image := describe.describe(each), layering.compress(each.mammogram.pixels, image))
        for each in sources
    ]


@contextlib.contextmanager
def _serving(hub: Hub) -> Iterator[tuple[KnownHub, psutil.Process]]:
    with serving_hub(hub.folder, port := free_port()) as server:
        yield meet(hub.workstation_code(f"127.0.0.1:{port}")), psutil.Process(server.pid)


def _measure(
    hub: Hub, known: KnownHub, process: psutil.Process, exam: Exam, count: int, seconds: float
) -> dict[str, float]:
    samples: dict[str, list[float]] = defaultdict(list)
    with hub.database.read() as connection:
        stored = connection.execute(sa.select(sa.func.count(cases.c.id))).scalar_one()
        latest = sa.select(events.c.id).order_by(events.c.seq.desc()).limit(1)
        fleet = [
            Spoke(
                history.credential_of(site.name),
                connection.execute(latest.filter_by(site_id=site.id)).scalar_one(),
                samples["down"],
            )
            for site in hub.sites.all()[:count]
        ]
    reader = HubClient(known)
    reader.sign_in("reader", PASSWORD)
    admin = httpx.Client(base_url=known.url, verify=known.context(), trust_env=False, timeout=60)
    admin.post("/dashboard/sign-in", data={"name": "admin", "password": PASSWORD})
    year = f"/dashboard/times?first={date.today() - timedelta(365)}"
    searches, seq = itertools.cycle(_SEARCHES), reader.worklist().seq
    ramp_s = sum(map(len, exam[0][1].layers)) * 8 / MODEM.up_bps
    all_in = time.monotonic() + ramp_s
    stop_at = all_in + seconds

    def listen() -> None:
        nonlocal seq
        update = reader.updates(seq, wait_s=1)
        seq = update.seq
        for event in update.events:
            if isinstance(event.fact, Message) and event.origin is Origin.CLINIC:
                samples["up"].append(time.monotonic() - float(event.fact.text))

    def chat() -> None:
        spoke = random.choice([spoke for spoke in fleet if spoke.has_case])
        spoke.has_message = True
        reader.act(spoke.case_id, Action(fact=Message(text=str(time.monotonic()))))

    def worklist() -> None:
        reader.worklist(next(searches))

    def weigh() -> None:
        samples["memory"].append(sum(each.memory_info().rss for each in (process, *process.children(True))))

    def repeat(name: str, action: Callable[[], object], pause_s: float, start: float, stop: float) -> None:
        time.sleep(max(0, start - time.monotonic()))
        while (began := time.monotonic()) < stop:
            action()
            samples[name].append(time.monotonic() - began)
            time.sleep(pause_s)

    async def send() -> None:
        tls = known.context()
        starts = np.linspace(all_in - ramp_s, all_in - 1, len(fleet))
        await asyncio.gather(
            *(each.run(known.url, tls, exam, at, stop_at) for each, at in zip(fleet, starts, strict=True))
        )

    # This process's own pauses would count against the hub.
    gc.freeze()
    sys.setswitchinterval(0.001)
    with ThreadPoolExecutor(5) as threads:
        probes = [
            threads.submit(repeat, "listening", listen, 0, 0, stop_at + 3),
            threads.submit(repeat, "weighing", weigh, 1, 0, stop_at),
            threads.submit(repeat, "chatting", chat, 0.25, all_in, stop_at),
            threads.submit(repeat, "busy worklist", worklist, 0.3, all_in, stop_at),
            threads.submit(
                repeat, "dashboard", lambda: admin.get(year).raise_for_status(), 1.5, all_in, stop_at
            ),
        ]
        asyncio.run(send())
        for probe in probes:
            probe.result()

    # The cases that were just sent are still waiting, so each list is full.
    repeat("worklist", worklist, 0, 0, time.monotonic() + 3)

    def p95_ms(name: str) -> int:
        return round(1000 * np.percentile(samples[name], 95))

    return {
        "spokes": sum(each.slowdown <= _MOST_SLOWDOWN and each.confirmed == each.offered for each in fleet),
        "message_p95_ms": max(p95_ms("up"), p95_ms("down")),
        "worklist_p95_ms": p95_ms("worklist"),
        "dashboard_p95_ms": p95_ms("dashboard"),
        "memory_mb": round(max(samples["memory"]) / 1e6),
        "worklist_under_load_p95_ms": p95_ms("busy worklist"),
        "worst_slowdown_percent": round(100 * max(each.slowdown for each in fleet), 1),
        "parts_lost": sum(len(each.offered.items() - each.confirmed.items()) for each in fleet),
        "cases_stored": stored,
    }
