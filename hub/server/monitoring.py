"""What load balancers and Prometheus ask. No answer says anything of a patient or names a case."""

import time
from collections.abc import Iterator
from functools import lru_cache

from fastapi import APIRouter, Depends, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hub.auth import TheHub, anyone, scraper
from hub.cases import event_log
from hub.cases.cycle_stats import Selection
from hub.cases.cycle_times import Milestone
from hub.centre import Hub

_PROBE_EVERY_S = 5

router = APIRouter(tags=["monitoring"])


@router.get("/health", dependencies=[Depends(anyone)])
async def health() -> str:
    """The process answers."""
    return "ok"


@router.get("/ready", dependencies=[Depends(anyone)], responses={503: {}})
def ready(hub: TheHub) -> str:
    """The database answers, and the archive takes a write."""
    with hub.database.read() as connection:
        event_log.head(connection)
    _probe(hub, time.monotonic() // _PROBE_EVERY_S)
    return "ok"


@router.get("/metrics", dependencies=[Depends(scraper)], response_class=Response)
def metrics(hub: TheHub) -> Response:
    registry = CollectorRegistry()
    registry.register(_HubCollector(hub))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@lru_cache(1)
def _probe(hub: Hub, _period: float) -> None:
    """Once a period, since anyone may ask."""
    hub.blobs.check()


class _HubCollector(Collector):
    """All is read from the database, so every hub on it gives the same figures."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[Metric]:
        hub, now = self._hub, time.time()
        sites = hub.sites.all()
        waits: dict[str, list[float]] = {site.name: [] for site in sites}
        for case in hub.cases.waiting():
            waits.setdefault(case.site, []).append(now - case.opened_at.timestamp())
        limit_s = hub.settings.overdue_minutes * 60
        for name, meaning, value in (
            ("site_online", "1 while the line is up", lambda site: site.online),
            ("site_last_contact_timestamp_seconds", "0 if never", lambda site: site.last_contact or 0),
            ("site_rate_bits_per_second", "As last measured", lambda site: site.status.rate_bps),
            ("site_queued_bytes", "Still to send, less originals", lambda site: site.status.queued_bytes),
            ("site_disk_free_bytes", "At the clinic", lambda site: site.status.disk_free_mb * 10**6),
            ("patients_waiting", "For an answer", lambda site: len(waits[site.name])),
            ("patients_overdue", "Over the limit", lambda site: sum(s > limit_s for s in waits[site.name])),
            ("longest_wait_seconds", "Of those waiting", lambda site: max(waits[site.name], default=0)),
        ):
            yield _gauge(name, meaning, ["site"], {(site.name,): value(site) for site in sites})

        names = {site.id: site.name for site in sites}
        times = {
            (names[site_id], milestone.removesuffix("_s"), quantile): seconds
            for site_id, sample in hub.cycle_stats.sample(Selection(now - 86_400, now)).by_site().items()
            for milestone, spread in sample.spreads(*Milestone).items()
            for quantile, seconds in (("0.5", spread.median), ("0.95", spread.p95))
            if seconds is not None
        }
        yield _gauge("cycle_seconds", "Over the last 24 hours", ["site", "milestone", "quantile"], times)
        yield _gauge("readers_present", "Radiologists", [], {(): len(hub.accounts.readers_present())})
        lanes = {(lane,): count for lane, count in hub.jobs.count_waiting().items()}
        yield _gauge("errands_waiting", "With a PACS, a printer or the webhook", ["lane"], lanes)
        if (free_bytes := hub.archive.free_bytes()) is not None:
            yield _gauge("disk_free_bytes", "At the hub", [], {(): free_bytes})
        with hub.database.read() as connection:
            logged = event_log.head(connection)
        yield CounterMetricFamily("telemammo_events", "In the log", logged)


def _gauge(name: str, meaning: str, labels: list[str], values: dict) -> Metric:
    family = GaugeMetricFamily(f"telemammo_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family
