"""Small phantom films, as arrays and as DICOM files."""

from datetime import date
from functools import cache

import pydicom
import tifffile
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

from shared.imaging.views import STANDARD_VIEWS
from spoke.station.model.worklist import ClinicWorklist
from telemammo.phantom import make_view

PIXEL_MM = 0.4
LABELS = {str(label): label for label in STANDARD_VIEWS}


@cache
def film(view="LCC", seed=0):
    """12-bit, upright, 575 x 350."""
    pixels = make_view(LABELS[view], PIXEL_MM, seed).mammogram.pixels
    pixels.flags.writeable = False
    return pixels


def dataset(view="LCC", seed=0, pixels=None, **tags):
    """A tag given as None is left out."""
    pixels = film(view, seed) if pixels is None else pixels
    made = Dataset()
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    usual = {
        "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": f"1.2.826.0.1.{seed + 1}",
        "StudyDate": f"{date.today():%Y%m%d}",
        "Modality": "MG",
        "PatientID": "D-1",
        "PatientName": "Doe^Jane",
        "PatientBirthDate": "19620324",
        "ImageLaterality": view[0],
        "ViewPosition": view[1:],
        "ImagerPixelSpacing": [PIXEL_MM, PIXEL_MM],
        "Rows": pixels.shape[0],
        "Columns": pixels.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 12,
        "HighBit": 11,
        "PixelRepresentation": 0,
        "PixelData": pixels.tobytes(),
    }
    for keyword, value in (usual | tags).items():
        if value is not None:
            setattr(made, keyword, value)
    return made


def write_dicom(path, view="LCC", seed=0, pixels=None, compressed=None, **tags):
    """`compressed` is a transfer syntax and the frame's bytes in it."""
    made = dataset(view, seed, pixels, **tags)
    if compressed:
        made.file_meta.TransferSyntaxUID, frame = compressed
        made.PixelData = encapsulate([frame])
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, made, enforce_file_format=True)
    return path


def item(**tags):
    made = Dataset()
    made.update(tags)
    return made


def cases(clinic):
    """Newest first."""
    return [row.case for row in ClinicWorklist(clinic).overview().rows]


def labels(images):
    return [str(image.label) for image in images]


def write_films(folder, seed=0, name="{}.tif", views=LABELS):
    folder.mkdir(parents=True, exist_ok=True)
    for view in views:
        tifffile.imwrite(folder / name.format(view), film(view, seed))
    return [folder / name.format(view) for view in views]
