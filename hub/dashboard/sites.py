"""Enrolling and revoking sites, and setting their policies."""

from typing import Any

from fastapi import Request, Response

from hub.access.accounts import User
from hub.access.sites import CODE_DAYS, Site
from hub.auth import ActingAdmin, Admin, TheHub
from hub.centre import Hub
from hub.dashboard.pages import Field, done, problem_with, render, section
from shared.errors import RefusedError
from shared.record import Id
from shared.wire.protocol import OriginalsPolicy

ORIGINALS = {
    OriginalsPolicy.AUTOMATIC: "When idle on lines over 1 Mbit/s, else on request",
    OriginalsPolicy.IDLE: "Whenever the line is idle",
    OriginalsPolicy.HOURS: "In set hours",
    OriginalsPolicy.REQUEST: "Only on request",
}

router = section("Sites", "sites")


@router.get("")
def listing(request: Request, hub: TheHub, user: Admin) -> Response:
    return _listing(request, hub, user, name="", url=hub.workstation_code().url)


@router.post("")
def add(request: Request, hub: TheHub, user: ActingAdmin, name: Field = "", url: Field = "") -> Response:
    codes = []

    def invite() -> None:
        if any(site.name.casefold() == name.strip().casefold() for site in hub.sites.all()):
            raise RefusedError(f"There is a site named {name.strip()!r} already. Open it to make a new code.")
        codes.append(hub.invite_site(name, url, user.name))

    if problem := problem_with(invite):
        return _listing(request, hub, user, name=name, url=url, problem=problem)
    return _page(request, user, hub.sites.named(name), code=codes[0])


@router.get("/{site_id}")
def one(site_id: Id, request: Request, hub: TheHub, user: Admin) -> Response:
    return _page(request, user, hub.sites.by_id(site_id))


@router.post("/{site_id}/policy")
def set_policy(
    site_id: Id,
    request: Request,
    hub: TheHub,
    user: ActingAdmin,
    ratio: Field = "",
    originals: Field = "",
    start: Field = "",
    stop: Field = "",
) -> Response:
    site = hub.sites.by_id(site_id)
    policy = {"ratio": ratio, "originals": originals, "originals_hours": (start, stop)}
    if problem := problem_with(lambda: hub.sites.set_policy(site.name, user.name, **policy)):
        return _page(request, user, site, problem=problem)
    return done(f"{router.prefix}/{site_id}")


@router.post("/{site_id}/code")
def new_code(site_id: Id, request: Request, hub: TheHub, user: ActingAdmin) -> Response:
    site = hub.sites.by_id(site_id)
    return _page(
        request, user, site, code=hub.invite_site(site.name, hub.settings.url or site.url, user.name)
    )


@router.post("/{site_id}/revoke")
def revoke(site_id: Id, hub: TheHub, user: ActingAdmin) -> Response:
    hub.sites.revoke(hub.sites.by_id(site_id).name, user.name)
    return done(f"{router.prefix}/{site_id}")


def _listing(request: Request, hub: Hub, user: User, **values: Any) -> Response:
    return render(request, user, "sites", sites=hub.sites.all(), originals=ORIGINALS, **values)


def _page(request: Request, user: User, site: Site, code: object = None, **values: Any) -> Response:
    return render(
        request, user, "site", site=site, originals=ORIGINALS, code=code, code_days=CODE_DAYS, **values
    )
