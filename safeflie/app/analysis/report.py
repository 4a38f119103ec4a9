"""A comparison as files: one HTML page that needs nothing else, and tables for a spreadsheet."""

import csv
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from io import TextIOWrapper
from pathlib import Path

import numpy as np

from safeflie import __version__
from safeflie.app.analysis import charts
from safeflie.app.analysis.comparison import HEADINGS, METRICS, Comparison, differing_keys, settings_of
from safeflie.app.analysis.flights import Flight
from safeflie.core.files.documents import create
from safeflie.core.files.tables import spreadsheet_text

_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; color: #1c222b; max-width: 1120px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block; overflow-x: auto }
th, td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #dde2e8 }
td { white-space: nowrap }
th:first-child, td:first-child, .text th, .text td { text-align: left }
.text td { white-space: pre-wrap }
tr.mean { font-weight: bold; background: #f1f4f7 }
.notice { background: #fdf3d7; padding: 6px 10px }
img { width: 100%; max-width: 1000px }
"""


def write_html(comparison: Comparison, path: Path) -> None:
    from safeflie.app.analysis import figures

    flights = comparison.flights
    drawn = [("Metrics", figures.metrics_figure(comparison))] if len(flights) > 1 else []
    drawn.append(("Paths", figures.paths_figure(comparison)))
    drawn.append(("Signals", figures.signals_figure(comparison, with_data(charts.REPORT, flights))))
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>safeflie report</title>',
        f'<meta name="generator" content="safeflie {__version__}"><style>{_STYLE}</style>',
        f"<h1>{escape(flights[0].name) if len(flights) == 1 else f'{len(flights)} flights'}</h1>",
        *(f'<p class="notice">{escape(notice)}</p>' for notice in comparison.notices),
        _metrics_table(comparison),
        "<p>Tracking and corrections cover the task, violations the whole flight. "
        "A spread is the sample standard deviation.</p>",
    ]
    for title, figure in drawn:
        picture = b64encode(figures.render(figure, "png")).decode()
        parts.append(f'<h2>{title}</h2><img alt="{title}" src="data:image/png;base64,{picture}">')
    parts += ["<h2>Flights</h2>", _details_table(flights), "</html>\n"]
    with create(path) as file:
        file.write("\n".join(parts).encode(errors="replace"))


def with_data(wanted: Sequence[charts.Chart], flights: Sequence[Flight]) -> list[charts.Chart]:
    """Those of the charts that some flight has a signal for; the first, if none has."""
    return [
        chart
        for chart in wanted
        if any(np.isfinite(flight.values(chart, chart.traces[-1])).any() for flight in flights)
    ] or list(wanted[:1])


def _cells(tag: str, texts: Iterable[object]) -> str:
    return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for text in texts)


def _metrics_table(comparison: Comparison) -> str:
    lines = [f"<tr>{_cells('th', HEADINGS)}</tr>"]
    for (name, *figures), colour, flight in comparison.rows():
        first = f'<td><span style="color:{colour}">■</span> {escape(name)}</td>'
        lines.append(f'<tr class="{"flight" if flight else "mean"}">{first}{_cells("td", figures)}</tr>')
    return "<table>\n" + "\n".join(lines) + "\n</table>"


def _details_table(flights: Sequence[Flight]) -> str:
    keys = list(dict.fromkeys(["backend", "controller", "log.tag", "log.note", *differing_keys(flights)]))
    lines = [f"<tr>{_cells('th', ['Flight', 'Started', *keys, 'Faults'])}</tr>"]
    for flight in flights:
        settings = settings_of(flight)
        faults = "\n".join(
            f"{event.t:.1f} s: {event.text}" for event in flight.story if event.kind == "fault"
        )
        started = flight.log.metadata.get("started", "")
        lines.append(
            f"<tr>{_cells('td', [flight.name, started, *(settings.get(key, '') for key in keys), faults])}</tr>"
        )
    return '<table class="text">\n' + "\n".join(lines) + "\n</table>"


def write_table_csv(comparison: Comparison, path: Path) -> None:
    """A row for each flight, then each group's mean and standard deviation. Numbers keep every digit."""
    rows: list[list[object]] = [["flight", "group", "outcome", *(metric.heading for metric in METRICS)]]
    for group in comparison.groups:
        for flight in group.flights:
            figures = (flight.metrics[metric.key] * metric.scale for metric in METRICS)
            rows.append([flight.name, group.name, flight.metrics["outcome"], *figures])
    for group in comparison.groups:
        for name, figure in ("mean", group.mean), ("std", group.spread):
            rows.append([name, group.name, "", *(figure(metric) * metric.scale for metric in METRICS)])
    _write_csv(path, rows)


def write_signals_csv(
    flights: Sequence[Flight], shown: Sequence[charts.Chart], span: tuple[float, float], path: Path
) -> None:
    """Every tick of the charts' signals within `span`, flight after flight, in the log's own units."""
    fields = list(dict.fromkeys(trace.field for chart in shown for trace in chart.traces))

    def rows() -> Iterable[Sequence[object]]:
        yield ["flight", "time", *fields]
        for flight in flights:
            inside = slice(*np.searchsorted(flight.times, (span[0] - 1e-9, span[1] + 1e-9)))
            values = [flight.times[inside].round(9), *(flight.records[field][inside] for field in fields)]
            yield from ([flight.name, *each] for each in np.column_stack(values).tolist())

    _write_csv(path, rows())


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with create(path) as raw, TextIOWrapper(raw, "utf-8-sig", "replace", newline="") as file:
        csv.writer(file).writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    return spreadsheet_text(value) if isinstance(value, str) else "" if value != value else value
