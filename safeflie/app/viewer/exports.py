"""The Export menu: what is on screen, as files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PyQt6.QtWidgets import QMenu, QPushButton

from safeflie.app.analysis import report
from safeflie.app.analysis.charts import Chart
from safeflie.app.analysis.comparison import Comparison
from safeflie.app.analysis.flights import Flight
from safeflie.app.widgets.parts import file_to_write
from safeflie.core.errors import InputError
from safeflie.core.files.documents import create

_PICTURES = ("png", "svg", "pdf")
# What can be exported, its title in the menu, and its formats.
EXPORTS = {
    "plots": ("The plots as shown", (*_PICTURES, "csv")),
    "paths": ("Paths from above and the side", _PICTURES),
    "metrics": ("Metrics", (*_PICTURES, "csv")),
    "report": ("Report", ("html",)),
}


class Showing(NamedTuple):
    comparison: Comparison
    flights: Sequence[Flight]
    charts: Sequence[Chart]
    span: tuple[float, float]


def export(what: str, showing: Showing, path: Path) -> None:
    """`what` is a key of EXPORTS, and the path's suffix one of its formats."""
    from safeflie.app.analysis import figures

    comparison, kind = showing.comparison, path.suffix.lower()[1:]
    if what == "plots" and not (showing.flights and showing.charts):
        raise InputError("nothing is plotted: tick a flight and a signal first")
    if what == "report":
        report.write_html(comparison, path)
    elif (what, kind) == ("plots", "csv"):
        report.write_signals_csv(showing.flights, showing.charts, showing.span, path)
    elif kind == "csv":
        report.write_table_csv(comparison, path)
    else:
        if what == "plots":
            figure = figures.signals_figure(comparison, showing.charts, showing.flights, showing.span)
        else:
            figure = (figures.paths_figure if what == "paths" else figures.metrics_figure)(comparison)
        picture = figures.render(figure, kind)
        with create(path) as file:
            file.write(picture)


class ExportButton(QPushButton):
    def __init__(self, showing: Callable[[], Showing], complain: Callable[[str], None]) -> None:
        super().__init__("Export")
        self._showing, self._complain = showing, complain
        self.choices = QMenu(self)
        for what, (title, kinds) in EXPORTS.items():
            formats = QMenu(title, self.choices)
            self.choices.addMenu(formats)
            for kind in kinds:
                formats.addAction(f"{kind.upper()}…", partial(self._ask, what, kind))
        self.setMenu(self.choices)
        self.setMinimumWidth(84)

    def _ask(self, what: str, kind: str) -> None:
        if path := file_to_write(self, "Export", f"{what}.{kind}"):
            try:
                export(what, self._showing(), path)
            except (InputError, OSError) as error:
                self._complain(str(error))
