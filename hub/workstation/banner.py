"""The line above the images on each monitor."""

from typing import NamedTuple

from hub.workstation.desk import Desk
from hub.workstation.tone import Phrase, Tone
from shared.cases import formatting
from shared.cases.conversation import format_identity
from shared.cases.events import CadState
from shared.cases.formatting import joined
from shared.imaging.pictures import Stage

_OFFLINE = "Offline: no contact with the hub. Messages wait. Reconnecting…"


class Banner(NamedTuple):
    """What stands above the images."""

    patient: str = ""
    exam: str = ""
    contents: str = ""
    """What is still coming, and what there is besides today's views."""
    notice: str = ""
    alert: Phrase = Phrase()
    caution: Phrase = Phrase()
    """What the reader must know of this patient: symptoms, an implant, late marks."""


def banner_for(desk: Desk | None) -> Banner:
    """Return the banner for whatever is on the monitors."""
    if desk is None:
        return Banner()
    notice = " ".join(filter(None, ["" if desk.line.is_online else _OFFLINE, desk.notice]))
    if offer := desk.study.offer:  # its alert still tells of patients who wait
        place = f" · case {offer.done + 1} of {offer.total}" if desk.reading else ""
        return Banner(f"READER STUDY{place}", "", "Nothing goes to a clinic", notice, desk.worklist.alert)
    if desk.reading is None:
        return Banner("", "", "", notice, desk.worklist.alert)
    case, sheets = desk.reading.case, desk.reading.viewer.sheets.values()
    details = case.details
    patient = [details.patient.display_name, format_identity(details.patient, details.exam_date)]
    priors = len({sheet.prior_date for sheet in sheets if sheet.prior_date})
    pages = sum(sheet.image is None for sheet in sheets)
    is_whole = case.finished and case.transfer.reaches(Stage.COMPLETE)
    contents = [
        "" if is_whole else desk.worklist.format_transfer(case.summary()),
        formatting.count(priors, "prior exam") if priors else "",
        formatting.count(pages, "report page") if pages else "",
        case.cad.reason if case.cad.state in (CadState.NOT_RUN, CadState.FAILED) else "",
    ]
    exam = f" · {case.site_name} · exam {details.exam_date}"
    has_implant = details.history.implants or any(image.implant for image in case.current_images)
    cautions = {
        "Symptoms": details.history.has_symptoms,
        "Late CAD marks": case.late_marks,
        "Implant": has_implant,
        "Patient corrected": bool(case.former_patients),
    }
    tone = Tone.URGENT if details.history.has_symptoms or case.late_marks else Tone.WARNING
    caution = Phrase(joined(words for words, holds in cautions.items() if holds), tone)
    return Banner(joined(patient), exam, joined(contents), notice, desk.worklist.alert, caution)
