"""Making quaternions (x, y, z, w). Each part is a number, or an array for many at once."""

from typing import Any

import numpy as np

Parts = tuple[Any, Any, Any, Any]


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
