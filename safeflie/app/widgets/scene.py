"""The arena and the drone's path in 3-D, from above or from the side. Drawn by QPainter, so without OpenGL."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent, QWheelEvent
from PyQt6.QtWidgets import QWidget

from safeflie.app.analysis import palette
from safeflie.app.analysis.stage import Stage
from safeflie.app.widgets import theme
from safeflie.app.widgets.drawing import draw_segments, pen, segments_of, ticks
from safeflie.app.widgets.parts import column, row
from safeflie.core.arrays import Array

View = Literal["3-D", "Top", "Side"]
_ANGLES = {"3-D": (0.45, 0.4), "Top": (0.0, math.pi / 2), "Side": (0.0, 0.0)}  # azimuth and elevation, rad
_AXES = {"Top": (0, 1), "Side": (0, 2)}
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_EDGES = [(a, b) for a in range(8) for b in range(a) if abs(_CORNERS[a] - _CORNERS[b]).sum() == 1]
_DASHED, _CENTRED = Qt.PenStyle.DashLine, Qt.AlignmentFlag.AlignCenter
_NO_POINTS: Array = np.empty((0, 3))


@dataclass(frozen=True, eq=False)
class Trail:
    points: Array  # (n, 3); the drone is at the last
    corrections: Array | None = None  # (n,), to colour it by
    colour: str = theme.TEXT  # of the drone, and of a trail without corrections


def _corners(box: Array) -> Array:
    return box[np.arange(3), _CORNERS]


class Scene(QWidget):
    """One view. Dragging turns the 3-D one, the wheel zooms, and a double click resets both."""

    def __init__(self, view: View) -> None:
        super().__init__()
        self._view, self._stage = view, Stage()
        self._angles, self._zoom, self._grip = _ANGLES[view], 1.0, QPointF()
        self._trails: Sequence[Trail] = ()
        self._plan, self._target = _NO_POINTS, _NO_POINTS
        self._stale = ""
        self._backdrop: QPixmap | None = None
        self.setMinimumSize(150, 110)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def set_stage(self, stage: Stage) -> None:
        self._stage = stage
        self._redraw()

    def show_motion(self, trails: Sequence[Trail], plan: Array, target: Array, stale: str) -> None:
        self._trails, self._plan, self._target, self._stale = trails, plan, target, stale
        self.update()

    def _redraw(self) -> None:
        self._backdrop = None
        self.update()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._redraw()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self._grip = event.position()

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event and self._view == "3-D":
            moved, self._grip = event.position() - self._grip, event.position()
            azimuth, elevation = self._angles
            self._angles = azimuth - moved.x() / 150, min(max(elevation + moved.y() / 150, 0), math.pi / 2)
            self._redraw()

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        self._angles, self._zoom = _ANGLES[self._view], 1.0
        self._redraw()

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            self._zoom = min(max(self._zoom * 1.001 ** event.angleDelta().y(), 0.3), 6)
            self._redraw()

    def project(self, points: Array) -> Array:
        """From metres to pixels."""
        return points @ self._projection + self._origin

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self._backdrop is None or self._backdrop.devicePixelRatio() != self.devicePixelRatioF():
            self._aim()
            self._backdrop = self._draw_backdrop()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setClipRect(self._frame)
            self._draw_motion(painter)
            if self._stale:
                painter.setClipping(False)
                painter.fillRect(self.rect(), theme.tint(theme.WINDOW, 190))
                painter.setPen(QColor(palette.ORANGE))
                painter.setFont(theme.font(22 if self._view == "3-D" else 13, bold=True))
                painter.drawText(self.rect(), _CENTRED, self._stale)

    def _aim(self) -> None:
        flat = self._view in _AXES
        self._frame = QRectF(self.rect()).adjusted(*((38, 22, -8, -20) if flat else (2, 22, -2, -24)))
        (sin_a, sin_e), (cos_a, cos_e) = np.sin(self._angles), np.cos(self._angles)
        axes = np.array([[cos_a, sin_a, 0], [sin_a * sin_e, -cos_a * sin_e, -cos_e]]).T  # right and down
        self._extent = self._stage.extent
        seen = _corners(self._extent) @ axes
        room = np.array([self._frame.width(), self._frame.height()]) - (14 if flat else (130, 50))
        self._scale = self._zoom * float(np.min(np.maximum(room, 20) / np.ptp(seen, axis=0)))
        self._projection, centre = axes * self._scale, self._frame.center()
        self._origin = np.array([centre.x(), centre.y() - (0 if flat else 10)]) - self._scale * seen.mean(0)

    def _draw_backdrop(self) -> QPixmap:
        ratio, stage = self.devicePixelRatioF(), self._stage
        pixmap = QPixmap(self.size() * ratio)
        pixmap.setDevicePixelRatio(ratio)
        pixmap.fill(QColor(theme.PANEL))
        with QPainter(pixmap) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(theme.font(11, bold=True))
            painter.setPen(QColor(theme.TEXT))
            painter.drawText(8, 15, self._view)
            painter.setFont(theme.font(10))
            if self._view in _AXES:
                self._draw_axes(painter)
            else:
                self._draw_floor(painter)
                self._draw_legend(painter)
            painter.setClipRect(self._frame)
            for box, stroke in (
                (stage.tightened, pen(palette.ORANGE, 1, _DASHED)),
                (stage.arena, pen(palette.VERMILION, 1.5)),
            ):
                if box is not None:
                    draw_segments(painter, self.project(_corners(box))[_EDGES], stroke)
            draw_segments(painter, segments_of(self.project(stage.reference)), pen(palette.GREY, 0))
            for points, colour in stage.paths:  # hairlines are drawn many times faster than wider lines
                faint = QColor(colour).darker(170 if stage.shaded else 115)
                draw_segments(painter, segments_of(self.project(points)), pen(faint, 0))
        return pixmap

    def _draw_axes(self, painter: QPainter) -> None:
        frame, (across, up) = self._frame, _AXES[self._view]
        (left, right), (top, bottom) = (frame.left(), frame.right()), (frame.top(), frame.bottom())
        x0, y0 = self._origin
        for value in ticks((left - x0) / self._scale, (right - x0) / self._scale, 38 / self._scale):
            x = x0 + value * self._scale
            draw_segments(painter, np.array([[[x, top], [x, bottom]]]), pen(theme.FIELD))
            _write(painter, (x, bottom + 9), f"{value:g}")
        for value in ticks((y0 - bottom) / self._scale, (y0 - top) / self._scale, 24 / self._scale):
            y = y0 - value * self._scale
            draw_segments(painter, np.array([[[left, y], [right, y]]]), pen(theme.FIELD))
            _write(painter, (left - 17, y), f"{value:g}")
        _write(painter, (right - 48, 11), f"↑ {'xyz'[up]} [m]  → {'xyz'[across]} [m]")

    def _draw_floor(self, painter: QPainter) -> None:
        """A grid under the scene, numbered along its two near edges, and a ruler up its leftmost corner."""
        extent, step = self._extent, 42 / self._scale
        floor = _corners(extent)[::2]
        pixels = self.project(floor)
        near, leftmost = floor[pixels[:, 1].argmax()], floor[pixels[:, 0].argmin()]
        for axis in 0, 1:
            other = 1 - axis
            outward = self._projection[other] * np.sign(near[other] - extent[other].mean())
            outward /= max(float(np.linalg.norm(outward)), 1e-9)
            on_edge = near.copy()
            for value in ticks(extent[axis, 0], extent[axis, 1], step):
                on_edge[axis] = value
                line = np.array([on_edge, on_edge])
                line[:, other] = extent[other]
                draw_segments(painter, self.project(line)[None], pen(theme.FIELD))
                _write(painter, self.project(on_edge) + 17 * outward, f"{value:g}")
            on_edge[axis] = extent[axis].mean()
            _write(painter, self.project(on_edge) + 42 * outward + (0, 9), f"{'xy'[axis]} [m]")
        draw_segments(painter, segments_of(pixels[[0, 1, 3, 2, 0]]), pen(theme.LINE))
        ruler = self.project(np.array([leftmost, [*leftmost[:2], extent[2, 1]]]))
        draw_segments(painter, ruler[None], pen(theme.LINE))
        for value in ticks(extent[2, 0], extent[2, 1], 0.7 * step):
            _write(painter, self.project(np.array([*leftmost[:2], value])) - (16, 0), f"{value:g}")
        _write(painter, ruler[1] - (16, 15), "z [m]")

    def _draw_legend(self, painter: QPainter) -> None:
        x, y = 8.0, self.height() - 12.0
        entries = [
            ("arena", pen(palette.VERMILION, 1.5), self._stage.arena is not None),
            ("tightened", pen(palette.ORANGE, 1, _DASHED), self._stage.tightened is not None),
            ("reference", pen(palette.GREY), len(self._stage.reference) > 0),
            ("plan", pen(palette.PURPLE, 2.5), self._stage.planned),
        ]
        for text, stroke in (entry[:2] for entry in entries if entry[2]):
            draw_segments(painter, np.array([[[x, y], [x + 16, y]]]), stroke)
            width = painter.fontMetrics().horizontalAdvance(text)
            _write(painter, (x + 20 + width / 2, y), text)
            x += width + 32
        if self._stage.shaded:
            x = self.width() - 58.0 - 8 * len(palette.RAMP)
            for index, colour in enumerate(palette.RAMP):
                painter.fillRect(QRectF(x + 8 * index, 8, 8, 7), QColor(colour))
            _write(painter, (x - 38, 11), "correction  0")
            _write(painter, (self.width() - 31, 11), f"{palette.FULL_CORRECTION:g} m/s²")

    def _draw_motion(self, painter: QPainter) -> None:
        for trail in self._trails:
            segments = segments_of(self.project(trail.points))
            if trail.corrections is None:
                draw_segments(painter, segments, pen(trail.colour, 1.5 if len(self._trails) < 9 else 1))
                continue
            last = len(palette.RAMP) - 1
            shades = np.ceil(
                np.clip(np.nan_to_num(trail.corrections[1:]) / palette.FULL_CORRECTION, 0, 1) * last
            )
            for shade, colour in enumerate(palette.RAMP):
                draw_segments(painter, segments[shades == shade], pen(colour, 2))
        draw_segments(painter, segments_of(self.project(self._plan)), pen(palette.PURPLE, 2.5))
        self._draw_dots(painter, self._target, palette.GREY, 3)
        for trail in self._trails:
            drone = trail.points[-1:]
            if self._view == "3-D" and len(drone):
                plumb = np.array([drone[0], [*drone[0, :2], self._extent[2, 0]]])
                draw_segments(painter, self.project(plumb)[None], pen(theme.LINE))
            self._draw_dots(painter, drone, trail.colour, 5)

    def _draw_dots(self, painter: QPainter, points: Array, colour: str, radius: float) -> None:
        painter.setPen(pen(theme.WINDOW))
        painter.setBrush(QColor(colour))
        for x, y in self.project(points):
            if math.isfinite(x + y):
                painter.drawEllipse(QPointF(x, y), radius, radius)


def _write(painter: QPainter, centre: Sequence[float] | Array, text: str) -> None:
    painter.setPen(QColor(theme.MUTED))
    painter.drawText(QRectF(centre[0] - 60, centre[1] - 8, 120, 16), _CENTRED, text)


class Scenes(QWidget):
    """The 3-D view above the top and side views."""

    def __init__(self) -> None:
        super().__init__()
        self.views = Scene("3-D"), Scene("Top"), Scene("Side")
        self.setLayout(column((self.views[0], 2), (row(*self.views[1:]), 1)))
        self.set_stage(Stage())

    def set_stage(self, stage: Stage) -> None:
        self.stage, self._extent = stage, stage.extent
        for view in self.views:
            view.set_stage(stage)

    def keep_in_view(self, point: Array) -> None:
        """Widen the views if `point` is outside them, by enough that it need not be done at every frame."""
        beyond = point - np.clip(point, *self._extent.T)
        if np.abs(beyond).max() > 0.06:
            further = point + 0.2 * np.sign(beyond)
            self.set_stage(replace(self.stage, visited=np.vstack([self._extent.T, further])))

    def show_motion(
        self, trails: Sequence[Trail], plan: Array = _NO_POINTS, target: Array = _NO_POINTS, stale: str = ""
    ) -> None:
        """`target` is the reference's position now, (1, 3). A `stale` text greys the views out."""
        for view in self.views:
            view.show_motion(trails, plan, target, stale)
