"""The chosen signals of the shown flights, with one zoom and one cursor for all."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QLineF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QPainter, QPaintEvent, QPixmap
from pyqtgraph.GraphicsScene.mouseEvents import MouseClickEvent

from safeflie.app.analysis import palette
from safeflie.app.analysis.charts import Chart, Trace, envelope
from safeflie.app.analysis.flights import Flight, references_among, time_label, whole_span
from safeflie.app.viewer.shading import place, shade_phases
from safeflie.app.widgets import theme
from safeflie.app.widgets.drawing import pen, round_range
from safeflie.app.widgets.plots import PlotStack

SHORTEST = 0.1  # s, the furthest that one can zoom in
MANY = 8  # flights; more are drawn thinner and coarser


class ReviewPlots(PlotStack):
    """The curves are drawn into a picture when they change, so moving the cursor costs the same for any log."""

    span_changed = pyqtSignal(float, float)
    time_chosen = pyqtSignal(float)

    def __init__(self) -> None:
        super().__init__()
        self.span, self._whole, self._time = (0.0, 1.0), (0.0, 1.0), 0.0
        self.charts: Sequence[Chart] = ()
        self.curves: list[list[tuple[pg.PlotCurveItem, Flight, Trace]]] = []
        self._focus: Flight | None = None
        self._picture: QPixmap | None = None
        self._zooming = False
        self.scene().changed.connect(self._forget_picture)
        self.scene().sigMouseClicked.connect(self._clicked)

    def show_flights(
        self, charts: Sequence[Chart], flights: Sequence[Flight], colours: Mapping[Flight, str]
    ) -> None:
        """One flight shows all of a chart's traces. Several show the main one in their colours, and the reference."""
        self.charts = charts if len(flights) == 1 else [chart.main_only for chart in charts]
        self._whole, self.curves = whole_span(flights), []
        self.lay_out(self.charts, time_label(flights))
        for chart, plot in zip(charts, self.plots, strict=True):
            if len(flights) == 1:
                drawn = [(flights[0], trace, trace.colour) for trace in chart.traces]
            else:
                followers = references_among(flights) if chart.reference else []
                drawn = [(flight, chart.traces[0], theme.TEXT) for flight in followers]
                drawn += [(flight, chart.traces[-1], colours[flight]) for flight in flights]
            thin = len(flights) > MANY
            self.curves.append(
                [(self.add_curve(plot, ink, thin), flight, trace) for flight, trace, ink in drawn]
            )
        for plot in self.plots:
            plot.setMouseEnabled(True, False)
            plot.setLimits(xMin=self._whole[0], xMax=self._whole[1], minXRange=SHORTEST)
            plot.sigXRangeChanged.connect(lambda _, span: self.zoom(*span))
        self.zoom(*self.span)

    def set_focus(self, flight: Flight | None) -> None:
        """The flight whose phases are shaded and whose values are read out."""
        self._focus = flight
        for curves in self.curves:
            for curve, owner, _ in curves:
                curve.setZValue(owner is flight)
        self._forget_picture()

    def set_time(self, time: float) -> None:
        self._time = time
        self.viewport().update()

    def zoom(self, start: float = -np.inf, end: float = np.inf) -> None:
        """Show these times, or as nearly as the flights allow."""
        if self._zooming:
            return
        first, last = self._whole
        width = min(max(end - start, SHORTEST), last - first)
        start = min(max(start, first), last - width)
        self.span, self._zooming = (start, start + width), True
        bins = max(self.width(), 400) // (2 if len(self.curves and self.curves[0]) > MANY else 1)
        for chart, plot, curves in zip(self.charts, self.plots, self.curves, strict=True):
            plot.setXRange(*self.span, padding=0)
            seen = [] if chart.limit is None else [chart.limit]
            for curve, flight, trace in curves:
                times, values = envelope(flight.times, flight.values(chart, trace), *self.span, bins)
                curve.setData(times, values)
                if len(finite := values[np.isfinite(values)]):
                    seen += [finite.min(), finite.max()]
            self.set_height_range(plot, *round_range(min(seen, default=0), max(seen, default=1)))
        self._zooming = False
        self._forget_picture()
        self.span_changed.emit(*self.span)

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio = self.devicePixelRatioF()
        if self._picture is None or self._picture.size() != self.viewport().size() * ratio:
            self._picture = self._draw_picture(ratio)
        with QPainter(self.viewport()) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setFont(theme.font(11))
            for chart, plot, area in zip(self.charts, self.plots, self._areas(), strict=True):
                self._draw_cursor(painter, chart, area, plot.viewRect().height())

    def _draw_picture(self, ratio: float) -> QPixmap:
        picture = QPixmap(self.viewport().size() * ratio)
        picture.setDevicePixelRatio(ratio)
        with QPainter(picture) as painter:
            self.render(painter, QRectF(self.viewport().rect()), self.viewport().rect())
            for area in self._areas() if self._focus else ():
                shade_phases(
                    painter, area, self.span, self._focus.spans if self._focus else (), 30, names=False
                )
        return picture

    def _draw_cursor(self, painter: QPainter, chart: Chart, area: QRectF, extent: float) -> None:
        if self.span[0] <= self._time <= self.span[1]:
            x = place(self._time, area, self.span)
            painter.setPen(pen(palette.YELLOW))
            painter.drawLine(QLineF(x, area.top(), x, area.bottom()))
        if flight := self._focus:
            index = flight.index_at(self._time)
            values = (flight.values(chart, trace)[index] for trace in chart.traces)
            digits = max(3 - int(np.floor(np.log10(extent))), 0)
            text = "   ".join("–" if np.isnan(value) else f"{value:.{digits}f}" for value in values)
            painter.setPen(QColor(palette.YELLOW))
            painter.drawText(area.translated(0, -16), Qt.AlignmentFlag.AlignRight, text)

    def _areas(self) -> list[QRectF]:
        boxes = (plot.getViewBox().sceneBoundingRect() for plot in self.plots)
        return [self.viewportTransform().mapRect(box) for box in boxes]

    def _forget_picture(self) -> None:
        self._picture = None
        self.viewport().update()

    def _clicked(self, click: MouseClickEvent) -> None:
        if click.double():
            self.zoom()
        elif self.plots:
            self.time_chosen.emit(self.plots[0].getViewBox().mapSceneToView(click.scenePos()).x())
