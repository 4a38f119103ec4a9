"""A scrolling list of short lines that wrap, each with a mark."""

from collections.abc import Iterable, Sequence
from html import escape

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QTextCursor
from PyQt6.QtWidgets import QFrame, QTextEdit

from safeflie.app.analysis import palette
from safeflie.app.widgets import theme

Line = Sequence[str]
MAX_LINES = 300
MARKS = {"ok": ("✓ ", palette.SKY), "warning": ("! ", palette.YELLOW), "failed": ("✕ ", theme.ALARM)}


def unbroken(text: str) -> str:
    """Cut to a length that can be shown, and with U+2060 to keep each unit on one line."""
    return text[:2000].replace("m/s", "m/\u2060s")


class Notes(QTextEdit):
    """Each line is a name, a Check's verdict or nothing, and a text. They may stand in two `columns`."""

    def __init__(self, placeholder: str = "", columns: bool = False) -> None:
        super().__init__()
        self._lines: list[Line] | None = []
        self._columns = columns
        if not columns and (document := self.document()):
            document.setMaximumBlockCount(MAX_LINES)
        self.setReadOnly(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setPlaceholderText(placeholder)
        self.setStyleSheet(f"QTextEdit {{ background: {theme.PANEL}; }}")
        self.setMinimumHeight(44)

    def add(self, *line: str) -> None:
        self._lines = None
        self.append(self._row(*line))
        self.moveCursor(QTextCursor.MoveOperation.End)
        self.moveCursor(QTextCursor.MoveOperation.StartOfBlock)  # of a long line, the beginning is in view

    def set_lines(self, lines: Iterable[Line]) -> None:
        if (wanted := list(lines)) != self._lines:
            self._lines, rows = wanted, "".join(self._row(*line) for line in wanted)
            self.setHtml(
                f"<table width='100%' cellpadding='1'>{rows}</table>" if self._columns and rows else rows
            )

    def _row(self, name: str, verdict: str, text: str) -> str:
        mark, colour = MARKS.get(verdict, ("", theme.MUTED))
        title, value = f"<span style='color:{colour}'>{mark}{escape(name)}</span>", escape(unbroken(text))
        if not self._columns:
            return f"<div style='white-space: pre-wrap'>{title}{'  ' * bool(name)}{value}</div>"
        if name and text:
            return f"<tr><td width='36%'>{title}</td><td width='64%'>{value}</td></tr>"
        return f"<tr><td colspan='2'><b>{title}</b>{value}</td></tr>"
