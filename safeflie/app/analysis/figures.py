"""Figures for a paper or a report, drawn by matplotlib on white. They need no display."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from safeflie.app.analysis import palette
from safeflie.app.analysis.charts import Chart, envelope, traces_of
from safeflie.app.analysis.comparison import METRICS, Comparison
from safeflie.app.analysis.flights import Flight, time_label, whole_span
from safeflie.app.analysis.stage import path_of
from safeflie.core.records.fields import Phase

WIDTH = 9.0  # inches
BINS = 1200
MOST_IN_LEGEND = 12
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # names and tags stay text
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


def render(figure: Figure, kind: str) -> bytes:
    """`kind` is png, svg or pdf."""
    picture = BytesIO()
    with rc_context(_STYLE):
        figure.savefig(picture, format=kind, dpi=160)
    return picture.getvalue()


@rc_context(_STYLE)
def signals_figure(
    comparison: Comparison,
    charts: Sequence[Chart],
    flights: Sequence[Flight] | None = None,
    span: tuple[float, float] | None = None,
) -> Figure:
    """`flights` and `span` narrow it to a part of the comparison."""
    flights = flights or comparison.flights
    start, end = span or whole_span(flights)
    figure = Figure((WIDTH, 1.0 + 1.15 * len(charts)), layout="constrained")
    stack = figure.subplots(len(charts), sharex=True, squeeze=False)[:, 0]
    for axes, chart in zip(stack, charts, strict=True):
        for flight, trace, colour in traces_of(chart, flights, comparison.colours):
            points = envelope(flight.times, flight.values(chart, trace), start, end, BINS)
            axes.plot(*points, color=colour, linewidth=0.8, label=trace.label)
        if len(flights) == 1 and len(chart.traces) > 1:
            axes.legend(
                loc="lower right", bbox_to_anchor=(1, 0.93), ncols=2, frameon=False, fontsize=8
            ).set_in_layout(False)
        if chart.limit is not None:
            axes.axhline(chart.limit, color=palette.VERMILION, linewidth=0.8, linestyle="--")
        axes.set_title((chart if len(flights) == 1 else chart.main_only).title, loc="left", fontsize=9, pad=3)
        axes.set_ylabel(chart.unit)
    stack[-1].set(xlim=(start, end), xlabel=time_label(flights))
    _legend(
        figure,
        _shade(list(stack), flights[0], start, end) if len(flights) == 1 else _series(comparison, flights),
    )
    return figure


@rc_context(_STYLE)
def paths_figure(comparison: Comparison) -> Figure:
    """The task from above and from the side; the whole flight, if it had no task."""
    figure = Figure((WIDTH, 2.9), layout="constrained")
    flights = comparison.flights
    arenas = {flight.config.arena for flight in flights if flight.config}
    for axes, up, title in zip(figure.subplots(1, 2), (1, 2), ("Top", "Side"), strict=True):
        for flight in flights:
            tasks = [span for span in flight.spans if span.phase == Phase.TASK]
            # A span ends at the first tick of the next, whose reference is already elsewhere.
            start, end = (tasks[0].start, tasks[-1].end - flight.dt / 2) if tasks else whole_span([flight])
            if flight is flights[0]:
                axes.plot(
                    *path_of(flight, start, end, 8000, "ref_")[:, [0, up]].T, ":k", linewidth=0.6, zorder=3
                )
            path = path_of(flight, start, end, 8000)
            axes.plot(path[:, 0], path[:, up], color=comparison.colours[flight], linewidth=0.7)
        for arena in arenas:
            size = np.subtract(arena.max, arena.min)
            corner = arena.min[0], arena.min[up]
            axes.add_patch(Rectangle(corner, size[0], size[up], fill=False, edgecolor=palette.VERMILION))
        axes.set(xlabel="x [m]", ylabel=f"{'xyz'[up]} [m]")
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_title(title, loc="left", fontsize=9)
    keys: list[Artist] = [Line2D([], [], color="k", linestyle=":", label="reference")]
    keys += [Line2D([], [], color=palette.VERMILION, label="arena")] if arenas else []
    _legend(figure, keys + _series(comparison, flights))
    return figure


@rc_context(_STYLE)
def metrics_figure(comparison: Comparison) -> Figure:
    """A bar for each group's mean, with its standard deviation and a dot for each flight."""
    figure = Figure((WIDTH, 4.2), layout="constrained")
    series = comparison.series
    for axes, metric in zip(figure.subplots(2, 3).flat, METRICS[1:7], strict=True):
        values = [[flight.metrics[metric.key] * metric.scale for flight in flights] for *_, flights in series]
        means, spreads = [each[0] for each in values], None
        if comparison.group_by:
            means = [group.mean(metric) * metric.scale for group in comparison.groups]
            spreads = [group.spread(metric) * metric.scale for group in comparison.groups]
            places = [place + 0.2 for place, each in enumerate(values) for _ in each]
            axes.plot(places, np.concatenate(values), "k.", markersize=3)
        axes.bar(range(len(series)), means, color=[colour for _, colour, _ in series], yerr=spreads)
        axes.set(
            xticks=[], ylabel=metric.unit or ("steps" if metric.key == "violations" else "sum of rewards")
        )
        axes.set_ylim(bottom=0)
        if not np.any(means):
            axes.set(ylim=(0, 1), yticks=[0])
            axes.text(0.5, 0.5, "none", ha="center", transform=axes.transAxes)
        axes.set_title(metric.title, loc="left", fontsize=9)
    _legend(figure, _series(comparison, comparison.flights))
    return figure


def _shade(stack: Sequence[Axes], flight: Flight, start: float, end: float) -> list[Artist]:
    keys: list[Artist] = []
    for phase in Phase:
        spans = [
            span for span in flight.spans if span.phase == phase and span.end > start and span.start < end
        ]
        if spans and (colour := palette.phase_colour(phase)):
            bars = [(span.start, span.end - span.start) for span in spans]
            for axes in stack:
                look = {
                    "color": colour,
                    "alpha": 0.12,
                    "linewidth": 0,
                    "transform": axes.get_xaxis_transform(),
                }
                limits = axes.get_ylim()
                axes.broken_barh(bars, (0, 1), **look)  # type: ignore[arg-type]
                axes.set_ylim(limits)
            keys.append(Patch(color=colour, alpha=0.25, label=phase.name.lower()))
    return keys


def _series(comparison: Comparison, shown: Sequence[Flight]) -> list[Artist]:
    keys: list[Artist] = [
        Patch(color=colour, label=name if len(name) < 40 else f"{name[:14]}…{name[-24:]}")
        for name, colour, flights in comparison.series
        if any(flight in shown for flight in flights)
    ]
    return keys if len(keys) <= MOST_IN_LEGEND else []


def _legend(figure: Figure, keys: list[Artist]) -> None:
    if keys:
        labels = [str(key.get_label()) for key in keys]
        per_row = min(len(keys), max(100 // (max(map(len, labels)) + 5), 1))
        figure.legend(keys, labels, loc="outside lower center", ncols=per_row, frameon=False)
