"""What the presentation states and the report share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset

from shared import VERSION
from shared.cases.case import Case
from shared.cases.findings import Finding
from shared.cases.lesions import Lesion
from shared.dicom.common_modules import add_file_header, new_object
from shared.dicom.mending import UTF_8
from shared.dicom.uids import derived_uid
from shared.imaging.pictures import Image

_OF_PATIENT = ("PatientID", "IssuerOfPatientID", "PatientName")


def reference_to(case: Case, image: Image, exported: Dataset) -> Dataset:
    """Return a header for highdicom to read, since a maker's own may lack what it insists on."""
    header = new_object(
        case, image, exported.SOPClassUID, exported.SOPInstanceUID, uid.ExplicitVRLittleEndian
    )
    header.StudyInstanceUID, header.SeriesInstanceUID = exported.StudyInstanceUID, exported.SeriesInstanceUID
    header.Modality, header.Rows, header.Columns = "MG", image.rows, image.columns
    header.SamplesPerPixel, header.PhotometricInterpretation = 1, "MONOCHROME2"
    if image.spacing:
        header.PixelSpacing = [round(image.spacing.row_mm, 8), round(image.spacing.column_mm, 8)]
    return header


def equipment(case: Case) -> dict[str, Any]:
    """Return highdicom's arguments for what made an object."""
    return {
        "manufacturer": "telemammo",
        "manufacturer_model_name": "telemammo",
        "software_versions": VERSION,
        "device_serial_number": None,
        "institution_name": case.site_name,
        "specific_character_set": UTF_8,
    }


def filed_with(made: Dataset, exported: Dataset) -> Dataset:
    """Return an object as a plain data set, under the very patient that an archive files the image by."""
    dataset = Dataset(made)
    for keyword in _OF_PATIENT:
        setattr(dataset, keyword, str(exported.get(keyword) or ""))
    add_file_header(dataset, uid.ExplicitVRLittleEndian)
    return dataset


def tracking(case: Case, lesion: Lesion) -> tuple[str, str]:
    """Return the name and the UID that every view of a lesion shares."""
    return f"Finding {lesion.number}", derived_uid(case.id, "finding", lesion.number, lesion.side.value)


def drawing_text(lesion: Lesion, finding: Finding) -> str:
    """Return all that is written of a finding, for a UID that changes whenever any of it does."""
    fields = finding.figure.value, finding.start, finding.end, finding.rulers, finding.from_cad
    return f"{lesion} {fields}"


def ellipse_axes(finding: Finding) -> NDArray[np.float64]:
    """Return the ends of the major axis and then of the minor, as DICOM gives an ellipse."""
    half_x, half_y = np.abs(np.subtract(finding.end, finding.start)) / 2
    across, down = [(-half_x, 0), (half_x, 0)], [(0, -half_y), (0, half_y)]
    return np.add(finding.point, across + down if half_x >= half_y else down + across)


def on_image(points: Any, image: Image) -> NDArray[np.float64]:
    """Return points moved onto the image, outside which DICOM allows none."""
    return np.clip(np.array(points, np.float64), 0, (image.columns, image.rows))
