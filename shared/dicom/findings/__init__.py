"""A reader's findings as DICOM: a presentation state on each marked image, and one measurement report."""

from collections.abc import Iterator, Mapping

from pydicom.dataset import Dataset

from shared.cases.case import Case
from shared.cases.lesions import lesions_of
from shared.dicom.findings.presentation import presentation_state
from shared.dicom.findings.report import measurement_report


def findings_objects(
    case: Case, exported: Mapping[str, Dataset], readers: Mapping[str, str]
) -> Iterator[tuple[str, Dataset, tuple[str, ...]]]:
    """Yield each object between a name for its file and its images' ids. Images not exported are left out.

    `exported` holds the images' headers by image id, and `readers` who drew each finding, by its id.
    """
    lesions = lesions_of(case)
    marked = {each.image for lesion in lesions for each in lesion.findings} & set(exported)
    for number, image in enumerate(case.images.values(), 1):
        if image.id in marked:
            yield (
                f"{number:02}-findings",
                presentation_state(case, image, exported[image.id], lesions),
                (image.id,),
            )
    if marked:
        yield "findings", measurement_report(case, exported, lesions, readers), tuple(sorted(marked))
