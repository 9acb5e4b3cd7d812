"""The line above the images on each monitor."""

from typing import NamedTuple

from hub.workstation.desk import Desk
from shared.cases import formatting
from shared.cases.conversation import format_identity
from shared.cases.events import CadState
from shared.cases.formatting import joined
from shared.imaging.pictures import Stage

_OFFLINE = "Offline: no contact with the hub. Messages wait. Reconnecting…"


class Banner(NamedTuple):
    patient: str = ""
    exam: str = ""
    contents: str = ""
    """What is still coming, and what there is besides today's views."""
    notice: str = ""
    alert: str = ""
    is_urgent: bool = False


def banner_for(desk: Desk | None) -> Banner:
    if desk is None:
        return Banner()
    notice = " ".join(filter(None, ["" if desk.line.is_online else _OFFLINE, desk.notice]))
    if offer := desk.study.offer:  # its alert still tells of patients who wait
        place = f" · case {offer.done + 1} of {offer.total}" if desk.reading else ""
        return Banner(f"READER STUDY{place}", "", "Nothing goes to a clinic", notice, *desk.worklist.alert)
    if desk.reading is None:
        return Banner("", "", "", notice, *desk.worklist.alert)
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
    return Banner(joined(patient), exam, joined(contents), notice, *desk.worklist.alert)
