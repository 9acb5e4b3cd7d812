"""The theme with larger targets than the reading room's: she is standing, with a patient beside her."""

from shared.ui import theme

STYLE = f"""
QWidget {{ font-size: 10.5pt; }}
QPushButton {{ min-height: 26px; padding: 5px 14px; }}
QPushButton[role="quiet"] {{ min-height: 20px; padding: 2px 9px; }}
QPushButton[role="quiet"]:disabled {{ background: transparent; border-color: transparent; color: transparent; }}
QPushButton[role="next"], QPushButton[role="news"] {{
    background: {theme.ACCENT}; border-color: {theme.ACCENT}; color: black; font-weight: 600; }}
QPushButton[role="next"] {{ min-height: 34px; min-width: 150px; font-size: 12pt; }}
QPushButton[role="next"]:disabled {{ background: {theme.RAISED}; border-color: {theme.RAISED}; color: {theme.DIM}; }}
QLabel[role="title"] {{ font-size: 14pt; }}
QLabel[role="headline"] {{ font-size: 17pt; font-weight: 600; }}
QLineEdit:disabled {{ background: {theme.CHROME}; color: {theme.TEXT}; border-color: {theme.RAISED}; }}
QFrame#card {{ background: {theme.RAISED}; border: 1px solid {theme.RAISED}; border-radius: 6px; }}
QFrame#card[role="unchecked"] {{ border-color: {theme.ACCENT}; }}
QFrame#card[role="asked"] {{ border-color: {theme.WARNING}; }}
QFrame#answer {{ background: {theme.WARNING}; border-radius: 6px; }}
QFrame#answer[role="release"] {{ background: {theme.ACCENT}; }}
QFrame#answer QLabel {{ color: black; }}
QDialog {{ border: 1px solid {theme.DIM}; }}
QListWidget {{ background: transparent; }}
QTabWidget::pane {{ border: none; padding-top: 6px; }}
QTabBar::tab {{ padding: 8px 7px; color: {theme.DIM}; border-bottom: 2px solid {theme.EDGE}; }}
QTabBar::tab:selected {{ color: {theme.TEXT}; border-color: {theme.ACCENT}; }}
QMenu::item {{ padding: 8px 22px; }}
QMenu::item:selected {{ background: {theme.ACCENT_DARK}; }}
"""
