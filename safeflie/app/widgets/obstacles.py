"""Obstacles in one view of the scene: their shapes, their numbers, and which is under the mouse."""

from collections.abc import Container, Iterable

import numpy as np
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QLinearGradient, QPainter, QPolygonF

from safeflie.app.analysis.movers import Piece
from safeflie.app.widgets import theme
from safeflie.app.widgets.camera import Camera
from safeflie.app.widgets.drawing import FAR, draw_segments, pen, polygon, write
from safeflie.core.geometry.outline import Outline

BADGE = 8  # pixels, the radius of an obstacle's number
_SHADOW = "#5E5546"
_CIRCLE = np.exp(2j * np.pi * np.arange(40) / 40).view(float).reshape(-1, 2)


class Obstacles:
    """Those that are `moving` have a colour of their own and a square number. The `unseen` are dashed."""

    def __init__(
        self,
        pieces: Iterable[Piece],
        camera: Camera,
        frame: QRectF,
        moving: bool = False,
        unseen: Container[int] = (),
    ) -> None:
        self._camera, self._frame, self._moving, self._unseen = camera, frame, moving, unseen
        if not moving:  # those have one flat colour, so their order hardly shows
            pieces = sorted(pieces, key=lambda piece: piece.edges.mean((0, 1)) @ camera.towards_eye)
        self._shapes = [(piece, self._silhouette(piece)) for piece in pieces]  # from far to near
        boxes: dict[int, QRectF] = {}
        for piece, shape in self._shapes:
            boxes[piece.number] = boxes.get(piece.number, QRectF()).united(shape.boundingRect())
        self._badges = {  # just above what is in view of each
            number: QPointF(seen.center().x(), max(seen.top() - BADGE, frame.top() + BADGE + 1))
            for number, box in boxes.items()
            if (seen := box.intersected(frame))
        }

    def number_at(self, point: QPointF) -> int:
        """Of the one under `point`, or 0. Where several are, the smallest on the screen."""
        hits = [
            (shape.boundingRect().width() * shape.boundingRect().height(), piece.number)
            for piece, shape in self._shapes
            if shape.containsPoint(point, Qt.FillRule.OddEvenFill)
        ]
        hits += [(0, number) for number, at in self._badges.items() if QLineF(at, point).length() < BADGE]
        return min(hits)[1] if hits and self._frame.contains(point) else 0

    def draw(self, painter: QPainter) -> None:
        """Each a little transparent, so that none hides the arena or another."""
        camera = self._camera
        for (number, kind, solid), shape in self._shapes:
            # From above, a gate's beams would make it look shut.
            beam = kind == "gate" and camera.view == "Top" and np.ptp(solid, axis=(0, 1)).argmax() < 2
            opacity = 22 if beam or kind == "wall" or number in self._unseen else 150
            colour = self._colour(number)
            if self._moving:  # drawn at every frame, so flat and without a wire frame
                painter.setBrush(theme.tint(colour, 2 * opacity // 3))
                style = Qt.PenStyle.DashLine if number in self._unseen else Qt.PenStyle.SolidLine
                painter.setPen(pen(colour, 0, style))
                painter.drawPolygon(shape)
                continue
            light = QLinearGradient(shape.boundingRect().left(), 0, shape.boundingRect().right(), 0)
            light.setStops([(0, theme.tint(colour, opacity)), (1, theme.tint(_SHADOW, opacity))])
            painter.setPen(pen(colour, 0, alpha=50 if beam else 200))
            painter.setBrush(light)
            painter.drawPolygon(shape)
            if not beam:
                draw_segments(painter, camera.project(solid), pen(colour, 0, alpha=70))

    def draw_numbers(self, painter: QPainter) -> None:
        for number, at in self._badges.items():
            self._draw_badge(painter, number, self._colour(number))
            if number in self._unseen:
                write(painter, (at.x() + BADGE + 34, at.y()), "NOT SEEN", theme.ALARM)

    def light(self, painter: QPainter, number: int, colour: str) -> None:
        """Pick out one obstacle."""
        painter.setPen(pen(colour, 2))
        painter.setBrush(theme.tint(colour, 90))
        for shape in (shape for piece, shape in self._shapes if piece.number == number):
            painter.drawPolygon(shape)
        if number in self._badges:
            self._draw_badge(painter, number, colour)

    def _colour(self, number: int) -> str:
        return theme.ALARM if number in self._unseen else theme.MOVER if self._moving else theme.OBSTACLE

    def _silhouette(self, piece: Piece) -> QPolygonF:
        points = self._camera.project(piece.edges.reshape(-1, 3))
        if piece.kind == "sphere":
            corners = points.mean(0) + self._camera.scale * np.ptp(piece.edges[..., 2]) / 2 * _CIRCLE
        else:
            corners = Outline("", points[:, [0, 1, 1]]).silhouette()
        return polygon(corners.clip(-FAR, FAR))

    def _draw_badge(self, painter: QPainter, number: int, colour: str) -> None:
        at, rounding = self._badges[number], 2 if self._moving else BADGE
        painter.setPen(pen(theme.WINDOW))
        painter.setBrush(QColor(colour))
        painter.drawRoundedRect(
            QRectF(at.x() - BADGE, at.y() - BADGE, 2 * BADGE, 2 * BADGE), rounding, rounding
        )
        painter.setFont(theme.font(10, bold=True))
        write(painter, (at.x(), at.y()), str(number), theme.WINDOW)
