"""The room, the arena, the obstacles and the drone, in 3-D, from above or from the side.

QPainter draws it, so without OpenGL. All that stands still is drawn once, into a backdrop.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import (
    QColor,
    QLinearGradient,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QPolygonF,
    QResizeEvent,
    QWheelEvent,
)
from PyQt6.QtWidgets import QWidget

from safeflie.app.analysis import palette
from safeflie.app.analysis.stage import Stage
from safeflie.app.widgets import theme
from safeflie.app.widgets.drawing import FAR, draw_segments, pen, segments_of, ticks
from safeflie.app.widgets.parts import column, row
from safeflie.app.widgets.trail import Trail, draw_dot, draw_drone, draw_path
from safeflie.core.arrays import Array
from safeflie.core.geometry.outline import Outline, box_edges

View = Literal["3-D", "Top", "Side"]
_ANGLES = {"3-D": (0.45, 0.4), "Top": (0.0, math.pi / 2), "Side": (0.0, 0.0)}  # azimuth and elevation, rad
_AXES = {"Top": (0, 1), "Side": (0, 2)}
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_CIRCLE = np.exp(2j * np.pi * np.arange(40) / 40).view(float).reshape(-1, 2)
_DASHED, _CENTRED = Qt.PenStyle.DashLine, Qt.AlignmentFlag.AlignCenter
_NO_POINTS: Array = np.empty((0, 3))
DRONE_RADIUS = 0.06  # m; it is drawn larger where it would be too small to read
_ROOM, _ARENA = pen(theme.ROOM), pen(theme.ARENA)
_TIGHTENED, _REFERENCE = pen(QColor(theme.ARENA).darker(190), 1, _DASHED), pen(palette.GREY, 0)
_SHADOW = "#5E5546"
_PLAN = pen(palette.PURPLE, 2.5)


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
            self._zoom = min(max(self._zoom * 1.001 ** event.angleDelta().y(), 0.3), 12)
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
            if self._view == "3-D" and len(self._trails) == 1:
                painter.setFont(theme.font(12, bold=self._trails[0].blind))
                painter.setPen(QColor(theme.ALARM if self._trails[0].blind else theme.TEXT))
                painter.drawText(8, 36, self._trails[0].caption)
            if self._stale:
                painter.setClipping(False)
                painter.fillRect(self.rect(), theme.tint(theme.WINDOW, 190))
                painter.setPen(QColor(theme.ALARM))
                painter.setFont(theme.font(22 if self._view == "3-D" else 13, bold=True))
                painter.drawText(self.rect(), _CENTRED, self._stale)

    def _aim(self) -> None:
        flat = self._view in _AXES
        self._frame = QRectF(self.rect()).adjusted(*((38, 22, -8, -20) if flat else (2, 22, -2, -24)))
        (sin_a, sin_e), (cos_a, cos_e) = np.sin(self._angles), np.cos(self._angles)
        axes = np.array([[cos_a, sin_a, 0], [sin_a * sin_e, -cos_a * sin_e, -cos_e]]).T  # right and down
        self._axes, self._towards_eye = axes, np.cross(axes[:, 1], axes[:, 0])
        self._extent = self._stage.extent if flat else self._stage.whole
        seen = _corners(self._extent) @ axes
        room = np.array([self._frame.width(), self._frame.height()]) - (14 if flat else (100, 56))
        self._scale = self._zoom * float(np.min(np.maximum(room, 20) / np.ptp(seen, axis=0)))
        self._projection, centre = axes * self._scale, self._frame.center()
        # Zooming closes in on where the drone flies, which need not be the middle of the room.
        middle = seen.mean(0) + (self._stage.extent.mean(1) @ axes - seen.mean(0)) * max(
            1 - 1 / self._zoom, 0
        )
        self._origin = np.array([centre.x(), centre.y() - (0 if flat else 3)]) - self._scale * middle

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
            for box, stroke in (stage.room, _ROOM), (stage.tightened, _TIGHTENED), (stage.arena, _ARENA):
                if box is not None:
                    draw_segments(painter, self.project(box_edges(box)), stroke)
            self._draw_obstacles(painter)
            draw_segments(painter, segments_of(self.project(stage.reference)), _REFERENCE)
            for place, name in stage.marks:
                draw_dot(painter, self.project(place), palette.GREEN, 3.5)
                _write(painter, self.project(place) - (0, 11), name[:20], theme.TEXT)
            for points, colour in stage.paths:  # hairlines are drawn many times faster than wider lines
                faint = QColor(colour).darker(170 if stage.shaded else 115)
                draw_segments(painter, segments_of(self.project(points)), pen(faint, 0))
        return pixmap

    def _draw_obstacles(self, painter: QPainter) -> None:
        """The far ones first, and each a little transparent, so that none hides the arena or another."""
        eye = self._towards_eye
        for piece, kind in sorted(self._stage.obstacles, key=lambda each: each[0].edges.mean((0, 1)) @ eye):
            edges = self.project(piece.edges)
            if kind == "sphere":
                radius = self._scale * np.ptp(piece.edges[..., 2]) / 2
                corners = edges.mean((0, 1)) + radius * _CIRCLE
            else:
                corners = Outline("", np.pad(edges, ((0, 0), (0, 0), (0, 1)))).silhouette().clip(-FAR, FAR)
            light = QLinearGradient(corners[:, 0].min(), 0, corners[:, 0].max(), 0)
            # From above, a gate's beams would make it look shut.
            beam = kind == "gate" and self._view == "Top" and np.ptp(piece.edges, axis=(0, 1)).argmax() < 2
            opacity = 22 if beam or kind == "wall" else 150
            light.setStops([(0, theme.tint(theme.OBSTACLE, opacity)), (1, theme.tint(_SHADOW, opacity))])
            painter.setPen(pen(theme.tint(theme.OBSTACLE, 50 if beam else 200), 0))
            painter.setBrush(light)
            painter.drawPolygon(QPolygonF([QPointF(*corner) for corner in corners.tolist()]))
            if not beam:
                draw_segments(painter, edges, pen(theme.tint(theme.OBSTACLE, 70), 0))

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
        _write(painter, (right - 32, 11), f"↑{'xyz'[up]}  →{'xyz'[across]}  [m]")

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
            ("room", _ROOM, self._stage.room is not None),
            ("arena", _ARENA, self._stage.arena is not None),
            ("tightened", _TIGHTENED, self._stage.tightened is not None),
            ("obstacle", pen(theme.OBSTACLE, 7), bool(self._stage.obstacles)),
            ("reference", _REFERENCE, np.isfinite(self._stage.reference).any()),
            ("plan", _PLAN, self._stage.planned),
        ]
        for text, stroke in (entry[:2] for entry in entries if entry[2]):
            width = painter.fontMetrics().horizontalAdvance(text)
            if x + width + 20 > self.width():
                x, y = 8.0, y - 14
            draw_segments(painter, np.array([[[x, y], [x + 13, y]]]), stroke)
            _write(painter, (x + 16 + width / 2, y), text)
            x += width + 24
        if self._stage.shaded:
            x = self.width() - 58.0 - 8 * len(palette.RAMP)
            for index, colour in enumerate(palette.RAMP):
                painter.fillRect(QRectF(x + 8 * index, 8, 8, 7), QColor(colour))
            _write(painter, (x - 38, 11), "correction  0")
            _write(painter, (self.width() - 31, 11), f"{palette.FULL_CORRECTION:g} m/s²")

    def _draw_motion(self, painter: QPainter) -> None:
        few = len(self._trails) < 9
        for trail in self._trails:
            width = 2 if trail.corrections is not None else 1.5 if few else 1
            draw_path(painter, trail, self.project(trail.points), width)
        if len(self._plan):
            draw_segments(painter, segments_of(self.project(self._plan)), _PLAN)
        for target in self.project(self._target):
            draw_dot(painter, target, palette.GREY, 3)
        radius = max(DRONE_RADIUS * self._scale, 14 if self._view == "3-D" else 10)
        for trail in self._trails:
            for place in trail.points[-1:]:
                if self._view == "3-D":
                    plumb = np.array([place, [*place[:2], self._extent[2, 0]]])
                    draw_segments(painter, self.project(plumb)[None], _ROOM)
                draw_drone(painter, trail, self.project(place), self._axes if few else None, radius)


def _write(painter: QPainter, centre: Sequence[float] | Array, text: str, ink: str = theme.MUTED) -> None:
    painter.setPen(QColor(ink))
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
        if len(trails) == 1 and trails[0].blind:  # they would lead on through the floor
            plan = target = _NO_POINTS
        for view in self.views:
            view.show_motion(trails, plan, target, stale)
