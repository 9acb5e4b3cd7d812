"""The folder of originals, as Windows and a lack of memory meet it."""

from unittest.mock import Mock

import psutil
import pytest
from imagecodecs import JpeglsError

from shared.files import ImageFile
from shared.imaging.views import STANDARD_VIEWS
from spoke.clinic import Clinic
from spoke.store import originals
from telemammo.phantom import make_view

SOURCE = ImageFile("film", make_view(STANDARD_VIEWS[0], 1.0).mammogram)
NOT_ENOUGH_MEMORY = 13  # charls_jpegls_errc


@pytest.fixture
def clinic(tmp_path):
    with Clinic(tmp_path) as clinic:
        yield clinic


@pytest.mark.parametrize("is_packed", [False, True])
def test_an_original_in_use_can_be_sent_again_and_discarded(clinic, is_packed):
    """Windows can neither replace nor delete a file that is open or mapped."""
    image = clinic.store.keep(SOURCE, 75).image
    if is_packed:
        clinic.store.pack(image)
    in_use, process = clinic.store.open(image), psutil.Process()
    held = [each.path for each in (*process.memory_maps(), *process.open_files())]
    assert not [path for path in held if image.pixels_sha256 in path]

    clinic.store.keep(SOURCE, 75)
    with clinic.database.write() as connection:
        clinic.store.discard(connection, image.pixels_sha256, None)
    assert list(clinic.store.blobs.root.glob("*/*")) == []
    assert (in_use.pixels == SOURCE.mammogram.pixels).all()


def test_a_decoder_that_lacks_memory_proves_nothing_against_an_original(clinic, monkeypatch):
    image = clinic.store.keep(SOURCE, 75).image
    clinic.store.pack(image)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(originals, "jpegls_decode", Mock(side_effect=JpeglsError("decode", NOT_ENOUGH_MEMORY)))
        clinic.store.open(image)
    assert (clinic.store.open(image).pixels == SOURCE.mammogram.pixels).all()
