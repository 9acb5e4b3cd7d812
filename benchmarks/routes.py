"""Every page of the dashboard and every reading route, on a small archive and on 100,000 cases, in milliseconds."""

import subprocess
import tempfile
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

import httpx
import typer

from benchmarks.timing import median_ms, print_side_by_side
from hub.centre import Hub
from hub.workstation.sync.client import HubClient
from shared.cases import events
from shared.wire.api import Action, Search
from shared.wire.trust import meet
from tests.support import history
from tests.support.servers import PASSWORD, TELEMAMMO, free_port, serving_hub

SIZES = {"365 cases": (3, 365), "100,000 cases": (200, 100_000)}
"""Sites, and cases over a year."""
_YEAR = f"first={date.today() - timedelta(365)}"
_PLAIN_PAGES = (
    "live",
    "sites",
    "users",
    "jobs",
    "copies",
    "follow-up",
    "studies",
    "audit",
    "audit?what=administered",
    "audit/csv",
)
_PAGES_OF_A_PERIOD = (
    "times",
    "times/csv",
    "cases",
    "cases?order=slowest",
    "recalls",
    "recalls/csv",
    "studies/new",
)


def _actions(hub: Hub, reader: HubClient, admin: httpx.Client) -> dict[str, Callable[[], object]]:
    def get(path: str) -> None:
        admin.get(path).raise_for_status()

    def command(*arguments: str) -> None:
        subprocess.run(
            [*TELEMAMMO, "hub", *arguments, f"--data={hub.folder}"], check=True, capture_output=True
        )

    case_id, site = reader.worklist(Search(closed=True)).cases[0].id, hub.sites.all()[0]
    pages = {page: page for page in (*_PLAIN_PAGES, *_PAGES_OF_A_PERIOD)}
    pages |= {f"{page}, a year": f"{page}{'&' if '?' in page else '?'}{_YEAR}" for page in _PAGES_OF_A_PERIOD}
    pages |= {
        "a case": f"cases/{case_id}",
        "a site": f"sites/{site.id}",
        "a site's audit": f"audit?site={site.id}",
    }
    return {f"dashboard: {name}": partial(get, f"/dashboard/{path}") for name, path in pages.items()} | {
        "ready": partial(get, "/ready"),
        "metrics": partial(get, "/metrics"),
        "worklist": reader.worklist,
        "search": partial(reader.worklist, Search(text="nobody", closed=True)),
        "updates": partial(reader.updates, 0, 0),
        "a case": partial(reader.case, case_id),
        "its events": partial(reader.events, case_id),
        "her earlier cases": partial(reader.earlier, case_id),
        "its jobs": partial(reader.jobs, case_id),
        "studies": reader.studies,
        "a message": lambda: reader.act(case_id, Action(fact=events.Message(text="Thank you."))),
        "hub set-site": partial(command, "set-site", site.name, "--ratio=75"),
        "hub cases": partial(command, "cases"),
        "hub verify": partial(command, "verify"),
    }


def _measure(folder: Path, sites: int, cases: int) -> dict[str, float]:
    with Hub(folder) as hub:
        if not hub.sites.all():
            history.fill(hub, sites, cases)
        (folder / "settings.toml").write_text(f'metrics_token = "{PASSWORD * 2}"')
        with serving_hub(folder, port := free_port()):
            reader = HubClient(known := meet(hub.workstation_code(f"127.0.0.1:{port}")))
            reader.sign_in("reader", PASSWORD)
            admin = httpx.Client(base_url=known.url, verify=known.context(), trust_env=False, timeout=600)
            admin.headers["Authorization"] = f"Bearer {PASSWORD * 2}"
            admin.post("/dashboard/sign-in", data={"name": "admin", "password": PASSWORD})
            return {name: median_ms(action, 3) for name, action in _actions(hub, reader, admin).items()}


def main(
    keep: Annotated[Path | None, typer.Option(help="Make the archives here, or use those that are.")] = None,
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        print_side_by_side({name: _measure(folder / str(size[1]), *size) for name, size in SIZES.items()})


if __name__ == "__main__":
    typer.run(main)
