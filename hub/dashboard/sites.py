"""Enrolling, editing and revoking sites, and setting their policies."""

from fastapi import Request, Response

from hub.access.sites import CODE_DAYS
from hub.admin.hold_ups import line_state
from hub.auth import TheHub
from hub.dashboard.dependencies import TheSites
from hub.dashboard.forms import Field, FormOutcome, TheForm
from hub.dashboard.pages import TheView, section
from shared.imaging.pictures import Stage
from shared.record import Id
from shared.wire.hub_code import HubCode
from shared.wire.protocol import OriginalsPolicy

_WORDS = {
    "originals": {
        OriginalsPolicy.AUTOMATIC: "When idle on lines over 1 Mbit/s, else on request",
        OriginalsPolicy.IDLE: "Whenever the line is idle",
        OriginalsPolicy.HOURS: "In set hours",
        OriginalsPolicy.REQUEST: "Only on request",
    },
    "release_stages": {
        Stage.READABLE: "Readable: measured to keep fine detail",
        Stage.COMPLETE: "Complete: at the full ratio, which takes longer",
    },
}

router = section("Sites", "sites")


@router.get("")
def listing(view: TheView, request: Request, hub: TheHub) -> Response:
    sites = [(site, line_state(site, hub.archive)) for site in hub.sites.all()]
    return view.render(
        "sites", sites=sites, url=hub.address_in_use(f"https://{request.url.netloc}"), **_WORDS
    )


@router.post("")
def add(form: TheForm, hub: TheHub, name: Field = "", url: Field = "") -> Response:
    def act() -> FormOutcome:
        hub.sites.require_free(name)
        code = hub.invite_site(name, url, form.actor)
        return FormOutcome(shown=str(code), page=_page(hub.sites.named(name).id))

    return form.act(router.prefix, act)


@router.get("/{site_id}")
def one(site_id: Id, view: TheView, hub: TheHub) -> Response:
    site = hub.sites.by_id(site_id)
    code = HubCode.parse(view.outcome.shown) if view.outcome.shown else None
    return view.render(
        "site",
        site=site,
        line=line_state(site, hub.archive),
        code=code,
        code_works=bool(code and code.secret and site.accepts(code.secret)),
        code_days=CODE_DAYS,
        hub_url=hub.settings.url,
        **_WORDS,
    )


@router.post("/{site_id}")
def edit(site_id: Id, form: TheForm, hub: TheHub, name: Field = "", url: Field = "") -> Response:
    def act() -> str:
        before = hub.sites.by_id(site_id)
        hub.edit_site(before, name, url, form.actor)
        if hub.sites.by_id(site_id).url == before.url:
            return "Saved."
        return "Saved. A computer or a code that has the old address keeps it: make a new code."

    return form.act(_page(site_id), act)


@router.post("/{site_id}/policy")
def set_policy(
    site_id: Id,
    form: TheForm,
    sites: TheSites,
    ratio: Field = "",
    originals: Field = "",
    start: Field = "",
    stop: Field = "",
    release_at: Field = "",
) -> Response:
    def act() -> str:
        policy = {"ratio": ratio, "originals": originals, "originals_hours": (start, stop)}
        sites.set_policy(sites.by_id(site_id).name, form.actor, release_at=release_at, **policy)
        return "The policy is saved at the hub."

    return form.act(_page(site_id), act)


@router.post("/{site_id}/code")
def new_code(site_id: Id, form: TheForm, hub: TheHub) -> Response:
    def act() -> FormOutcome:
        site = hub.sites.by_id(site_id)
        return FormOutcome(shown=str(hub.invite_site(site.name, site.url, form.actor)))

    return form.act(_page(site_id), act)


@router.post("/{site_id}/revoke")
def revoke(site_id: Id, form: TheForm, sites: TheSites) -> Response:
    def act() -> str:
        sites.revoke(name := sites.by_id(site_id).name, form.actor)
        return f"{name} can no longer connect."

    return form.act(_page(site_id), act)


def _page(site_id: str) -> str:
    return f"{router.prefix}/{site_id}"
