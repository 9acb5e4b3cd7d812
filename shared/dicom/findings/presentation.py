"""The findings on one image as a Grayscale Softcopy Presentation State (PS3.3 A.33.1)."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product

import highdicom as hd
import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from shared.cases.case import Case
from shared.cases.findings import Figure, Finding
from shared.cases.lesions import Lesion
from shared.dicom.findings import common
from shared.dicom.identity import series_uid
from shared.dicom.uids import derived_uid
from shared.imaging.geometry import MIRROR, QUARTER_TURN, Orientation
from shared.imaging.pictures import Image
from shared.imaging.windowing import window_on_stored

_PIXEL = hd.pr.AnnotationUnitsValues.PIXEL
_BARB = 0.25  # of an arrow's length
_SERIES_NUMBER = 4


def presentation_state(case: Case, image: Image, exported: Dataset, lesions: Sequence[Lesion]) -> Dataset:
    """Return the image as the reader first saw it, hung and windowed, with its findings drawn and named."""
    drawn = [(lesion, each) for lesion in lesions for each in lesion.findings if each.image == image.id]
    reference, layer = common.reference_to(case, image, exported), hd.pr.GraphicLayer("FINDINGS", 1)
    graphics, texts = [], []
    for lesion, finding in drawn:
        name, tracking_uid = common.tracking(case, lesion)
        tracked = {"tracking_id": name, "tracking_uid": tracking_uid}
        graphics += [
            hd.pr.GraphicObject(shape, common.on_image(points, image), _PIXEL, **tracked)  # type: ignore[arg-type]
            for shape, points in _strokes(finding)
        ]
        beside = finding.start if finding.figure is Figure.ARROW else np.maximum(finding.start, finding.end)
        x, y = common.on_image(beside, image).tolist()
        title = lesion.title.replace("\N{MULTIPLICATION SIGN}", "x")  # which some viewers cannot draw
        texts.append(
            hd.pr.TextObject(title, _PIXEL, anchor_point=(x, y), anchor_point_visible=False, **tracked)  # type: ignore[arg-type]
        )

    grey = image.greyscale
    window = window_on_stored(image.auto_window, grey.slope, grey.intercept)
    # An original with signed pixels holds values that are lower, by half their range, than ours.
    raised = (grey.maximum + 1) // 2 if exported.get("PixelRepresentation") else 0
    state = hd.pr.GrayscaleSoftcopyPresentationState(
        [reference],
        series_uid(case, f"presentation states of {reference.StudyInstanceUID}"),
        _SERIES_NUMBER,
        derived_uid(reference.SOPInstanceUID, "findings", *(common.drawing_text(*each) for each in drawn)),
        list(case.images).index(image.id) + 1,
        content_label="FINDINGS",
        content_description="Findings at triage",
        graphic_layers=[layer],
        graphic_annotations=[
            hd.pr.GraphicAnnotation([reference], layer, graphic_objects=graphics, text_objects=texts)
        ],
        modality_lut_transformation=hd.ModalityLUTTransformation(float(raised), 1.0, "US"),
        voi_lut_transformations=[
            hd.pr.SoftcopyVOILUTTransformation(
                float(window.center), float(window.width), voi_lut_function=window.function
            )
        ],
        presentation_lut_transformation=hd.PresentationLUTTransformation(
            "INVERSE" if grey.inverse else "IDENTITY"
        ),
        **common.equipment(case),
    )
    state.SeriesDescription, state.BodyPartExamined, state.Laterality = "Findings at triage", "BREAST", ""
    _hang(state, image)
    return common.filed_with(state, exported)


def _strokes(finding: Finding) -> Iterator[tuple[str, NDArray]]:
    if finding.figure is Figure.ELLIPSE:
        yield "ELLIPSE", common.ellipse_axes(finding)
    else:
        tail, tip = np.array([finding.start, finding.end])
        back = (tail - tip) * _BARB
        aside = np.array([-back[1], back[0]]) / 2
        yield "POLYLINE", np.array([tail, tip])
        yield "POLYLINE", np.array([tip + back + aside, tip, tip + back - aside])
    for ruler in finding.rulers:
        yield "POLYLINE", np.array(ruler)


def _hang(state: Dataset, image: Image) -> None:
    """A presentation state overrules a viewer's own hanging, so it must carry ours (PS3.3 C.10.4 and C.10.6)."""
    for quarters, is_flipped in product(range(4), (False, True)):
        turn = Orientation()
        for step in [QUARTER_TURN] * quarters + [MIRROR] * is_flipped:
            turn = turn.then(step)
        if turn == image.hanging:
            state.ImageRotation, state.ImageHorizontalFlip = 90 * quarters, "Y" if is_flipped else "N"
    # The corners are named by where they are once turned, and counted in the stored image from 1.
    corners = np.array([[(1, 1), (image.columns, 1)], [(1, image.rows), (image.columns, image.rows)]])
    x, y = (image.hanging.apply(corners[..., axis]).tolist() for axis in (0, 1))
    (area,) = state.DisplayedAreaSelectionSequence
    area.DisplayedAreaTopLeftHandCorner = [x[0][0], y[0][0]]
    area.DisplayedAreaBottomRightHandCorner = [x[1][1], y[1][1]]
    if "PresentationPixelSpacing" not in area:
        area.PresentationPixelAspectRatio = list(
            Fraction(image.aspect).limit_denominator(1000).as_integer_ratio()
        )
