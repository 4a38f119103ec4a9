"""The windows' look, and the Qt application that they run in."""

import signal
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import pyqtgraph as pg
from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QColor, QFont, QFontMetrics, QPalette
from PyQt6.QtWidgets import QApplication, QWidget

from safeflie.app.analysis import palette

WINDOW, PANEL, FIELD, LINE = "#14181E", "#1C222B", "#272F3A", "#39434F"
TEXT, MUTED, DISABLED = "#E6EAF0", "#9AA5B4", "#77828F"
ALARM, STOP = "#FF8C2E", "#D40F2A"  # red is the stop button's alone
ROOM, ARENA, OBSTACLE, MOVER = "#5B6879", palette.SKY, "#C9B79C", "#B7A8FF"
FRAME_MS = 30
_TICK = Path(__file__).with_name("tick.svg").as_posix()

_STYLE = f"""
QFrame[panel="true"], QTabWidget::pane {{ background: {PANEL}; border: none; border-radius: 6px; }}
QFrame[card="true"] {{ border: 1px solid {LINE}; border-radius: 6px; }}
QFrame[picked="true"] {{ border-color: {palette.SKY}; }}
QTabBar::tab {{ padding: 6px 11px; color: {MUTED}; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {TEXT}; border-bottom-color: {palette.SKY}; }}
QPushButton {{ background: {FIELD}; border: 1px solid {LINE}; border-radius: 4px; padding: 5px 9px; }}
QPushButton:hover, QPushButton:focus {{ border-color: {palette.SKY}; }}
QPushButton:pressed {{ background: {LINE}; }}
QPushButton[primary="true"] {{ background: {palette.BLUE}; border-color: {palette.BLUE}; color: white; }}
QPushButton:disabled {{ background: {PANEL}; border-color: {FIELD}; color: #5D6775; }}
QPushButton[large="true"] {{ font-size: 14px; font-weight: bold; padding: 9px 8px; }}
QPushButton#stop {{
    background: {STOP}; border: 3px solid {palette.YELLOW}; color: white; font-size: 20px; font-weight: bold;
}}
QPushButton#stop:pressed {{ background: #8A0A1B; }}
QComboBox:disabled, QAbstractSpinBox:disabled, QLineEdit:disabled {{ background: {PANEL}; color: {MUTED}; }}
QLabel[role="heading"] {{ color: {MUTED}; font-size: 11px; font-weight: bold; }}
QLabel[role="hint"] {{ color: {MUTED}; }}
QLabel[role="problem"] {{ background: #4A2410; border-radius: 4px; padding: 6px; }}
QLabel[role="fault"] {{ background: {ALARM}; color: black; font-weight: bold; border-radius: 4px; padding: 6px; }}
*[bad="true"] {{ border: 2px solid {ALARM}; border-radius: 3px; }}
QScrollArea, QScrollArea > QWidget > QWidget {{ background: transparent; border: none; }}
QPushButton:checked {{ background: {LINE}; border-color: {palette.SKY}; }}
QPushButton::menu-indicator {{ subcontrol-position: right center; right: 3px; }}
QFileDialog QToolButton {{ background: {MUTED}; border-radius: 3px; padding: 2px; }}
QAbstractItemView {{ border: none; }}
QListWidget, QTreeWidget, QTableWidget {{ background: {PANEL}; }}
QAbstractItemView::indicator, QCheckBox::indicator {{
    width: 11px; height: 11px; border: 1px solid {MUTED}; border-radius: 2px;
}}
QAbstractItemView::indicator:checked, QCheckBox::indicator:checked {{
    background: {palette.BLUE}; image: url("{_TICK}");
}}
QAbstractItemView::indicator:indeterminate, QCheckBox::indicator:checked:disabled {{ background: {DISABLED}; }}
QListWidget::item, QTreeWidget::item {{ padding: 1px 4px; }}
QListWidget::item:selected, QTreeWidget::item:selected {{ background: {LINE}; color: {TEXT}; }}
QHeaderView {{ background: {PANEL}; }}
QHeaderView::section {{
    background: {PANEL}; color: {MUTED}; border: none; border-bottom: 1px solid {LINE}; padding: 3px 7px;
}}
QProgressBar {{ background: {FIELD}; border: none; border-radius: 3px; text-align: center; }}
QProgressBar::chunk {{ background: {palette.BLUE}; border-radius: 3px; }}
QSplitter::handle {{ background: {WINDOW}; }}
QToolTip {{ background: {FIELD}; color: {TEXT}; border: 1px solid {LINE}; }}
"""


@lru_cache(maxsize=256)
def font(pixels: int, bold: bool = False, underline: bool = False) -> QFont:
    chosen = QFont(QApplication.font())
    chosen.setPixelSize(pixels)
    chosen.setBold(bold)
    chosen.setUnderline(underline)
    return chosen


@lru_cache(maxsize=4096)
def width_of(text: str, pixels: int, bold: bool = False) -> int:
    return QFontMetrics(font(pixels, bold)).horizontalAdvance(text)


@lru_cache(maxsize=64)
def fitting(text: str, pixels: int, width: float, bold: bool = True) -> QFont:
    """Of that size, or as much smaller as `text` needs to fit the `width`."""
    needed = max(width_of(text, pixels, bold), 1)
    return font(max(min(pixels, int(0.97 * pixels * width / needed)), 8), bold)


def tint(colour: str, alpha: int) -> QColor:
    tinted = QColor(colour)
    tinted.setAlpha(alpha)
    return tinted


def application() -> QApplication:
    """The process's one application, in our colours."""
    # A native dialog would take the keyboard from us, and the emergency stop with it.
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    existing = QApplication.instance()
    app = existing if isinstance(existing, QApplication) else QApplication([Path(sys.argv[0]).name])
    if app.styleSheet() != _STYLE:
        app.setApplicationName("safeflie")
        app.setStyle("Fusion")
        app.setFont(font(12))
        app.setPalette(_colours())
        app.setStyleSheet(_STYLE)
        pg.setConfigOptions(background=PANEL, foreground=MUTED, useOpenGL=False)
    return app


def _colours() -> QPalette:
    colours, role = QPalette(QColor(FIELD), QColor(WINDOW)), QPalette.ColorRole
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.HighlightedText), TEXT),
        ((role.Base, role.AlternateBase), FIELD),
        ((role.PlaceholderText,), MUTED),
        ((role.Highlight,), palette.BLUE),
    ):
        for each in roles:
            colours.setColor(each, QColor(colour))
    for each in role.WindowText, role.Text, role.ButtonText:
        colours.setColor(QPalette.ColorGroup.Disabled, each, QColor(DISABLED))
    return colours


def fit_to_screen(window: QWidget) -> None:
    screen = window.screen()
    room = screen.availableGeometry() if screen else window.geometry()
    window.resize(min(room.width(), 1600), min(room.height() - 40, 940))


def run(app: QApplication, window: QWidget, leave: Callable[[], object] | None = None) -> None:
    """Show the window until it closes. Ctrl-C and a closed terminal close it, or call `leave` if that is given."""

    def close() -> None:
        if dialog := app.activeModalWidget():  # it would refuse on the window's behalf
            dialog.close()
        (leave or window.close)()

    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: QTimer.singleShot(0, close))
    waker = QTimer(window)  # Python handles a signal only while Python code runs
    waker.timeout.connect(lambda: None)
    waker.start(200)
    # PyQt aborts the process on an error in a slot unless there is a hook. The stop button must outlive one.
    sys.excepthook = lambda *error: sys.__excepthook__(*error)
    window.show()
    app.exec()
