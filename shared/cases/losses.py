"""Pictures that are damaged or that nobody has, in the words that the clinic, the reader and the admin all see."""

from typing import NamedTuple

from shared.cases.case import Case
from shared.cases.states import State
from shared.imaging.pictures import Purpose, Stage


class Loss(NamedTuple):
    """A picture that the hub should have and does not. Its text names no patient."""

    picture: str
    text: str
    is_mending: bool
    """A good copy is still expected. Otherwise the clinic has said that it has none."""


def losses(case: Case) -> list[Loss]:
    """Return what the case lacks, less what is withdrawn or has been made good in another way."""
    found = [
        Loss(picture, format_unavailable(case, picture, reason), is_mending=False)
        for picture, reason in case.unavailable.items()
    ]
    found += [
        Loss(picture, f"{_capitalized(case, picture)} was damaged or lost at the hub.", is_mending=True)
        for picture in sorted(case.damaged - case.unavailable.keys())
    ]
    return [loss for loss in found if is_owed(case, loss.picture)]


def is_owed(case: Case, picture: str) -> bool:
    """Return whether the hub lacks some of a picture that the case still has a use for."""
    held, region = case.held(picture), case.regions.get(picture)
    if not (region or picture in case.images or picture in case.pages):
        return False  # a restore can take the request for a region, and leave the clinic's answer
    if case.state is State.WITHDRAWN or (region.image if region else picture) in case.withdrawn:
        return False
    if region and case.original_of(region.image):
        return False
    if region and region.purpose is not Purpose.CAD:
        return not held.lossless
    return not held.stage.reaches(Stage.COMPLETE)


def format_unavailable(case: Case, picture: str, reason: str) -> str:
    """Return the sentences that say that the clinic cannot supply a picture, and why."""
    return f"{_capitalized(case, picture)} cannot be sent. {reason}".strip()


def _capitalized(case: Case, picture: str) -> str:
    if region := case.regions.get(picture):
        what = "The original" if region.purpose is Purpose.ORIGINAL else "A detail"
        return f"{what} of {_image_name(case, region.image)}"
    if picture in case.images:
        return _image_name(case, picture)
    return "A page of a report" if picture in case.pages else "A detail that was asked for"


def _image_name(case: Case, image_id: str) -> str:
    image = case.images[image_id]
    return f"{image.label} of {image.prior_date}" if image.prior_date else str(image.label)
