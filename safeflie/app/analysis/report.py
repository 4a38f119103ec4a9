"""`safeflie.report`: flights compared, as data, figures and files. The command and the viewer write theirs here."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safeflie.app.analysis import charts, sheets
from safeflie.app.analysis.comparison import Comparison, group_key
from safeflie.app.analysis.flights import open_flights, variables_of, whole_span, with_data
from safeflie.app.analysis.outcomes import UNFIT
from safeflie.core.errors import InputError, nearest
from safeflie.core.files.documents import create, refuse_existing, to_json
from safeflie.core.paper.layout import PICTURES, Layout, parse_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURES = "signals", "paths", "metrics"
KINDS = "html", "htm", "json", "csv", "tex", *PICTURES
Flown = Path | str | Mapping[str, Any]  # a log, a folder of them, or the summary that `fly` returned
Names = str | Iterable[str]


@dataclass(frozen=True)
class Report:
    comparison: Comparison
    signals: Sequence[charts.Chart] = ()  # by default, the usual ones that the flights have
    span: tuple[float, float] | None = None  # s; by default, the task

    @property
    def data(self) -> dict[str, Any]:
        """What `report --json` prints."""
        return self.comparison.as_data()

    def _repr_html_(self) -> str:
        """The page, for a notebook. In a frame of its own, its style leaves the notebook's alone."""
        page = escape(self._content("html", FIGURES[0]).decode())
        look = "width: 100%; height: 640px; border: 0; background: white"
        return f'<iframe sandbox srcdoc="{page}" style="{look}"></iframe>'

    def latex(self) -> str:
        return sheets.latex_table(self.comparison)

    def figure(self, name: str = "signals") -> "Figure":
        """A matplotlib figure at its printed size: one of FIGURES."""
        from safeflie.app.analysis import figures

        comparison, name = self.comparison, _one_of(name, FIGURES, "figure")
        if not (comparison.counted if name == "metrics" else comparison.drawn):
            raise InputError("every flight is left out, so there is nothing to draw")
        if name == "metrics":
            return figures.metrics_figure(comparison)
        if name == "paths":
            if not any(flight.has(charts.POSITIONS[0]) for flight in comparison.drawn):
                raise InputError("these flights have no positions, so there are no paths to draw")
            return figures.paths_figure(comparison)
        return figures.signals_figure(comparison, self._charts, self.span)

    def write(self, path: Path | str, figure: str | None = None) -> None:
        """The suffix says what: a page, the table, or a figure. As CSV, the figure `signals` is its ticks."""
        kind = check_output(path := Path(path))
        if kind == "csv":
            flights = self.comparison.drawn
            ticks = sheets.signal_rows(flights, self._charts, self.span or whole_span(flights))
            with create(path) as file:
                sheets.write_csv(file, ticks if figure == "signals" else sheets.table_rows(self.comparison))
            return
        content = self._content(kind, figure or FIGURES[0])
        with create(path) as file:
            file.write(content)

    def _content(self, kind: str, figure: str) -> bytes:
        if kind == "json":
            return f"{to_json(self.data)}\n".encode()
        if kind == "tex":
            return self.latex().encode(errors="replace")
        from safeflie.app.analysis.page import page_of
        from safeflie.core.paper.figures import render

        if kind in PICTURES:
            return render(self.figure(figure), kind)
        wide = replace(self.comparison, layout=replace(self.comparison.layout, columns=2))
        return page_of(wide, self.signals).encode(errors="replace")

    @property
    def _charts(self) -> Sequence[charts.Chart]:
        return self.signals or with_data(charts.REVIEW, self.comparison.drawn)


def report(
    logs: Flown | Iterable[Flown],
    out: Path | str | None = None,
    *,
    group_by: str | None = None,
    include: Names = (),
    exclude: Names = (),
    figure: str | None = None,
    signals: Names = (),
    span: tuple[float, float] | None = None,
    width: int = 2,
    labels: Mapping[Any, str] | Iterable[str] = (),
    columns: str | None = None,
) -> Report:
    """Compare the flights in these files and folders, and write `out` if it is given. See docs/viewer.md."""
    key = None if group_by is None else group_key(group_by)
    wanted = {_one_of(name, ("all", *UNFIT), "outcome") for name in _listed(include)}
    figure = figure and _one_of(figure, FIGURES, "figure")
    if out is not None:
        check_output(Path(out))
    if span is not None and not -1e9 < span[0] < span[1] < 1e9:
        raise InputError(f"the span runs from {span[0]:g} to {span[1]:g} s; its start must come first")
    paths = [_log_of(one) for one in ([logs] if isinstance(logs, str | os.PathLike | Mapping) else logs)]
    if not (flights := open_flights(paths, columns)):
        raise InputError("no flights are given")

    choices = {flight: True for flight in flights if wanted & {"all", flight.outcome}}
    by_name = {flight.name: flight for flight in flights}
    for name in _listed(exclude):
        if name not in by_name:
            raise InputError(f"no flight is named '{name[:80]}' (did you mean '{nearest(name, by_name)}'?)")
        choices[by_name[name]] = False
    texts = (
        [f"{name}={text}" for name, text in labels.items()]
        if isinstance(labels, Mapping)
        else _listed(labels)
    )
    names = [series.name for series in Comparison(flights, key).all_series]
    comparison = Comparison(flights, key, choices, Layout(width, parse_labels(texts, names)))
    made = Report(
        comparison, [charts.chart_named(name, variables_of(flights)) for name in _listed(signals)], span
    )
    if out is not None:
        made.write(out, figure)
    return made


def check_output(path: Path) -> str:
    """Its kind."""
    refuse_existing(path)
    if (kind := path.suffix.lower()[1:]) not in KINDS:
        raise InputError(f"{path}: a report is written as .html; .json, .csv or .tex; or .pdf, .svg or .png")
    return kind


def _log_of(flown: Flown) -> Path:
    if not (log := flown.get("log") if isinstance(flown, Mapping) else flown):
        raise InputError('that flight left no log to report on; fly it with log="NAME.mcap"')
    return Path(log)


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _one_of(name: str, known: Sequence[str], what: str) -> str:
    if (word := name.strip().lower().replace("-", " ").replace("_", " ")) not in known:
        raise InputError(f"unknown {what} '{name[:60]}'; there are {', '.join(known)}")
    return word
