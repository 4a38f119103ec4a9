"""The last seconds of the flight. The axes stand still and the data moves, which keeps a frame cheap."""

import numpy as np
from PyQt6.QtCore import QRect, QRectF
from PyQt6.QtGui import QPainter

from safeflie.app.analysis import charts
from safeflie.app.operator.session import HISTORY
from safeflie.app.widgets import theme
from safeflie.app.widgets.drawing import round_up
from safeflie.app.widgets.plots import PlotStack
from safeflie.core.arrays import Array, Records

# The least that each chart shows; it grows to hold the data.
_RANGES = {
    charts.CORRECTION: (0.0, 2.0),
    charts.CLEARANCE: (0.0, 20.0),
    charts.MODEL_ERROR: (0.0, 100.0),
    charts.LOOP_TIME: (0.0, 1.0),
}
_INPUT_RANGE = (-5.0, 5.0)
_LARGEST = 1e6  # a user's controller may propose anything


class LivePlots(PlotStack):
    def __init__(self) -> None:
        super().__init__()
        self.lay_out(charts.LIVE, "time before now [s]")
        self.curves = [
            [self.add_curve(plot, trace.colour) for trace in chart.traces]
            for chart, plot in zip(charts.LIVE, self.plots, strict=True)
        ]
        self._ranges: dict[int, tuple[float, float]] = {}
        self._stale = False
        for index, plot in enumerate(self.plots):
            plot.setMouseEnabled(False, False)
            plot.setXRange(-HISTORY, 0, padding=0)
            self._fit(index, np.zeros(1))

    def show_records(self, records: Records) -> None:
        times = records["t"] - (records["t"][-1] if len(records) else 0)
        for index, chart in enumerate(charts.LIVE):
            values = np.clip([chart.values(records, trace) for trace in chart.traces], -_LARGEST, _LARGEST)
            self._fit(index, values)
            for curve, each in zip(self.curves[index], values, strict=True):
                curve.setData(times, each)

    def set_stale(self, stale: bool) -> None:
        if stale != self._stale:
            self._stale = stale
            self.scene().update()

    def drawForeground(self, painter: QPainter, area: QRectF | QRect) -> None:
        if self._stale:
            painter.fillRect(area, theme.tint(theme.WINDOW, 190))

    def _fit(self, index: int, values: Array) -> None:
        low, high = _RANGES.get(charts.LIVE[index], _INPUT_RANGE)
        least, most = np.fmin.reduce(values, None, initial=low), np.fmax.reduce(values, None, initial=high)
        wanted = (-round_up(-least) if least < 0 else 0.0), round_up(most)
        if low < 0:
            wanted = min(wanted[0], -wanted[1]), max(wanted[1], -wanted[0])
        if wanted != self._ranges.get(index):
            self._ranges[index] = wanted
            self.set_height_range(self.plots[index], *wanted)
