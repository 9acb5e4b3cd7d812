import pytest

from tests.support.seat import Seat


@pytest.fixture
def sit(rig, qtbot):
    """Makes seats. qtbot fails the test on any exception in a Qt handler."""
    seats = []

    def sit(*arguments, **options):
        seats.append(Seat(rig, *arguments, **options))
        return seats[-1]

    yield sit
    for seat in seats:
        seat.station.close()
