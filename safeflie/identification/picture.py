"""The picture beside a model file: the fit against the data, and the residual against the bound."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from safeflie.core.arrays import Array
from safeflie.core.files.documents import create
from safeflie.identification.fitting.checks import innovations_of
from safeflie.identification.fitting.flights import Identified
from safeflie.identification.fitting.response import AxisTrace
from safeflie.identification.recordings.stretch import SETTLING_TIME, Stretch

SHOWN = 20.0  # s of the fit, around its worst moment
MAX_POINTS = 3000  # of a line
_MEASURED, _MODEL, _TESTED, _BOUND, _HELD_OUT = "#444444", "#0072b2", "#009e73", "#d55e00", "#f0e442"


def draw(found: Identified, tested: Sequence[Stretch], path: Path) -> None:
    figure = Figure(figsize=(13, 7.5))
    figure.subplots_adjust(left=0.06, right=0.99, top=0.89, bottom=0.07, wspace=0.14, hspace=0.3)
    grid = figure.subplots(3, 2)
    for axis, (fit, residual) in enumerate(grid):
        _draw_fit(fit, found, axis)
        _draw_residual(residual, found, tested, axis)
    for top, bottom in zip(grid[0], grid[2], strict=True):
        if top.lines:
            top.legend(loc="lower left", bbox_to_anchor=(0, 1.13), ncols=4, frameon=False)
        bottom.set_xlabel("time, s")
    with create(path) as file:
        figure.savefig(file, format="png", dpi=110)


def _draw_fit(plot: Axes, found: Identified, axis: int) -> None:
    model = found.model
    motion = AxisTrace(found.parts, axis, model.dt)
    predicted = motion.predicted(model.axes[axis].response, model.delay)
    worst = motion.times[np.abs(predicted - motion.acceleration).argmax()]
    first = max(min(worst - SHOWN / 2, motion.times[-1] - SHOWN), motion.times[0])
    shown = (motion.times >= first) & (motion.times <= first + SHOWN)
    times = motion.times[shown]
    gaps = np.where(np.diff(times, prepend=times[0]) > 2 * model.dt, np.nan, 0)
    plot.plot(times, motion.acceleration[shown] + gaps, color=_MEASURED, linewidth=0.9, label="measured")
    plot.plot(times, predicted[shown] + gaps, color=_MODEL, linewidth=1.1, label="model")
    spans = [(each.start + SETTLING_TIME, len(each) * model.dt - SETTLING_TIME) for each in found.held_out]
    plot.broken_barh(
        spans, (0, 1), transform=plot.get_xaxis_transform(), color=_HELD_OUT, alpha=0.2, label="not fitted on"
    )
    plot.set(xlim=(times[0], times[-1] + model.dt), ylabel="acceleration, m/s²")
    plot.set_title(
        f"{'xyz'[axis]}: residual {found.residuals[axis]:.2f} m/s² RMS where not fitted",
        loc="left",
        fontsize=10,
    )


def _draw_residual(plot: Axes, found: Identified, tested: Sequence[Stretch], axis: int) -> None:
    model, name = found.model, "xyz"[axis]
    if np.isnan(found.margins[axis]):
        plot.text(0.5, 0.5, f"no bound along {name}", ha="center", transform=plot.transAxes)
        plot.set(xticks=[], yticks=[])
        return
    for stretches, colour, label in (
        (found.parts, _MEASURED, "source flights"),
        (tested, _TESTED, "test flights"),
    ):
        if stretches:
            times = np.concatenate([each.start + model.dt * np.arange(len(each)) for each in stretches])
            errors = 1000 * np.concatenate(innovations_of(model, stretches))[:, axis]
            plot.plot(*_envelope(times, errors), color=colour, linewidth=0.6, label=label)
    bound = 1000 * model.axes[axis].bound.innovation
    plot.axhline(bound, color=_BOUND, label="bound")
    plot.axhline(-bound, color=_BOUND)
    plot.set_ylabel("position residual, mm")
    plot.set_title(
        f"{name}: bound {bound:.1f} mm, margin {100 * found.margins[axis]:.1f} cm", loc="left", fontsize=10
    )


def _envelope(times: Array, values: Array) -> tuple[Array, Array]:
    """Few enough points to draw quickly, with every peak kept."""
    starts = np.arange(0, len(times), 1 + len(times) // MAX_POINTS)
    extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    return np.repeat(times[starts], 2), extremes.ravel()
