"""Angles from unit quaternions (x, y, z, w). Plain functions, which kernels may call too."""

import math

from numba.extending import register_jitable


@register_jitable
def yaw_of(x: float, y: float, z: float, w: float) -> float:
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


@register_jitable
def roll_pitch_of(x: float, y: float, z: float, w: float) -> tuple[float, float]:
    """Z-Y-X Euler angles."""
    sine = min(max(2 * (w * y - z * x), -1.0), 1.0)
    return math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y)), math.asin(sine)


@register_jitable
def tilt_of(x: float, y: float, z: float, w: float) -> float:
    """The angle between the thrust axis and the vertical. It bounds roll and pitch at any heading."""
    return 2 * math.atan2(math.sqrt(x * x + y * y), math.sqrt(z * z + w * w))


@register_jitable
def rotate(
    x: float, y: float, z: float, w: float, a: float, b: float, c: float
) -> tuple[float, float, float]:
    """The body vector (a, b, c) in the world frame. Negate w for the other direction."""
    d, e, f = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return a + w * d + y * f - z * e, b + w * e + z * d - x * f, c + w * f + x * e - y * d


@register_jitable
def wrap(angle: float) -> float:
    """The same angle in [-π, π)."""
    return angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5)
