"""The shared look with larger targets: the technologist is standing, with a patient close by."""

from typing import NamedTuple

from shared.ui import design
from spoke.station.model.answer import Severity


class SeverityLook(NamedTuple):
    """How a severity is shown. The icon says the same as the colour."""

    role: str
    colour: str
    icon: str


LOOKS = {
    Severity.PLAIN: SeverityLook("", design.TEXT, "information-outline"),
    Severity.CLEAR: SeverityLook("clear", design.CLEAR, "check-circle-outline"),
    Severity.WARNING: SeverityLook("warning", design.WARNING, "alert-outline"),
    Severity.URGENT: SeverityLook("urgent", design.URGENT, "alert-octagon"),
}

STYLE = f"""
QWidget {{ font-size: {design.BODY_PT}pt; }}
QPushButton {{ min-height: {design.TARGET - 6}px; padding: 4px 12px; }}
QPushButton[role="next"] {{
    background: {design.ACCENT}; border-color: {design.ACCENT}; color: black; font-weight: 600; }}
QPushButton[role="next"]:disabled {{ background: {design.CHROME}; border-color: {design.EDGE}; color: {design.DIM}; }}
QPushButton:checked {{ font-weight: 600; text-decoration: underline; }}
QPushButton#large {{ min-height: {design.TARGET_LARGE - 10}px; font-size: {design.BODY_PT + 1}pt; }}
QLineEdit {{ min-height: {design.TARGET - 10}px; }}
QLineEdit:disabled {{ background: {design.CHROME}; color: {design.TEXT}; border-color: {design.RAISED}; }}
QComboBox {{ min-height: {design.TARGET - 2}px; }}
QCheckBox {{ min-height: {design.TARGET - 4}px; }}
QLabel#small {{ font-size: {design.SMALL_PT}pt; }}
QLabel[role="title"] {{ font-size: {design.TITLE_PT}pt; }}
QLabel[role="headline"] {{ font-size: {design.TITLE_PT + 2}pt; font-weight: 600; }}
QFrame#card {{ background: {design.RAISED}; border: 1px solid {design.RAISED}; border-radius: {design.RADIUS}px; }}
QFrame#card[role="unchecked"] {{ border-color: {design.ACCENT}; }}
QFrame#card[role="warning"] {{ border-color: {design.WARNING}; }}
QFrame#card[role="target"] {{ border: 1px dashed {design.TEXT}; background: {design.ACCENT_DARK}; }}
QFrame#answer {{ background: {design.RAISED}; border-radius: {design.RADIUS}px; }}
QFrame#answer[role="clear"] {{ background: {design.CLEAR_DARK}; border: 1px solid {design.CLEAR}; }}
QFrame#answer[role="warning"] {{ background: {design.WARNING}; }}
QFrame#answer[role="urgent"] {{ background: {design.URGENT}; }}
QProgressBar {{ background: {design.RAISED}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {design.ACCENT}; border-radius: 3px; }}
QProgressBar[role="warning"]::chunk {{ background: {design.WARNING}; }}
QProgressBar[role="clear"]::chunk {{ background: {design.CLEAR}; }}
QFrame#scrim {{ background: rgba(0, 0, 0, 120); }}
QDialog {{ border: 1px solid {design.DIM}; }}
QListWidget {{ background: transparent; }}
QTabWidget::pane {{ border: none; }}
QTabBar::tab {{ padding: 8px 12px; }}
QTabBar::tab:focus {{ background: {design.RAISED}; }}
QMenu::item {{ padding: 8px 22px; }}
QMenu::item:selected {{ background: {design.ACCENT_DARK}; }}
"""
