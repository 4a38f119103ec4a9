"""All that stands still in one view of the scene, drawn once."""

from collections.abc import Sequence

import numpy as np
from PyQt6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PyQt6.QtGui import QColor, QLinearGradient, QPainter, QPolygonF

from safeflie.app.analysis import palette
from safeflie.app.analysis.stage import Stage
from safeflie.app.widgets import theme
from safeflie.app.widgets.camera import Camera, corners_of
from safeflie.app.widgets.drawing import FAR, blank_picture, draw_segments, pen, polygon, segments_of, ticks
from safeflie.app.widgets.trail import RESET, draw_dot
from safeflie.core.arrays import Array
from safeflie.core.geometry.outline import Outline, box_edges

ROOM, PLAN = pen(theme.ROOM), pen(palette.PURPLE, 2.5)
BADGE = 8  # pixels, the radius of an obstacle's number
_ARENA, _REFERENCE = pen(theme.ARENA), pen(palette.GREY, 0)
_TIGHTENED = pen(QColor(theme.ARENA).darker(190).name(), 1, Qt.PenStyle.DashLine)
_SHADOW = "#5E5546"
_AXES = {"Top": (0, 1), "Side": (0, 2)}
_CIRCLE = np.exp(2j * np.pi * np.arange(40) / 40).view(float).reshape(-1, 2)


