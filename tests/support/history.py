"""Generated cases, logged as a hub would have logged them. They have events and times, but no pixels."""

import math
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from hub import tables
from hub.cases import event_log
from hub.centre import OWNER, Hub
from shared.cases.events import (
    Accessed,
    Answer,
    Claimed,
    Closed,
    Connected,
    Decision,
    Details,
    Event,
    EventPayload,
    FidelityMeasured,
    Finished,
    ImageAdded,
    LayerStored,
    Opened,
    Origin,
    Receipt,
)
from shared.cases.patients import Patient
from shared.imaging import layering
from shared.imaging.geometry import Box, Orientation
from shared.imaging.greyscale import Greyscale, Window
from shared.imaging.pictures import Image, Received, Stage
from shared.imaging.views import STANDARD_VIEWS, ViewLabel
from shared.record import new_id
from shared.wire.api import EnrolmentRequest, Role
from shared.wire.protocol import sha256
from tests.support.servers import PASSWORD

READERS = ("Dr Okafor", "Dr Lindqvist", "Dr Amari")
_NAMES = ("Adler", "Baptiste", "Chen", "Diallo", "Eriksen", "Fuentes", "Gupta", "Haddad", "Ivanova", "Jones")


@dataclass(frozen=True)
class Source:
    """A site, and what makes it quick or slow."""

    id: str
    credential: str
    rate_bps: float
    outage_share: float


def credential_of(name: str) -> str:
    return sha256(name.encode())


def enrol(hub: Hub, name: str, rate_bps: float = 33_600, outage_share: float = 0.02) -> Source:
    code, credential = hub.invite_site(name, "https://hub.example.org:8443"), credential_of(name)
    assert code.secret is not None
    enrolled = hub.sites.enrol(
        EnrolmentRequest(secret=code.secret.hex(), credential_sha256=sha256(credential.encode()))
    )
    return Source(enrolled.site, credential, rate_bps, outage_share)


def fill(hub: Hub, site_count: int, case_count: int) -> None:
    """With a year's cases, and users named reader and admin."""
    for name, role in (("reader", Role.RADIOLOGIST), ("admin", Role.ADMIN)):
        hub.accounts.add(name=name, role=role, password=PASSWORD, actor=OWNER)
    log_year(hub, [enrol(hub, f"Site {number}") for number in range(site_count)], case_count)


def log_cases(hub: Hub, starts: list[tuple[Source, float]], until: float = math.inf, seed: int = 0) -> None:
    """A case from each site at each time, as far as it has got by `until`."""
    chance = random.Random(seed)
    events = [
        event for site, at in starts for event in _case(site, at, chance) if event.at.timestamp() <= until
    ]
    with hub.database.write() as connection:
        for event in sorted(events, key=lambda event: event.at):
            event_log.append(connection, event)


