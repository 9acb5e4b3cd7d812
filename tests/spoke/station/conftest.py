import pytest
from PySide6.QtGui import QDesktopServices

from shared.files import Profile
from shared.ui.theme import application
from spoke.station.launch import open_station
from spoke.station.ui.window import Station
from tests.support.samples import PIXEL_MM
from tests.support.station import Hands


@pytest.fixture
def clinic(clinic):
    """Its files have a pixel size, so that none is asked for."""
    clinic.settings = clinic.settings.model_copy(update={"files": Profile(pixel_size_mm=PIXEL_MM)})
    return clinic


@pytest.fixture
def hands(qapp, monkeypatch):
    stations, usual_ms = [], qapp.doubleClickInterval()
    qapp.setDoubleClickInterval(1)
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda _: True)  # or a PDF viewer would start

    def hands(clinic, technologist="Ama"):
        application()
        stations.append(open_station(clinic, technologist) if technologist else Station(clinic))
        stations[-1].show()
        return Hands(stations[-1])

    yield hands
    qapp.setDoubleClickInterval(usual_ms)
    for station in stations:
        station.dispatcher.close()
        station.hide()
        station.deleteLater()
