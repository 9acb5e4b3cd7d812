"""A case with four views and no pixels, to draw findings on."""

from datetime import UTC, date, datetime

from shared.cases import rules
from shared.cases.case import Case
from shared.cases.events import Details, Event, FindingDrawn, ImageAdded, Opened, Origin
from shared.cases.findings import Figure, Finding
from shared.cases.patients import Patient
from shared.imaging.geometry import Box, Orientation, Spacing
from shared.imaging.greyscale import Greyscale, Window
from shared.imaging.pictures import Image
from shared.imaging.views import STANDARD_VIEWS
from shared.record import new_id


def add(case, fact, actor="ann"):
    rules.check(case, fact, actor)
    case.apply(Event(id=new_id(), at=datetime.now(UTC), origin=Origin.READER, actor=actor, fact=fact))


def four_views(hanging=Orientation()):  # noqa: B008 (it is immutable)
    """Each is 2000 pixels square, at 0.1 mm."""
    opened = Opened(details=Details(patient=Patient(id="7"), exam_date=date(2026, 1, 5)))
    ids = {"id": new_id(), "case": new_id(), "site": new_id()}
    case = Case.open(Event(at=datetime.now(UTC), origin=Origin.CLINIC, fact=opened, **ids))
    for number, label in enumerate(STANDARD_VIEWS):
        image = Image(
            id=new_id(),
            rows=2000,
            columns=2000,
            label=label,
            greyscale=Greyscale(bits_stored=12),
            spacing=Spacing.square(0.1),
            hanging=hanging,
            breast=Box(x=0, y=0, width=2000, height=2000),
            auto_window=Window(center=2000, width=4000),
            budget_bytes=1000,
            pixels_sha256=str(number) * 64,
        )
        add(case, ImageAdded(image=image))
    return case


def image_named(case, name):
    return next(image for image in case.current_images if str(image.label) == name)


def draw(case, name, point, number=1, **fields):
    """An ellipse 14 by 9 mm around `point`."""
    (x, y), image = point, image_named(case, name)
    fields = {"figure": Figure.ELLIPSE, "start": (x - 70, y - 45), "end": (x + 70, y + 45)} | fields
    finding = Finding(id=new_id(), number=number, image=image.id, **fields)
    add(case, FindingDrawn(finding=finding))
    return finding
