"""Wrong copies that other systems hold, sends that are held, and the sites' id prefixes."""

from typing import Annotated

from fastapi import Form, Response

from hub.cases.copies import Medium, Place
from hub.dashboard.dependencies import TheCopies, TheListing, TheSettings, TheSites
from hub.dashboard.forms import Field, TheForm
from hub.dashboard.pages import TheView, section
from shared.errors import NotFoundError
from shared.record import Id

_SHOWN = 100

router = section("Copies", "copies")


@router.get("")
def overview(
    view: TheView, copies: TheCopies, listing: TheListing, sites: TheSites, settings: TheSettings
) -> Response:
    outdated, held = copies.outdated(), copies.held()
    shown = {each.case_id for each in outdated[:_SHOWN]} | {each.case_id for each in held[:_SHOWN]}
    return view.render(
        "copies",
        outdated=outdated,
        held=held,
        most=_SHOWN,
        cases={summary.id: summary for summary, _ in listing.by_ids(shown)},
        prefixes=copies.prefixes(),
        pacs_names=list(settings.dicom.pacs),
        sites=sites.all(),
    )


@router.post("/{case_id}/gone")
def confirm_gone(
    case_id: Id,
    form: TheForm,
    copies: TheCopies,
    medium: Annotated[Medium, Form()],
    count: Annotated[int, Form()],
    name: Field = "",
) -> Response:
    def act() -> str:
        copies.confirm_gone(case_id, form.actor, place := Place(medium, name), count)
        return f"Confirmed gone: the wrong copies of case #{case_id[:8]}, {place}."

    return form.act(router.prefix, act)


@router.post("/{case_id}/send")
def send_anyway(case_id: Id, form: TheForm, copies: TheCopies, pacs: Field = "") -> Response:
    def act() -> str:
        copies.send_anyway(case_id, pacs, form.actor)
        return "The hold is lifted. The Jobs page shows how the send goes."

    return form.act(router.prefix, act)


@router.post("/prefix")
def set_prefix(
    form: TheForm,
    copies: TheCopies,
    sites: TheSites,
    settings: TheSettings,
    site: Annotated[Id, Form()],
    pacs: Field = "",
    prefix: Field = "",
) -> Response:
    def act() -> str:
        if pacs not in settings.dicom.pacs:
            raise NotFoundError(f"The hub's settings have no PACS {pacs!r}.")
        name, text = sites.by_id(site).name, prefix.strip()
        copies.set_prefix(pacs, site, text, form.actor)
        return (
            f"In {pacs}, the ids of {name} now start with {text}"
            if text
            else f"{name} has no prefix in {pacs}."
        )

    return form.act(router.prefix, act)