class Backdrop:
    """`frame` is the part of the `picture` that the scene itself is drawn in."""

    def __init__(self, stage: Stage, camera: Camera, frame: QRectF, size: QSize, ratio: float) -> None:
        self._stage, self._camera, self._frame, self._size = stage, camera, frame, size
        self.shapes: list[tuple[int, QPolygonF]] = []  # of the obstacles' pieces, from far to near
        self.badges: dict[int, QPointF] = {}  # where each obstacle's number stands
        self.picture = blank_picture(size, ratio, theme.PANEL)
        with QPainter(self.picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._draw(painter)

    def obstacle_at(self, point: QPointF) -> int:
        """The number of the one under `point`, or 0. Where several are, the smallest on the screen."""
        hits = [
            (shape.boundingRect().width() * shape.boundingRect().height(), number)
            for number, shape in self.shapes
            if shape.containsPoint(point, Qt.FillRule.OddEvenFill)
        ]
        hits += [(0, number) for number, at in self.badges.items() if QLineF(at, point).length() < BADGE]
        return min(hits)[1] if hits and self._frame.contains(point) else 0

    def light(self, painter: QPainter, number: int, colour: str) -> None:
        """Pick out one obstacle."""
        painter.setPen(pen(colour, 2))
        painter.setBrush(theme.tint(colour, 90))
        for shape in (shape for owner, shape in self.shapes if owner == number):
            painter.drawPolygon(shape)
        if number in self.badges:
            self._draw_badge(painter, number, colour)

    @property
    def _shows_room(self) -> bool:
        """In 3-D, only once all of it is in view: stray edges would read as part of the arena."""
        if (room := self._stage.room) is None:
            return False
        pixels = polygon(self._camera.project(corners_of(room)))
        return self._camera.view in _AXES or self._frame.contains(pixels.boundingRect())

    def _draw(self, painter: QPainter) -> None:
        stage, project = self._stage, self._camera.project
        painter.setFont(theme.font(11, bold=True))
        painter.setPen(QColor(theme.TEXT))
        painter.drawText(8, 15, self._camera.view)
        painter.setFont(theme.font(10))
        if self._camera.view in _AXES:
            self._draw_axes(painter)
        else:
            self._draw_floor(painter)
            self._draw_legend(painter)
        painter.setClipRect(self._frame)
        room = stage.room if self._shows_room else None
        for box, stroke in (room, ROOM), (stage.tightened, _TIGHTENED), (stage.arena, _ARENA):
            if box is not None:
                draw_segments(painter, project(box_edges(box)), stroke)
        self._draw_obstacles(painter)
        draw_segments(painter, segments_of(project(stage.reference)), _REFERENCE)
        for place, name in stage.marks:
            draw_dot(painter, project(place), palette.GREEN, 3.5)
            _write(painter, project(place) - (0, 11), name[:20], theme.TEXT)
        for points, colour in stage.paths:  # hairlines are drawn many times faster than wider lines
            faint = QColor(colour).darker(170 if stage.shaded else 115)
            draw_segments(painter, segments_of(project(points)), pen(faint.name(), 0))
        self._number_obstacles(painter)

    def _draw_obstacles(self, painter: QPainter) -> None:
        """The far ones first, and each a little transparent, so that none hides the arena or another."""
        camera, eye = self._camera, self._camera.towards_eye
        pieces = sorted(self._stage.obstacles, key=lambda piece: piece.edges.mean((0, 1)) @ eye)
        for number, kind, solid in pieces:
            edges = camera.project(solid)
            if kind == "sphere":
                corners = edges.mean((0, 1)) + camera.scale * np.ptp(solid[..., 2]) / 2 * _CIRCLE
            else:
                corners = Outline("", np.pad(edges, ((0, 0), (0, 0), (0, 1)))).silhouette().clip(-FAR, FAR)
            self.shapes.append((number, shape := polygon(corners)))
            light = QLinearGradient(corners[:, 0].min(), 0, corners[:, 0].max(), 0)
            # From above, a gate's beams would make it look shut.
            beam = kind == "gate" and camera.view == "Top" and np.ptp(solid, axis=(0, 1)).argmax() < 2
            opacity = 22 if beam or kind == "wall" else 150
            light.setStops([(0, theme.tint(theme.OBSTACLE, opacity)), (1, theme.tint(_SHADOW, opacity))])
            painter.setPen(pen(theme.OBSTACLE, 0, alpha=50 if beam else 200))
            painter.setBrush(light)
            painter.drawPolygon(shape)
            if not beam:
                draw_segments(painter, edges, pen(theme.OBSTACLE, 0, alpha=70))

    def _number_obstacles(self, painter: QPainter) -> None:
        """Just above what is in view of each."""
        boxes: dict[int, QRectF] = {}
        for number, shape in self.shapes:
            boxes[number] = boxes.get(number, QRectF()).united(shape.boundingRect())
        for number, box in boxes.items():
            if seen := box.intersected(self._frame):
                height = max(seen.top() - BADGE, self._frame.top() + BADGE + 1)
                self.badges[number] = QPointF(seen.center().x(), height)
                self._draw_badge(painter, number, theme.OBSTACLE)

    def _draw_badge(self, painter: QPainter, number: int, colour: str) -> None:
        centre = np.array([self.badges[number].x(), self.badges[number].y()])
        draw_dot(painter, centre, colour, BADGE)
        painter.setFont(theme.font(10, bold=True))
        _write(painter, centre, str(number), theme.WINDOW)

    def _draw_axes(self, painter: QPainter) -> None:
        frame, (across, up) = self._frame, _AXES[self._camera.view]
        (left, right), (top, bottom) = (frame.left(), frame.right()), (frame.top(), frame.bottom())
        (x0, y0), scale = self._camera.origin, self._camera.scale
        for value in ticks((left - x0) / scale, (right - x0) / scale, 38 / scale):
            x = x0 + value * scale
            draw_segments(painter, np.array([[[x, top], [x, bottom]]]), pen(theme.FIELD))
            _write(painter, (x, bottom + 9), f"{value:g}")
        for value in ticks((y0 - bottom) / scale, (y0 - top) / scale, 24 / scale):
            y = y0 - value * scale
            draw_segments(painter, np.array([[[left, y], [right, y]]]), pen(theme.FIELD))
            _write(painter, (left - 17, y), f"{value:g}")
        _write(painter, (right - 32, 11), f"↑{'xyz'[up]}  →{'xyz'[across]}  [m]")

    def _draw_floor(self, painter: QPainter) -> None:
        """A grid under the scene, numbered along its two near edges, and a ruler up its leftmost corner."""
        extent, step = self._camera.extent, 42 / self._camera.scale
        floor = corners_of(extent)[::2]
        pixels = self._camera.project(floor)
        near, leftmost = floor[pixels[:, 1].argmax()], floor[pixels[:, 0].argmin()]
        for axis in 0, 1:
            other = 1 - axis
            outward = self._camera.axes[other] * np.sign(near[other] - extent[other].mean())
            outward /= max(float(np.linalg.norm(outward)), 1e-9)
            on_edge = near.copy()
            for value in ticks(extent[axis, 0], extent[axis, 1], step):
                on_edge[axis] = value
                line = np.array([on_edge, on_edge])
                line[:, other] = extent[other]
                draw_segments(painter, self._camera.project(line)[None], pen(theme.FIELD))
                _write(painter, self._camera.project(on_edge) + 17 * outward, f"{value:g}")
            on_edge[axis] = extent[axis].mean()
            _write(painter, self._camera.project(on_edge) + 42 * outward + (0, 9), f"{'xy'[axis]} [m]")
        draw_segments(painter, segments_of(pixels[[0, 1, 3, 2, 0]]), pen(theme.LINE))
        ruler = self._camera.project(np.array([leftmost, [*leftmost[:2], extent[2, 1]]]))
        draw_segments(painter, ruler[None], pen(theme.LINE))
        for value in ticks(extent[2, 0], extent[2, 1], 0.7 * step):
            _write(painter, self._camera.project(np.array([*leftmost[:2], value])) - (16, 0), f"{value:g}")
        _write(painter, ruler[1] - (16, 15), "z [m]")

    def _draw_legend(self, painter: QPainter) -> None:
        x, y = 8.0, self._size.height() - 12.0
        entries = [
            ("room", ROOM, self._shows_room),
            ("arena", _ARENA, self._stage.arena is not None),
            ("tightened", _TIGHTENED, self._stage.tightened is not None),
            ("obstacle", pen(theme.OBSTACLE, 7), bool(self._stage.obstacles)),
            ("reference", _REFERENCE, np.isfinite(self._stage.reference).any()),
            ("plan", PLAN, self._stage.planned),
            ("reset", pen(RESET, 2), self._stage.resets),
        ]
        for text, stroke in (entry[:2] for entry in entries if entry[2]):
            width = painter.fontMetrics().horizontalAdvance(text)
            if x + width + 20 > self._size.width():
                if self._size.height() < 240:  # a second line would run into the axes
                    break
                x, y = 8.0, y - 14
            draw_segments(painter, np.array([[[x, y], [x + 13, y]]]), stroke)
            _write(painter, (x + 16 + width / 2, y), text)
            x += width + 24
        if self._stage.shaded:
            x = self._size.width() - 58.0 - 8 * len(palette.RAMP)
            for index, colour in enumerate(palette.RAMP):
                painter.fillRect(QRectF(x + 8 * index, 8, 8, 7), QColor(colour))
            _write(painter, (x - 38, 11), "correction  0")
            _write(painter, (self._size.width() - 31, 11), f"{palette.FULL_CORRECTION:g} m/s²")


def _write(painter: QPainter, centre: Sequence[float] | Array, text: str, ink: str = theme.MUTED) -> None:
    painter.setPen(QColor(ink))
    painter.drawText(QRectF(centre[0] - 60, centre[1] - 8, 120, 16), Qt.AlignmentFlag.AlignCenter, text)
