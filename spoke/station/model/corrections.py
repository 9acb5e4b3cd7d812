"""What a change to a case that has been sent would do, so that the window can ask first."""

from shared.cases.case import Case
from shared.cases.relabelling import relabelling
from shared.imaging.geometry import Orientation
from shared.imaging.pictures import Image
from shared.imaging.views import ViewLabel


def mirrored_by(case: Case, image: Image, label: ViewLabel, hanging: Orientation | None = None) -> bool:
    """Return whether a change would leave an image mirrored, with nobody having said that it was face down."""
    change = relabelling(case, image.id, label, hanging)
    return image.model_copy(update={"hanging": change.hanging}).is_mirrored and not change.face_down


def earlier_pictures(case: Case) -> dict[str, list[str]]:
    """Return the ids of each earlier exam's films and of each report's pages, under words that name them."""
    groups: dict[str, list[str]] = {}
    for image in case.live_images:
        if image.prior_date:
            groups.setdefault(f"The films of {image.prior_date}", []).append(image.id)
    return groups | {f"The report “{title}”": ids for title, ids in reports(case).items()}


def reports(case: Case) -> dict[str, list[str]]:
    """Return the ids of the pages that are not withdrawn, by their report's title."""
    found: dict[str, list[str]] = {}
    for page in case.pages.values():
        if page.id not in case.withdrawn:
            found.setdefault(page.title, []).append(page.id)
    return found
