"""A training run's progress, with the newest value of each figure."""

import numpy as np
from PyQt6.QtGui import QPainter

from safeflie.app.analysis import palette
from safeflie.app.analysis.charts import Chart, Trace
from safeflie.app.widgets.drawing import round_range
from safeflie.app.widgets.plots import PlotStack
from safeflie.core.arrays import Records
from safeflie.training.progress import ROW

RETURN = Chart("Return of an episode", "", (Trace("return"),))
CORRECTION = Chart("Mean correction", "% of range", (Trace("correction"),), 100)
RESETS = Chart("Resets so far", "", (Trace("resets"),))
VIOLATIONS = Chart("Violations so far", "", (Trace("violations"),))
TRACKING = Chart("RMSE without noise", "cm", (Trace("rmse"),), 100)
OWN_REWARD = Chart("Return without noise", "", (Trace("evaluation_return"),))


class TrainingPlots(PlotStack):
    def begin(self, on_device: bool, own_reward: bool) -> None:
        """On the drone a reset begins each episode, so resets are the axis there."""
        self._on_device = on_device
        self.charts = (
            RETURN,
            CORRECTION,
            VIOLATIONS if on_device else RESETS,
            OWN_REWARD if own_reward else TRACKING,
        )
        self.lay_out(self.charts, "episode" if on_device else "steps [thousands]")
        self.curves = [self.add_curve(plot, palette.SKY) for plot in self.plots]
        self.show_rows(np.empty(0, ROW))

    def show_rows(self, rows: Records) -> None:
        along = rows["resets"] if self._on_device else rows["steps"] / 1e3
        for chart, plot, curve in zip(self.charts, self.plots, self.curves, strict=True):
            values = chart.scale * rows[chart.traces[0].field]
            times, values = along[np.isfinite(values)], values[np.isfinite(values)]
            if len(values) == 1:  # a curve needs two points to be seen
                times, values = times[0] + along[-1] * np.array([-0.02, 0.02]), np.repeat(values, 2)
            curve.setData(times, values)
            plot.setMouseEnabled(False, False)
            plot.setXRange(0, max(1.03 * along.max(initial=0), 4), padding=0)
            self.set_height_range(plot, *round_range(values.min(initial=0), values.max(initial=1)))

    def draw_moving(self, painter: QPainter) -> None:
        for chart, area, curve in zip(self.charts, self.areas, self.curves, strict=True):
            newest = [(value, palette.SKY) for value in curve.getData()[1][-1:]]
            self.draw_values(painter, area, newest, 0 if chart in (RESETS, VIOLATIONS) else 1)
