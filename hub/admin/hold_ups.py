"""Why a site's line carries nothing, and what a waiting patient waits for."""

from enum import StrEnum

from hub.access.sites import Site
from hub.archive.parts import Archive
from shared.cases import formatting
from shared.cases.case import Summary

_A_LAYER_BYTES = 1_000_000  # as large as a layer on the way to complete gets


class LineState(StrEnum):
    """How a site stands with the hub, in the dashboard's words."""

    UP = "Up"
    TURNED_AWAY = "Hub is full"
    DOWN = "Down"
    NEVER_CONNECTED = "Never connected"
    NOT_ENROLLED = "Not enrolled"
    REVOKED = "Revoked"


def line_state(site: Site, archive: Archive) -> LineState:
    """Return how a site stands. A full hub hangs up on each call, which is no fault of the line."""
    if not site.enrolled:
        return LineState.REVOKED if site.revoked else LineState.NOT_ENROLLED
    if site.last_contact is None:
        return LineState.NEVER_CONNECTED
    if site.called_lately and not _has_room(archive, _A_LAYER_BYTES):
        return LineState.TURNED_AWAY
    return LineState.UP if site.online else LineState.DOWN


def held_up_by(case: Summary, site: Site, archive: Archive, any_reader: bool) -> str:
    """Say what must happen next for a waiting patient to get an answer."""
    has_images = case.transfer.reaches(case.release_stage)
    if site.revoked:
        return "A new enrolment code: the site is revoked"
    if not has_images:
        if not _has_room(archive, min(case.bytes_to_release, _A_LAYER_BYTES)):
            return "Room on the hub's disk, which is full"
        if site.enrolled and not site.online:
            return "The line, which is down"
        if case.bytes_to_release and site.status.rate_bps:
            return f"Images: at least {formatting.duration(case.bytes_to_release * 8 / site.status.rate_bps)} more"
        return "Images"
    if not case.finished:
        if site.enrolled and not site.online:
            return "The line, which went down before the exam was finished"
        return "The technologist to finish the exam"
    if case.reader:
        return f"{case.reader}, who has it open"
    if case.passed_to:
        return f"{case.passed_to}, for a second opinion"
    return "A radiologist to open it" if any_reader else "A radiologist: none is signed in"


def _has_room(archive: Archive, size_bytes: int) -> bool:
    try:
        archive.require_room(size_bytes)
    except OSError:
        return False
    return True
