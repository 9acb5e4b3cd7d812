"""The dark room's look in Qt, made from `design`, and the plain widgets that wear it."""

import logging
import os
import signal
import sys
from collections.abc import Callable

from PySide6.QtCore import QMessageLogContext, Qt, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QLabel, QPushButton, QWidget

from shared.ui import QT_ADVICE
from shared.ui.design import (
    ACCENT,
    ACCENT_DARK,
    BLACK,
    CHROME,
    CLEAR,
    CLEAR_DARK,
    DIM,
    DISABLED,
    EDGE,
    FIELD,
    RADIUS,
    RAISED,
    TEXT,
    TITLE_PT,
    URGENT,
    URGENT_DARK,
    WARNING,
    WARNING_DARK,
)

_STYLE = f"""
QLabel[role="title"] {{ font-size: {TITLE_PT}pt; font-weight: 600; }}
QLabel[role="strong"] {{ font-weight: 600; }}
QLabel[role="dim"] {{ color: {DIM}; }}
QLabel[role="accent"] {{ color: {ACCENT}; }}
QLabel[role="warning"] {{ color: {WARNING}; }}
QLabel[role="urgent"] {{ color: {URGENT}; font-weight: 600; }}
QLabel[role="clear"] {{ color: {CLEAR}; }}
QPushButton {{ background: {RAISED}; border: 1px solid {EDGE}; border-radius: {RADIUS}px; padding: 5px 10px; }}
QToolButton {{ border: 1px solid transparent; border-radius: {RADIUS}px; padding: 4px; }}
QToolButton::menu-indicator {{ image: none; }}
QToolBarExtension {{ padding: 0; background: {DIM}; }}
QPushButton:hover, QToolButton:hover {{ border-color: {DIM}; }}
QPushButton:checked, QToolButton:checked {{ background: {ACCENT_DARK}; border-color: {ACCENT}; }}
QPushButton[role="primary"] {{ background: {ACCENT_DARK}; border-color: {ACCENT}; font-weight: 600; }}
QPushButton[role="clear"] {{ background: {CLEAR_DARK}; border-color: {CLEAR}; font-weight: 600; }}
QPushButton[role="warning"] {{ background: {WARNING_DARK}; border-color: {WARNING}; }}
QPushButton[role="urgent"] {{ background: {URGENT_DARK}; border-color: {URGENT}; }}
QPushButton[role="quiet"] {{ background: transparent; }}
QPushButton[role="clear"]:checked {{ background: {CLEAR}; color: {BLACK}; }}
QPushButton[role="warning"]:checked {{ background: {WARNING}; color: {BLACK}; }}
QPushButton[role="urgent"]:checked {{ background: {URGENT}; color: {BLACK}; }}
QPushButton[role="quiet"]:checked {{ background: {TEXT}; color: {BLACK}; }}
QPushButton:focus, QPushButton[role]:focus, QToolButton:focus {{ border: 1px dashed {TEXT}; }}
QPushButton:disabled, QPushButton[role]:disabled {{ background: {CHROME}; border-color: {RAISED}; color: {DISABLED}; }}
QLineEdit, QPlainTextEdit {{ background: {FIELD}; border: 1px solid {EDGE}; border-radius: {RADIUS}px; padding: 4px; }}
QLineEdit:focus, QPlainTextEdit:focus {{ border-color: {ACCENT}; }}
QCheckBox::indicator:unchecked, QListWidget::indicator:unchecked {{ border: 1px solid {DIM}; border-radius: 2px; }}
QTabBar::tab {{ color: {DIM}; padding: 6px 12px; border-bottom: 2px solid {EDGE}; }}
QTabBar::tab:selected {{ color: {TEXT}; border-color: {ACCENT}; }}
QScrollBar:vertical {{ background: transparent; width: 10px; }}
QScrollBar::handle:vertical {{ background: {EDGE}; border-radius: {RADIUS}px; min-height: 24px; margin: 1px; }}
QScrollBar::add-line:vertical, QScrollBar::sub-line:vertical {{ height: 0; }}
QScrollBar::add-page:vertical, QScrollBar::sub-page:vertical {{ background: transparent; }}
QToolTip {{ background: {RAISED}; color: {TEXT}; border: 1px solid {EDGE}; padding: 4px; }}
"""


def application() -> QApplication:
    """Return the one application, themed."""
    if (app := QApplication.instance()) is None:
        qInstallMessageHandler(_log)
        app = QApplication(["telemammo"])
    assert isinstance(app, QApplication)
    if app.styleSheet() != _STYLE:
        # So that a font set on a window reaches its children in spite of the style sheet.
        app.setAttribute(Qt.ApplicationAttribute.AA_UseStyleSheetPropagationInWidgetStyles)
        app.setStyle("Fusion")
        app.setPalette(_palette())
        app.setStyleSheet(_STYLE)
    return app


def run_until_closed() -> None:
    """Run the event loop. Ctrl+C or SIGTERM ends it and then takes its usual effect, so callers unwind."""
    app, caught = application(), []

    def stop(number: int, _: object) -> None:
        caught.append(number)
        app.exit()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    heartbeat = QTimer(interval=200)  # Python handles a signal only when it gets to run
    heartbeat.timeout.connect(lambda: None)
    heartbeat.start()
    try:
        app.exec()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])


def plain_label(text: str = "", role: str = "", *, wrap: bool = True) -> QLabel:
    """Return a label that reads no markup. Roles: title, strong, dim, accent, clear, warning, urgent."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setProperty("role", role)
    if wrap:
        label.setMinimumWidth(1)  # or one long word widens the window
    return label


def button(text: str, pressed: Callable[[], object], role: str = "") -> QPushButton:
    """Return a button. The one obvious next step has the role `primary`; others: clear, warning, urgent, quiet."""
    made = QPushButton(literal(text), autoDefault=False)
    made.setProperty("role", role)
    made.clicked.connect(lambda: pressed())
    return made


def literal(text: str) -> str:
    """Return text for a button or a menu, which would take & for a shortcut."""
    return text.replace("&", "&&")


def set_role(widget: QWidget, role: str) -> None:
    """Give a widget the look that the style sheet has for this role."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().polish(widget)


def say(label: QLabel, text: str) -> None:
    """Put text in a label. One with nothing to say takes no room."""
    label.setText(text)
    label.setVisible(bool(text))


def _log(kind: QtMsgType, _: QMessageLogContext, message: str) -> None:
    if kind is QtMsgType.QtFatalMsg and "platform plugin" in message:
        print(
            f"Error: No window can be opened. There is no display, or Qt lacks a library. {QT_ADVICE}",
            file=sys.stderr,
            flush=True,
        )
        os._exit(1)  # Qt would abort, and no exception gets past it
    if not message.startswith("This plugin does not support"):  # said of every window that has no display
        logging.getLogger("Qt").warning(message)


def _palette() -> QPalette:
    palette, role = QPalette(QColor(RAISED), QColor(CHROME)), QPalette.ColorRole
    for colour, roles in {
        TEXT: (role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText),
        FIELD: (role.Base,),
        BLACK: (role.Shadow,),
        CHROME: (role.AlternateBase, role.ToolTipBase),
        DIM: (role.PlaceholderText,),
        ACCENT_DARK: (role.Highlight,),
        ACCENT: (role.Link, role.Accent),
    }.items():
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(DISABLED))
    return palette
