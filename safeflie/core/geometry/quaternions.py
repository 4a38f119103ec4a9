"""Making quaternions (x, y, z, w). Each part is a number, or an array for many at once."""

import math
from typing import Any

import numpy as np

Parts = tuple[Any, Any, Any, Any]
LEVEL: Parts = 0.0, 0.0, 0.0, 1.0


def product(a: Parts, b: Parts) -> Parts:
    return (
        a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] - a[0] * b[2] + a[1] * b[3] + a[2] * b[0],
        a[3] * b[2] + a[0] * b[1] - a[1] * b[0] + a[2] * b[3],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    )


def from_angles(roll: Any, pitch: Any, yaw: Any) -> Parts:
    """Z-Y-X Euler angles. SciPy takes longer over a file's angles than it takes to read the file."""
    about_x = np.sin(roll / 2), 0, 0, np.cos(roll / 2)
    about_y = 0, np.sin(pitch / 2), 0, np.cos(pitch / 2)
    return product(product((0, 0, np.sin(yaw / 2), np.cos(yaw / 2)), about_y), about_x)


def inverse(q: Parts) -> Parts:
    return -q[0], -q[1], -q[2], q[3]


def from_vector(x: float, y: float, z: float) -> Parts:
    """Of one rotation vector, rad."""
    angle = math.hypot(x, y, z)
    scale = math.sin(angle / 2) / angle if angle else 0.5
    return scale * x, scale * y, scale * z, math.cos(angle / 2)


def angle_between(a: Parts, b: Parts) -> float:
    """Of two unit quaternions, rad."""
    return 2 * math.acos(min(abs(a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]), 1.0))