def log_year(hub: Hub, sites: list[Source], count: int, then: Callable[[], object] = lambda: None) -> None:
    """One day is logged, and its rows are copied to each later day: logging them all would take hours. For SQLite.

    `then` may add to the first day before it is copied.
    """
    first_day = (time.time() // 86_400 - 365) * 86_400
    with hub.database.read() as connection:
        before = event_log.head(connection)
    a_day = math.ceil(count / 365)
    log_cases(hub, [(sites[n % len(sites)], first_day + 3600 * (8 + 8 * n / a_day)) for n in range(a_day)])
    then()
    with hub.database.write() as connection:
        connection.exec_driver_sql("PRAGMA cache_size=-1000000")
        last, days = (
            event_log.head(connection),
            [datetime.fromtimestamp(first_day + 86_400 * n, UTC) for n in range(365)],
        )
        for table in (
            tables.cases,
            tables.case_records,
            tables.cycles,
            tables.calls,
            tables.results,
            tables.follow_ups,
            tables.events,
        ):
            newest = connection.scalar(sa.select(sa.func.max(sa.column("rowid"))).select_from(table))
            rows = (before + 1 if table is tables.events else 1, newest or 0)
            for day in range(1, 365):
                dates = [f"{days[n]:%Y-%m-%d}" for n in (0, day)]
                columns = [_moved(column, day, last - before, dates) for column in table.c]
                copy = sa.select(*columns).where(sa.column("rowid").between(*rows))
                connection.execute(table.insert().from_select(table.c.keys(), copy))


def _moved(column: sa.Column, day: int, events_a_day: int, dates: list[str]) -> sa.ColumnElement:
    """A column's value in the copy for that day."""
    if column.name in ("id", "case_id"):
        return sa.literal(f"{day:03x}") + sa.func.substr(column, 1, 13, type_=sa.Text)
    if column.name in ("record", "summary"):
        text = sa.func.replace(column, *dates)
        for old in (column.table.c[name] for name in ("id", "case_id") if name in column.table.c):
            text = sa.func.coalesce(sa.func.replace(text, old, _moved(old, day, 0, dates)), text)
        if "seq" in column.table.c:
            old, new = (sa.cast(column.table.c.seq + days * events_a_day, sa.Text) for days in (0, day))
            text = sa.func.replace(text, '"seq":' + old + ",", '"seq":' + new + ",")
        return text
    if column.name in ("exam_date", "due", "done_on"):
        return sa.func.date(column, f"+{day} days")
    steps = dict.fromkeys(("at", "opened_at", "asked_at", "ended_at"), 86_400)
    steps |= {"seq": events_a_day, "number": events_a_day}
    return column + day * steps[column.name] if column.name in steps else column


def _case(site: Source, queued_at: float, chance: random.Random) -> Iterator[Event]:
    case_id, reader, clock = new_id(), chance.choice(READERS), queued_at

    def after(seconds: float, fact: EventPayload, origin: Origin = Origin.CLINIC, **fields: object) -> Event:
        nonlocal clock
        clock += seconds
        actor = reader if origin is Origin.READER else ""
        at = datetime.fromtimestamp(clock, UTC)
        return event_log.new_event(fact, origin, at=at, site=site.id, case=case_id, actor=actor, **fields)

    offline_s = chance.expovariate(1 / 420) if chance.random() < site.outage_share else chance.uniform(1, 3)
    patient = Patient(id=f"P-{chance.randrange(10**6):06}", name=f"{chance.choice(_NAMES)}^Phantom")
    details = Details(patient=patient, exam_date=datetime.fromtimestamp(queued_at).date())
    opened = Opened(details=details, entry_s=chance.lognormvariate(4, 0.35))
    yield after(offline_s, opened, delay_s=offline_s)
    images = [blank_image(label, chance) for label in STANDARD_VIEWS]
    for fact in (*(ImageAdded(image=image) for image in images), Finished()):
        yield after(0, fact, delay_s=offline_s)
    sent = 0.0
    for number, (share, stage) in enumerate(
        (*layering.EARLY_LAYERS, (0.55, Stage.READABLE), (1, Stage.COMPLETE)), 1
    ):
        if chance.random() < site.outage_share / 4:
            clock += chance.expovariate(1 / 60)
            yield event_log.new_event(Connected(), at=datetime.fromtimestamp(clock, UTC), site=site.id)
        for image in images:
            held = Received(layers=number, size_bytes=int(share * image.budget_bytes), stage=stage)
            seconds = 0.1 + (share - sent) * image.budget_bytes * 8.3 / site.rate_bps
            yield after(seconds, LayerStored(picture=image.id, received=held), Origin.HUB)
        sent = share
    for image in images:
        yield after(0, FidelityMeasured(image=image.id, tissue_psnr_db=round(chance.gauss(48, 1.5), 2)))
    yield after(chance.lognormvariate(4.3, 0.8), Claimed(), Origin.READER)
    yield after(0, Accessed(), Origin.READER)
    basis = dict.fromkeys((image.id for image in images), Stage.COMPLETE)
    decision = Decision(answer=Answer.NO_FURTHER, basis=basis, revision=len(images))
    yield (decided := after(chance.lognormvariate(4.2, 0.4), decision, Origin.READER))
    yield after(chance.lognormvariate(2.8, 0.8), Receipt(events=(decided.id,), seen=True))
    yield after(5, Closed(), Origin.READER)


def blank_image(label: ViewLabel, chance: random.Random = random.Random(0)) -> Image:  # noqa: B008
    rows, columns = 4600, chance.randrange(2200, 2700)
    return Image(
        id=new_id(),
        rows=rows,
        columns=columns,
        label=label,
        greyscale=Greyscale(bits_stored=12),
        hanging=Orientation(),
        breast=Box(x=0, y=0, width=columns, height=rows),
        auto_window=Window(center=2048, width=4096),
        budget_bytes=rows * columns // 50,
        pixels_sha256=sha256(chance.randbytes(8)),
    )
