"""The 12-state quadrotor of the training paper: a rigid body driven by four motor thrusts, with no lag.

Angles are roll, pitch and yaw, applied in that order about fixed axes; p, q and r are body rates. The motors
are numbered from the front right, clockwise seen from above.
"""

import math

import numpy as np
from numba.extending import register_jitable

from safeflie.core.arrays import Array
from safeflie.core.plants.plant import Plant

MASS = 0.027  # kg
INERTIA = (1.4e-5, 1.4e-5, 2.17e-5)  # kg m²
LEVER = 0.0397 / math.sqrt(2)  # m, of each motor about the x and the y axis
YAW_TORQUE = 0.0251  # N m for each newton of thrust
GRAVITY = 9.8  # m/s²
HOVER_THRUST = MASS * GRAVITY / 4  # N a motor
SUBSTEP = 1e-3  # s, of the simulator
STEPS = 250  # an episode is one lap


@register_jitable
def wrench(thrusts: Array) -> tuple[float, float, float, float]:
    """Total thrust, then the torques about the body's axes."""
    a, b, c, d = thrusts[0], thrusts[1], thrusts[2], thrusts[3]
    return a + b + c + d, LEVER * (c + d - a - b), LEVER * (b + c - a - d), YAW_TORQUE * (b + d - a - c)


@register_jitable
def _angle_rates(roll: float, pitch: float, p: float, q: float, r: float) -> tuple[float, float, float]:
    sin, cos = np.sin(roll), np.cos(roll)
    turn = (q * sin + r * cos) / np.cos(pitch)
    return p + turn * np.sin(pitch), q * cos - r * sin, turn


@register_jitable
def _spin_up(thrusts: Array, p: float, q: float, r: float) -> tuple[float, float, float]:
    _, roll_torque, pitch_torque, yaw_torque = wrench(thrusts)
    return (
        (roll_torque + (INERTIA[1] - INERTIA[2]) * q * r) / INERTIA[0],
        (pitch_torque + (INERTIA[2] - INERTIA[0]) * p * r) / INERTIA[1],
        (yaw_torque + (INERTIA[0] - INERTIA[1]) * p * q) / INERTIA[2],
    )


@register_jitable
def _acceleration(thrusts: Array, roll: float, pitch: float, yaw: float) -> tuple[float, float, float]:
    lift = wrench(thrusts)[0] / MASS
    forward, right = lift * np.cos(roll) * np.sin(pitch), lift * np.sin(roll)
    sin, cos = np.sin(yaw), np.cos(yaw)
    return (
        forward * cos + right * sin,
        forward * sin - right * cos,
        lift * np.cos(roll) * np.cos(pitch) - GRAVITY,
    )


def dynamics(state: Array, thrusts: Array, rate: Array) -> None:
    """The rigid body's equations, as pybullet follows them.

    pybullet updates velocities first and poses second, so each sees the other half a substep off. With `skew`
    at zero these are the textbook equations, which miss the simulated angles by 700 times as much.
    """
    skew = SUBSTEP / 2
    roll, pitch, yaw, p, q, r = state[6], state[7], state[8], state[9], state[10], state[11]
    dp, dq, dr = _spin_up(thrusts, p, q, r)
    rate[9], rate[10], rate[11] = _spin_up(thrusts, p - skew * dp, q - skew * dq, r - skew * dr)
    rate[6], rate[7], rate[8] = _angle_rates(roll, pitch, p + skew * dp, q + skew * dq, r + skew * dr)
    rate[3], rate[4], rate[5] = _acceleration(
        thrusts, roll - skew * rate[6], pitch - skew * rate[7], yaw - skew * rate[8]
    )
    for axis in range(3):
        rate[axis] = state[3 + axis] + skew * rate[3 + axis]


_MOTORS = ("thrust_1", "thrust_2", "thrust_3", "thrust_4")

QUADROTOR = Plant(
    dynamics,
    states={
        "x": (-0.95, 0.95),
        "y": (-0.475, 0.0),
        "z": (0.525, 0.95),
        **dict.fromkeys(("vx", "vy", "vz"), (-2, 2)),
        **dict.fromkeys(("roll", "pitch", "yaw"), (-0.5, 0.5)),
        **dict.fromkeys(("p", "q", "r"), (-2, 2)),
    },
    inputs=dict.fromkeys(_MOTORS, (0.029, 0.148)),
    dt=1 / 50,
    # pybullet's largest error within the limits, plus half
    disturbance=(8e-7,) * 3 + (6.5e-5,) * 3 + (6e-6,) * 3 + (8e-5, 8e-5, 1e-6),
    rest={"y": -0.2375, "z": 0.7375, **dict.fromkeys(_MOTORS, HOVER_THRUST)},
    damping=0.3,
)

# The state that the figure-eight asks for at each step of its lap: position and velocity, level and still.
REFERENCE = np.zeros((STEPS, QUADROTOR.size))
_SIZES, _RATES = np.array([1, -0.25, 0.25]), 2 * np.pi / 5 * np.array([1, 2, 2])  # m and rad/s
_ANGLES = np.outer(np.arange(STEPS) * QUADROTOR.dt, _RATES)
REFERENCE[:, :3] = np.array([0, -0.25, 0.75]) + _SIZES * np.sin(_ANGLES)
REFERENCE[:, 3:6] = _SIZES * _RATES * np.cos(_ANGLES)
