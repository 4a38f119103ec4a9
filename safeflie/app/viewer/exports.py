"""The Export menu: what is on screen, as files."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtGui import QAction, QActionGroup
from PyQt6.QtWidgets import QMenu, QPushButton

from safeflie.app.analysis.report import Report
from safeflie.app.widgets.parts import file_to_write
from safeflie.core.errors import InputError, message_of
from safeflie.core.paper.layout import PICTURES, WIDTHS

# What can be exported, its title in the menu, and its formats.
EXPORTS = {
    "signals": ("The plots as shown", (*PICTURES, "csv")),
    "paths": ("Paths from above and the side", PICTURES),
    "metrics": ("Metrics", PICTURES),
    "table": ("Table", ("tex", "csv", "json")),
    "report": ("Report", ("html",)),
}


class ExportButton(QPushButton):
    def __init__(self, showing: Callable[[int], Report], complain: Callable[[str], None]) -> None:
        """`showing` is given the width in columns."""
        super().__init__("Export")
        self._showing, self._complain = showing, complain
        self.actions_by_file: dict[str, QAction] = {}
        menu = QMenu(self)
        for what, (title, kinds) in EXPORTS.items():
            menu.addMenu(formats := QMenu(title, menu))
            for kind in kinds:
                action = QAction("LaTeX…" if kind == "tex" else f"{kind.upper()}…", formats)
                action.triggered.connect(partial(self._ask, what, kind))
                formats.addAction(action)
                self.actions_by_file[f"{what}.{kind}"] = action
        menu.addSeparator()
        self.widths, either = {}, QActionGroup(self)
        for count, words in zip(WIDTHS, ("One column", "Two columns"), strict=True):
            self.widths[count] = action = QAction(f"{words} wide ({WIDTHS[count]:g} in)", either)
            action.setCheckable(True)
            action.setChecked(True)
            menu.addAction(action)
        self.setMenu(menu)
        self.setMinimumWidth(84)

    @property
    def columns(self) -> int:
        return next(count for count, action in self.widths.items() if action.isChecked())

    def _ask(self, what: str, kind: str, _: bool = False) -> None:
        report = self._showing(self.columns)
        if what == "signals" and not report.signals:
            self._complain("nothing is plotted: tick a signal first")
        elif path := file_to_write(self, "Export", f"{what}.{kind}"):
            try:
                report.write(path, what)
            except (InputError, OSError) as error:
                self._complain(message_of(error))
