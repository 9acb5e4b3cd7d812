import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from shared.imaging.views import Laterality
from shared.ui.breast_diagram import BreastDiagram, Spot


@pytest.fixture
def diagram(qtbot):
    qtbot.addWidget(diagram := BreastDiagram(editable=True))
    diagram.resize(400, 220)
    return diagram


def test_the_patients_right_is_on_the_viewers_left_and_three_oclock_is_to_the_right(diagram):
    nipple = diagram.position_of(Spot(Laterality.RIGHT, None, 0)).toPoint()
    assert nipple.x() < 200
    QTest.mouseClick(diagram, Qt.MouseButton.LeftButton, pos=nipple + QPoint(50, 0))
    assert diagram.spots[0][:2] == (Laterality.RIGHT, 3)
    QTest.mouseClick(diagram, Qt.MouseButton.LeftButton, pos=nipple)
    assert diagram.spots == (Spot(Laterality.RIGHT, None, 0),)


@pytest.mark.parametrize("side", [Laterality.RIGHT, Laterality.LEFT])
def test_a_click_on_any_hour_gives_it_back(diagram, side):
    for hour in range(1, 13):
        at = diagram.position_of(Spot(side, hour, 0.7)).toPoint()
        QTest.mouseClick(diagram, Qt.MouseButton.LeftButton, pos=at)
        assert diagram.spots == (Spot(side, hour, pytest.approx(0.7, abs=0.02)),)


def test_the_keys_place_a_spot_but_never_guess_its_side(diagram):
    QTest.keyClick(diagram, Qt.Key.Key_Right)
    assert diagram.spots == ()
    for key in (Qt.Key.Key_L, Qt.Key.Key_Right, Qt.Key.Key_Right, Qt.Key.Key_Up):
        QTest.keyClick(diagram, key)
    assert diagram.spots == (Spot(Laterality.LEFT, 2, 0.8),)
    QTest.keyClick(diagram, Qt.Key.Key_Delete)
    assert diagram.spots == ()
