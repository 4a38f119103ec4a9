"""A scrolling list of short lines that wrap, each with a mark."""

from collections.abc import Iterable

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor, QTextCharFormat, QTextCursor
from PyQt6.QtWidgets import QFrame, QPlainTextEdit

from safeflie.app.analysis import palette
from safeflie.app.widgets import theme

MAX_LINES = 300
MARKS = {"ok": ("✓ ", palette.SKY), "warning": ("! ", palette.YELLOW), "failed": ("✕ ", theme.ALARM)}


def unbroken(text: str) -> str:
    """Cut to a length that can be shown, and with U+2060 to keep each unit on one line."""
    return text[:2000].replace("m/s", "m/\u2060s")


class Notes(QPlainTextEdit):
    def __init__(self, placeholder: str = "") -> None:
        super().__init__()
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setMaximumBlockCount(MAX_LINES)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setPlaceholderText(placeholder)
        self.setStyleSheet(f"QPlainTextEdit {{ background: {theme.PANEL}; }}")
        self.setMinimumHeight(44)
        self._lines: list[tuple[str, str, str]] = []

    def add(self, name: str, verdict: str, text: str) -> None:
        """`verdict` is a Check's, or empty for a plain line."""
        mark, colour = MARKS.get(verdict, ("", theme.MUTED))
        cursor = self.textCursor()
        cursor.movePosition(QTextCursor.MoveOperation.End)
        if cursor.position():
            cursor.insertBlock()
        for part, ink in (f"{mark}{name}  " if name else mark, colour), (unbroken(text), theme.TEXT):
            look = QTextCharFormat()
            look.setForeground(QColor(ink))
            cursor.insertText(part, look)
        self.setTextCursor(cursor)

    def set_lines(self, lines: Iterable[tuple[str, str, str]]) -> None:
        if (wanted := list(lines)) != self._lines:
            self._lines = wanted
            self.clear()
            for line in wanted:
                self.add(*line)
            self.moveCursor(QTextCursor.MoveOperation.Start)
