"""The commands that list and correct a clinic's cases, for a clinic with no window."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shared.errors import InputError, NotFoundError
from shared.runtime.cli import DataOption, JsonOption, print_json, print_table
from spoke.cli.options import CaseArgument, ConfirmPatientOption, open_clinic

if TYPE_CHECKING:
    from shared.cases.case import Case
    from shared.imaging.pictures import Image
    from shared.imaging.views import ViewLabel
    from spoke.clinic import Clinic

app = typer.Typer()

_VIEW_HELP = "Like LCC or 'LCC spot'. Of two images of one view, LCC#2 is the later."


@app.command()
def cases(
    context: typer.Context,
    limit: Annotated[int, typer.Option(min=1, help="How many of the latest cases to list.")] = 200,
    as_json: JsonOption = False,
    data: DataOption = None,
) -> None:
    """List the latest cases, newest first."""
    found = open_clinic(context, data).latest_cases(limit)
    if as_json:
        print_json([_as_json(case) for case in found])
        return
    rows = []
    for case in found:
        start = [case.id, case.details.exam_date]
        views = ", ".join(_names(case))
        state = f"{case.state}" + ("" if case.finished or case.state.is_over else ", not finished")
        rows.append([*start, case.details.patient, views, state])
        rows += [
            [*start, each, "", "no exam: the films were another patient's"] for each in case.former_patients
        ]
    print_table(["Case", "Date", "Patient", "Views", "State"], rows, "No case yet.")


@app.command()
def correct(
    context: typer.Context,
    case_id: CaseArgument,
    patient_id: Annotated[str | None, typer.Option(metavar="ID")] = None,
    patient_name: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    birth_date: Annotated[str | None, typer.Option(metavar="D", help="Such as 1962-03-24.")] = None,
    accession: Annotated[str | None, typer.Option(metavar="NUMBER")] = None,
    same_patient: Annotated[
        bool,
        typer.Option("--same-patient", help="The id was mistyped. Without this, a new id is another woman."),
    ] = False,
    confirm_patient: ConfirmPatientOption = False,
    data: DataOption = None,
) -> None:
    """Mend a typo, or give the films to another woman. Then nothing of the first stays, and the decision is void."""
    from shared.cases.corrections import format_change
    from shared.cases.events import Details
    from shared.cases.patients import Patient, parse_past_date, tidy
    from spoke.cli.doubts import advised, confirmed

    if (patient_id, patient_name, birth_date, accession) == (None,) * 4:
        raise InputError("Say what to correct: --patient-id, --patient-name, --birth-date or --accession.")
    clinic, case = _open_case(context, data, case_id)
    before = case.details
    typed: dict[str, object] = {
        name: tidy(value) for name, value in (("id", patient_id), ("name", patient_name)) if value is not None
    }
    if birth_date is not None:
        typed["birth_date"] = parse_past_date(birth_date, "birth date") if birth_date else None
    is_same = same_patient or patient_id is None or before.patient.has_id(tidy(patient_id))
    changes: dict[str, object] = {
        "patient": Patient.model_validate((dict(before.patient) if is_same else {}) | typed)
    }
    if accession is not None:
        changes["accession"] = tidy(accession)
    details = Details.model_validate(dict(before) | changes)
    with advised():
        after = clinic.exams.correct(
            case.id, details, same_patient=is_same, confirmed=confirmed(confirm_patient)
        )
    typer.echo(format_change(before, after.details, is_same))
    if not is_same:
        typer.echo(
            f"The first patient's priors, reports and history have left the case. {before.patient} has no exam."
        )
    elif after.withdrawn != case.withdrawn:
        typer.echo("The priors that came under the mistyped id have left the case.")
    _say_queued(case, after)


@app.command()
def relabel(
    context: typer.Context,
    case_id: CaseArgument,
    old: Annotated[str, typer.Argument(metavar="FROM", help=_VIEW_HELP)],
    new: Annotated[str, typer.Argument(metavar="TO")],
    data: DataOption = None,
) -> None:
    """Give an image another side or view. The decision is void."""
    clinic, case = _open_case(context, data, case_id)
    image, label = _image(case, old), parse_view(new)
    if label == image.label:
        raise InputError(f"That image is {label} already.")
    after = clinic.exams.relabel(case.id, image.id, label)
    cautions = after.images[image.id].cautions
    typer.echo(f"{image.label} is now {label}{''.join(f', {each}' for each in cautions)}.")
    _say_queued(case, after)


@app.command()
def swap_sides(context: typer.Context, case_id: CaseArgument, data: DataOption = None) -> None:
    """Make each left view a right one, and each right view a left one. The decision is void."""
    clinic, case = _open_case(context, data, case_id)
    after = clinic.exams.swap_sides(case.id)
    typer.echo("Left and right are swapped.")
    _say_queued(case, after)


@app.command()
def withdraw(
    context: typer.Context,
    case_id: CaseArgument,
    view: Annotated[
        str | None, typer.Argument(metavar="[VIEW]", help=_VIEW_HELP, show_default="the whole case")
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For the reader.", show_default=False)] = "",
    data: DataOption = None,
) -> None:
    """Take back a view, or the whole case. The decision is void."""
    clinic, case = _open_case(context, data, case_id)
    image = None if view is None else _image(case, view)
    after = clinic.exams.withdraw(case.id, image.id if image else None, reason)
    typer.echo(f"{image.label if image else 'The case'} is withdrawn.")
    _say_queued(case, after)


@app.command()
def finish(
    context: typer.Context,
    case_id: CaseArgument,
    missing_reason: Annotated[
        str, typer.Option(metavar="TEXT", help="Why a standard view was not taken.", show_default=False)
    ] = "",
    data: DataOption = None,
) -> None:
    """Say that no more views are coming."""
    clinic, case = _open_case(context, data, case_id)
    if not case.current_images:
        raise InputError("The case has no view yet.")
    if missing_reason and case.missing_views:
        clinic.exams.omit_views(case.id, case.missing_views, missing_reason)
    after = clinic.case(case.id) if case.finished else clinic.exams.finish(case.id)
    typer.echo("The exam is finished.")
    if lacking := ", ".join(map(str, after.unexplained_views)):
        typer.echo(f"It has no {lacking}. Release needs a reason: --missing-reason, or the reader's.")
    _say_queued(case, after)


def parse_view(typed: str) -> "ViewLabel":
    """Return the view that a command's argument names."""
    from shared.imaging.views import label_in

    if (label := label_in(typed)) is None:
        raise InputError(f"{typed!r} is not a side and a view. Write it like LCC or 'RMLO spot'.")
    return label


