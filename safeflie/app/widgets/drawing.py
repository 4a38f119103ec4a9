"""Many lines in one call to QPainter, and where to put an axis's ticks."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from PyQt6 import sip
from PyQt6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PyQt6.QtGui import QColor, QPainter, QPen, QPixmap, QPolygonF

from safeflie.app.widgets.theme import MUTED, tint
from safeflie.core.arrays import Array

FAR = 1e4  # pixels; Qt's rasteriser crawls on lines much longer


@cache
def pen(
    colour: str, width: float = 1.0, style: Qt.PenStyle = Qt.PenStyle.SolidLine, alpha: int = 255
) -> QPen:
    """Every frame uses the same few, so they are shared and must not be changed."""
    return QPen(tint(colour, alpha), width, style, Qt.PenCapStyle.FlatCap)


def blank_picture(size: QSize, ratio: float, colour: str) -> QPixmap:
    """For what stands still in a widget of that size and device pixel ratio."""
    picture = QPixmap(size * ratio)
    picture.setDevicePixelRatio(ratio)
    picture.fill(tint(colour, 255))
    return picture


def polygon(corners: Array) -> QPolygonF:
    return QPolygonF(list(map(QPointF, *corners.T.tolist())))


def segments_of(points: Array) -> Array:
    """(n - 1, 2, dimensions): the segments of a path."""
    return np.stack([points[:-1], points[1:]], axis=1)


def draw_segments(painter: QPainter, segments: Array, stroke: QPen) -> None:
    """`segments` is (n, 2, 2) in pixels. Those with an end that is missing or far off are left out."""
    if not np.abs(segments).max(initial=0) < FAR:
        segments = segments[(np.abs(segments) < FAR).all(axis=(1, 2))]
    if len(segments):
        lines, numbers = _line_store(1 << (len(segments) - 1).bit_length())
        numbers[: len(segments)], numbers[len(segments) :] = segments, -FAR
        painter.setPen(stroke)
        painter.drawLines(lines)


@cache
def _line_store(count: int) -> tuple[Any, Array]:
    """Lines for Qt, and their numbers. They are used again and again, since PyQt never frees a sip.array."""
    lines: Any = sip.array(QLineF, count)  # type: ignore[call-arg]
    return lines, np.frombuffer(lines).reshape(count, 2, 2)


def write(painter: QPainter, centre: Sequence[float] | Array, text: str, ink: str = MUTED) -> None:
    painter.setPen(QColor(ink))
    painter.drawText(QRectF(centre[0] - 60, centre[1] - 8, 120, 16), Qt.AlignmentFlag.AlignCenter, text)


def round_up(value: float) -> float:
    """The next of 1, 2, 5, 10, 20 ... at or above a positive value."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= value * (1 - 1e-9))


def ticks(low: float, high: float, least_step: float) -> Array:
    step = round_up(least_step)
    return np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * step + 0.0


def round_range(low: float, high: float) -> tuple[float, float]:
    """The nearest round numbers outside `low` and `high`."""
    low, high = max(low, -1e30), min(high, 1e30)
    step = round_up(
        max((high - low) / 8, 1e-5 * abs(high), 1e-9) if high > low else max(abs(high) / 100, 0.1)
    )
    low, high = math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step
    return low + 0.0, high if high > low else low + step
