"""Between world-frame accelerations and the roll, pitch and thrust that the firmware takes.

The bias is the acceleration that the drone adds of its own. Sideways (wind, trim) it is subtracted.
Vertically (mass, battery) it scales the thrust, which leaves the tilt as it is.
"""

import math

from safeflie.core.arrays import Array
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.kernels import in_place


@in_place
def to_attitude(acceleration: Array, bias: Array, yaw: float, hover: float) -> tuple[float, float, float]:
    """Roll, pitch (Z-Y-X Euler angles) and thrust for one acceleration, gravity excluded."""
    x, y, z = acceleration[0] - bias[0], acceleration[1] - bias[1], acceleration[2] + GRAVITY
    forward = math.cos(yaw) * x + math.sin(yaw) * y
    left = math.cos(yaw) * y - math.sin(yaw) * x
    thrust = hover * (1 - bias[2] / GRAVITY) * math.sqrt(x * x + y * y + z * z) / GRAVITY
    return math.atan2(-left, math.sqrt(forward * forward + z * z)), math.atan2(forward, z), thrust


@in_place
def to_acceleration(
    roll: float, pitch: float, thrust: float, bias: Array, yaw: float, hover: float
) -> tuple[float, float, float]:
    """The inverse of `to_attitude`."""
    size = thrust * GRAVITY / (hover * (1 - bias[2] / GRAVITY))
    forward, left = size * math.cos(roll) * math.sin(pitch), -size * math.sin(roll)
    return (
        math.cos(yaw) * forward - math.sin(yaw) * left + bias[0],
        math.sin(yaw) * forward + math.cos(yaw) * left + bias[1],
        size * math.cos(roll) * math.cos(pitch) - GRAVITY,
    )
