"""The attitude and body rates that a controller sees, and the law that turns the nose.

The model already knows how the thrust axis moves under the commands so far, without noise and ahead of the
delay. Motion capture adds what the model misses, filtered. Roll and pitch are carried as the lean: the thrust
axis's x and y over its z, in the world frame.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.dynamics import step_leading
from safeflie.core.drone.model import ACCELERATION, POSITION, VELOCITY, DroneModel
from safeflie.core.geometry.rotations import wrap
from safeflie.core.kernels import in_place, subroutine

JERK, LAGGED = (
    ACCELERATION + 1,
    ACCELERATION + 2,
)  # of an axis's state: jerk / frequency, and the lagged command
YAW_LAG = 0.25  # s from a yaw rate command to the turn: the firmware's (1 + 0.35) / 6, and the radio
YAW_GAIN = 2.0  # 1/s; with that lag, a damping of 0.7
LEAST_LIFT = 0.2 * GRAVITY  # m/s²; below it the thrust has no direction to speak of

ATTITUDE = np.dtype(
    [
        ("lean_error", "f8", 2),  # measured less modelled
        ("lean_error_rate", "f8", 2),  # 1/s
        ("yaw", "f8"),  # rad
        ("yaw_rate", "f8"),  # rad/s
        ("bias", "f8", 2),  # m/s², the sideways bias that commands cancel
    ]
)
AttitudeRecord = Any  # one record of ATTITUDE
Triple = tuple[float, float, float]


def level(count: int = 1) -> Records:
    """Drones that are as the model says, and face along x."""
    return np.zeros(count, ATTITUDE)


class Motion(NamedTuple):
    """The model as kernels take it. Each triple is x, y, z."""

    dynamics: Array
    limits: Array  # m/s²
    gains: Triple
    lags: Triple  # s; first-order, as a command held for one step meets them
    frequencies: Triple  # rad/s
    delay: int
    dt: float
    yaw_rate: float  # rad/s, the limit


def motion_of(model: DroneModel) -> Motion:
    x, y, z = (
        (r.gain, -model.dt / math.expm1(-model.dt / r.lag), r.frequency)
        for r in (a.response for a in model.axes)
    )
    gains, lags, frequencies = zip(x, y, z, strict=True)
    return Motion(
        model.dynamics(), model.accelerations, gains, lags, frequencies, model.delay, model.dt, model.yaw_rate
    )


class Posture(NamedTuple):
    """The drone at the moment when the next command will reach it."""

    angles: Triple  # roll, pitch and yaw, Z-Y-X
    orientation: tuple[float, float, float, float]  # x, y, z, w, with w ≥ 0
    body_rates: Triple
    lagged: Triple  # m/s², the acceleration that the commands so far have set in motion
    bias: tuple[float, float]
    position: Triple  # m, as estimated now: an action may be a setpoint
    velocity: Triple


@subroutine
def _ahead(motion: Motion, state: Array, axis: int, steps: int) -> Triple:
    """Acceleration, jerk and lagged command, once `steps` of the queued commands have arrived."""
    a, b, c = state[axis, ACCELERATION], state[axis, JERK], state[axis, LAGGED]
    for step in range(steps):
        _, _, a, b, c = step_leading(motion.dynamics[axis], 0.0, 0.0, a, b, c, state[axis, -1 - step], 0.0)
    return a, motion.frequencies[axis] * b, c


@subroutine
def modelled_lean(
    motion: Motion, state: Array, steps: int
) -> tuple[tuple[float, float], tuple[float, float], Triple]:
    """The lean, its rate and the lagged command, `steps` into the delay."""
    ax, jx, lx = _ahead(motion, state, 0, steps)
    ay, jy, ly = _ahead(motion, state, 1, steps)
    az, jz, lz = _ahead(motion, state, 2, steps)
    lift = max(az + GRAVITY, LEAST_LIFT)
    x, y = ax / lift, ay / lift
    return (x, y), ((jx - x * jz) / lift, (jy - y * jz) / lift), (lx, ly, lz)


@subroutine
def posture_of(motion: Motion, state: Array, attitude: AttitudeRecord, along_x: bool) -> Posture:
    """`along_x` gives the posture of a drone with the same lean whose nose stays along x."""
    (x, y), (dx, dy), lagged = modelled_lean(motion, state, motion.delay)
    x, y = x + attitude.lean_error[0], y + attitude.lean_error[1]
    dx, dy = dx + attitude.lean_error_rate[0], dy + attitude.lean_error_rate[1]
    turning = 0.0 if along_x else attitude.yaw_rate
    yaw = 0.0 if along_x else wrap(attitude.yaw + turning * motion.delay * motion.dt)

    cos, sin = math.cos(yaw), math.sin(yaw)
    forward, left = cos * x + sin * y, cos * y - sin * x
    d_forward, d_left = cos * dx + sin * dy + turning * left, cos * dy - sin * dx - turning * forward
    slant = math.sqrt(1 + forward * forward)
    roll, pitch = math.atan2(-left, slant), math.atan(forward)
    d_roll = (left * forward * d_forward / slant - d_left * slant) / (slant * slant + left * left)
    d_pitch = d_forward / (slant * slant)
    rates = (
        d_roll - turning * math.sin(pitch),
        d_pitch * math.cos(roll) + turning * math.cos(pitch) * math.sin(roll),
        turning * math.cos(pitch) * math.cos(roll) - d_pitch * math.sin(roll),
    )
    bias = attitude.bias[0], attitude.bias[1]
    position = state[0, POSITION], state[1, POSITION], state[2, POSITION]
    velocity = state[0, VELOCITY], state[1, VELOCITY], state[2, VELOCITY]
    return Posture((roll, pitch, yaw), _quaternion(roll, pitch, yaw), rates, lagged, bias, position, velocity)


@subroutine
def _quaternion(roll: float, pitch: float, yaw: float) -> tuple[float, float, float, float]:
    cr, cp, cy = math.cos(roll / 2), math.cos(pitch / 2), math.cos(yaw / 2)
    sr, sp, sy = math.sin(roll / 2), math.sin(pitch / 2), math.sin(yaw / 2)
    w = cr * cp * cy + sr * sp * sy
    sign = math.copysign(1.0, w)
    x, y, z = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy
    return sign * x, sign * y, sign * z, sign * w


@subroutine
def advance_yaw(attitude: AttitudeRecord, yaw_rate: float, limit: float, dt: float) -> None:
    """One step under a commanded yaw rate."""
    gap = min(max(yaw_rate, -limit), limit) - attitude.yaw_rate
    change = -math.expm1(-dt / YAW_LAG) * gap
    attitude.yaw = wrap(attitude.yaw + dt * (attitude.yaw_rate + change / 2))
    attitude.yaw_rate += change


@in_place
def turn_rate(yaw: float, heading: Array, step: int, dt: float) -> float:
    """The yaw rate that follows `heading`, rows of yaw and its rate, from row `step`. Zero where it has no yaw."""
    last = len(heading) - 1
    wanted = heading[min(step, last), 0]
    if np.isnan(wanted):
        return 0.0
    return heading[min(step + round(YAW_LAG / dt), last), 1] + YAW_GAIN * wrap(wanted - yaw)
