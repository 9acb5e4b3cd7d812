"""Who saw, exported or changed what."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import Depends, Query, Response

from hub.admin.audit import NEWEST, AuditEntry, AuditFilter
from hub.dashboard import narration, spreadsheet
from hub.dashboard.dependencies import TheAccounts, TheListing, TheSettings, TheSites, TheTrail
from hub.dashboard.forms import KEY, Field, FormOutcome, TheForm
from hub.dashboard.pages import PageView, TheView, section
from hub.dashboard.period import MaybeDate, MaybeId, clamped, start_of
from shared.errors import InputError
from shared.record import one_line

_SHOWN = 100
_KINDS = {"": "Everything", "accessed": "Opened, fetched or copied", "administered": "Sign-ins and admin"}

router = section("Audit", "audit")


@dataclass(frozen=True)
class AuditChoice:
    """What the page's address asks for. A patient is never in it: the form's outcome lists the cases."""

    who: Annotated[str, one_line(64), Query()] = ""
    what: Literal["", "accessed", "administered"] = ""
    site: MaybeId = None
    case: MaybeId = None
    first: MaybeDate = None
    last: MaybeDate = None
    after: Annotated[str, one_line(16), Query(alias=KEY)] = ""

    def query(self) -> str:
        return urlencode({name: value for name, value in vars(self).items() if value})


TheChoice = Annotated[AuditChoice, Depends()]


def _filter(view: TheView, chosen: TheChoice, settings: TheSettings) -> AuditFilter:
    case_ids = view.outcome.shown
    if chosen.case:
        case_ids = [chosen.case] if case_ids is None or chosen.case in case_ids else []
    days = [day and clamped(day) for day in (chosen.first, chosen.last)]
    first, last = sorted(filter(None, days)) if all(days) else days
    return AuditFilter(
        chosen.who,
        chosen.what,
        chosen.site,
        case_ids,
        since=start_of(first, settings.time_zone) if first else None,
        until=start_of(last + timedelta(1), settings.time_zone) if last else None,
    )


TheFilter = Annotated[AuditFilter, Depends(_filter)]


@router.get("")
def entries(
    view: TheView,
    trail: TheTrail,
    accounts: TheAccounts,
    sites: TheSites,
    chosen: TheChoice,
    wanted: TheFilter,
    before: Annotated[int, Query(ge=0, le=NEWEST)] = NEWEST,
) -> Response:
    accounts.refusals.flush()
    found = [] if view.outcome.problem else trail.find(wanted, before, _SHOWN + 1)
    return view.render(
        "audit",
        lines=[(entry, narration.format_event(entry.event, entry.before)) for entry in found[:_SHOWN]],
        older=found[_SHOWN - 1].event.seq if len(found) > _SHOWN else None,
        chosen=chosen,
        kinds=_KINDS,
        sites={site.id: site.name for site in sites.all()},
        users=accounts.all(),
    )


@router.post("")
def choose(
    form: TheForm,
    trail: TheTrail,
    listing: TheListing,
    patient: Field = "",
    case: Field = "",
    who: Field = "",
    what: Field = "",
    site: Field = "",
    first: Field = "",
    last: Field = "",
) -> Response:
    def act() -> FormOutcome:
        case_ids = listing.ids_like(case, 2)
        if case.strip() and len(case_ids) != 1:
            raise InputError("No one case has that id. Give at least its first eight characters.")
        chosen = {
            "who": who,
            "what": what,
            "site": site,
            "case": "".join(case_ids),
            "first": first,
            "last": last,
        }
        return FormOutcome(
            shown=sorted(trail.cases_of(patient)) if patient.strip() else None,
            page=f"{router.prefix}?{urlencode({name: value for name, value in chosen.items() if value})}".rstrip(
                "?"
            ),
        )

    return form.act(router.prefix, act, keep_typed=True)


@router.get("/csv")
def export(
    view: TheView,
    trail: TheTrail,
    accounts: TheAccounts,
    sites: TheSites,
    chosen: TheChoice,
    wanted: TheFilter,
    form: spreadsheet.Format = "csv",
) -> Response:
    if chosen.after and not view.outcome.action:
        raise InputError("That choice was made in another session. Make it again on the Audit page.")
    accounts.refusals.flush()
    names = {site.id: site.name for site in sites.all()}
    view.log_export("the audit trail", _describe(chosen, wanted, names))
    headings = ["at", "who", "what", "site", "case", "patient_id"]
    return spreadsheet.download("audit", headings, _rows(view, trail.every(wanted), names), form)


def _describe(chosen: AuditChoice, wanted: AuditFilter, site_names: dict[str, str]) -> str:
    parts = [
        f"{chosen.first or 'the start'} to {chosen.last or 'today'}",
        site_names.get(chosen.site or "", "all sites"),
        _KINDS[chosen.what].lower(),
        chosen.who and f"by {chosen.who}",
        *(f"case #{case_id}" for case_id in wanted.case_ids or ()),
    ]
    return ", ".join(filter(None, parts))


def _rows(view: PageView, found: Iterator[AuditEntry], site_names: dict[str, str]) -> Iterator[list[object]]:
    for entry in found:
        event = entry.event
        yield [
            view.local(event.at.timestamp()).isoformat(" ", "seconds"),
            event.actor,
            narration.format_event(event, entry.before),
            site_names.get(event.site or ""),
            spreadsheet.case_cell(entry.case_id),
            entry.patient_id,
        ]