def _open_case(context: typer.Context, data: Path | None, case_id: str) -> tuple["Clinic", "Case"]:
    from shared.cases.states import State

    clinic = open_clinic(context, data)
    try:
        case = clinic.case(case_id.strip().lower())
    except NotFoundError:
        raise InputError(f"There is no case {case_id}. `telemammo spoke cases` lists them.") from None
    if case.state is State.WITHDRAWN:
        raise InputError(f"Case {case.id} was withdrawn.")
    return clinic, case


def _names(case: "Case") -> dict[str, "Image"]:
    """Today's views by the names that the commands take."""
    labels = [image.label for image in case.current_images]
    return {
        f"{image.label}#{labels[: at + 1].count(image.label)}"
        if labels.count(image.label) > 1
        else str(image.label): image
        for at, image in enumerate(case.current_images)
    }


def _image(case: "Case", typed: str) -> "Image":
    view, _, number = typed.partition("#")
    label, names = parse_view(view), _names(case)
    if image := names.get(f"{label}#{number}" if number else str(label)):
        return image
    if alike := [name for name, each in names.items() if each.label == label]:
        raise InputError(f"Say which {label}: {' or '.join(alike)}. The higher number came later.")
    raise InputError(f"Case {case.id} has no {label}. It has {', '.join(names) or 'no view'}.")


def _say_queued(before: "Case", after: "Case") -> None:
    if before.verdict and not after.verdict:
        typer.echo("The reader's decision is void.")
    typer.echo("This is queued for the hub. `spoke run` or the station sends it.")


def _as_json(case: "Case") -> dict[str, Any]:
    patient = case.details.patient
    return {
        "id": case.id,
        "patient_id": patient.id,
        "patient_name": patient.name,
        "birth_date": patient.birth_date and patient.birth_date.isoformat(),
        "accession": case.details.accession,
        "exam_date": case.details.exam_date.isoformat(),
        "state": case.state,
        "finished": case.finished,
        "transfer": case.transfer,
        "views": list(_names(case)),
        "mirrored": [name for name, image in _names(case).items() if image.is_mirrored],
        "priors": [f"{image.label} of {image.prior_date}" for image in case.live_images if image.prior_date],
        "wanted": list(map(str, case.wanted)),
        "answer": case.verdict and case.verdict.decision.answer,
        "former_patient_ids": [each.id for each in case.former_patients],
    }
