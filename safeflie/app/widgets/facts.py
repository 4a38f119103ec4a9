"""Names and values in two columns that wrap and scroll."""

from collections.abc import Iterable
from html import escape

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QTextEdit

from safeflie.app.widgets import theme
from safeflie.app.widgets.notes import MARKS, unbroken


class Facts(QTextEdit):
    def __init__(self) -> None:
        super().__init__()
        self.setReadOnly(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setStyleSheet(f"QTextEdit {{ background: {theme.PANEL}; }}")
        self.setMinimumHeight(44)

    def set_lines(self, lines: Iterable[tuple[str, str, str]]) -> None:
        """Each is a name, a Check's verdict or nothing, and a text. One that lacks name or text spans the row."""
        rows = []
        for name, verdict, text in lines:
            mark, colour = MARKS.get(verdict, ("", theme.MUTED))
            title, value = f"<span style='color:{colour}'>{mark}{escape(name)}</span>", escape(unbroken(text))
            if name and text:
                rows.append(f"<tr><td width='36%'>{title}</td><td width='64%'>{value}</td></tr>")
            else:
                rows.append(f"<tr><td colspan='2'><b>{title}</b>{value}</td></tr>")
        self.setHtml(f"<table width='100%' cellpadding='2'>{''.join(rows)}</table>" if rows else "")
