"""Small widgets, made the same way everywhere. Text given to them stays text."""

import html
from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import (
    QBoxLayout,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

Part = QWidget | QLayout | None  # None is a stretch of empty space
ON, OFF = Qt.CheckState.Checked, Qt.CheckState.Unchecked
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setProperty("role", role)
    made.setWordWrap(wrap)
    return made


def tooltip(text: str) -> str:
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def matches(search: str, text: str) -> bool:
    return all(word in text.lower() for word in search.lower().split())


def button(text: str, action: Callable[[], object], tip: str = "", *looks: str) -> QPushButton:
    """`looks` may be "primary" and "large"."""
    made = QPushButton(text)
    made.clicked.connect(lambda: action())
    made.setToolTip(tooltip(tip))
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setAutoDefault(False)
    for look in looks:
        made.setProperty(look, True)
    return made


def row(*parts: Part | tuple[Part, int], margin: int = 0) -> QBoxLayout:
    """A part paired with a number takes that share of the spare room."""
    return _fill(QHBoxLayout(), parts, margin)


def column(*parts: Part | tuple[Part, int], margin: int = 0) -> QBoxLayout:
    return _fill(QVBoxLayout(), parts, margin)


def _fill(layout: QBoxLayout, parts: tuple[Part | tuple[Part, int], ...], margin: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(6)
    for entry in parts:
        part, share = entry if isinstance(entry, tuple) else (entry, 0)
        if part is None:
            layout.addStretch(share or 1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, share)
        else:
            layout.addWidget(part, share)
    return layout


def holder(layout: QLayout, panel: bool = False) -> QFrame:
    frame = QFrame()
    frame.setProperty("panel", panel)
    frame.setLayout(layout)
    return frame


class Problem(QLabel):
    """Says what went wrong without a dialog in the way. Hidden while there is nothing to say."""

    def __init__(self, role: str = "problem") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setProperty("role", role)
        self.setWordWrap(True)
        self.setMinimumWidth(1)
        self.hide()

    def say(self, text: str = "") -> None:
        self.setText(text[:1000])
        self.setVisible(bool(text))


def file_to_open(parent: QWidget, title: str, kinds: str) -> Path | None:
    name = QFileDialog.getOpenFileName(parent, title, "", f"{kinds};;All files (*)")[0]
    return Path(name) if name else None


def file_to_write(parent: QWidget, title: str, suggestion: str) -> Path | None:
    """The writer refuses a file that exists, so the dialog does not offer to replace one."""
    suffix = Path(suggestion).suffix
    options = QFileDialog.Option.DontConfirmOverwrite
    name = QFileDialog.getSaveFileName(parent, title, suggestion, f"*{suffix}", options=options)[0]
    return Path(name if name.lower().endswith(suffix) else name + suffix) if name else None
