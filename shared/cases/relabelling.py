"""Giving an image of a case another side or view."""

from shared.cases.case import Case
from shared.cases.events import ImageRelabelled
from shared.errors import NotFoundError
from shared.imaging.geometry import MIRROR, Orientation
from shared.imaging.views import Laterality, ViewLabel


def relabelling(
    case: Case, image_id: str, label: ViewLabel, hanging: Orientation | None = None, face_down: bool = False
) -> ImageRelabelled:
    """Return the event that relabels an image. Without `hanging`, its chest wall goes to the new side's edge."""
    if image_id not in case.images or image_id in case.withdrawn:
        raise NotFoundError("The case has no such image.")
    image = case.images[image_id]
    if hanging is None:
        changes_side = (label.side is Laterality.RIGHT) != (image.label.side is Laterality.RIGHT)
        hanging = image.hanging.then(MIRROR) if changes_side else image.hanging
    still_face_down = image.face_down and hanging.mirrors == image.hanging.mirrors
    return ImageRelabelled(
        image=image.id,
        label=label,
        hanging=hanging,
        before=image.label,
        face_down=face_down or still_face_down,
    )


def other_side(label: ViewLabel) -> ViewLabel:
    """Return the same view of the other breast."""
    swapped = {Laterality.LEFT: Laterality.RIGHT, Laterality.RIGHT: Laterality.LEFT}
    return label.model_copy(update={"side": swapped.get(label.side, label.side)})
