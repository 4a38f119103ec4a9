"""A velocity in the world frame, as the firmware's velocity mode takes it."""

import math
from typing import NamedTuple

from safeflie.controllers.actions import ActionKind, Proposal
from safeflie.core.drone.attitude import Motion, Posture
from safeflie.core.drone.model import VELOCITY, DroneModel
from safeflie.core.kernels import in_place, subroutine


class Velocity(NamedTuple):
    """m/s, and rad/s."""

    x: float
    y: float
    z: float
    yaw_rate: float = 0.0


@subroutine
def response_time(motion: Motion, axis: int) -> float:
    """From a command to its acceleration, s: the lag, the shaper at its usual damping, and the radio."""
    return motion.lags[axis] + 1.4 / motion.frequencies[axis] + motion.delay * motion.dt


@subroutine
def towards(speed: float, posture: Posture, motion: Motion, axis: int) -> float:
    """The command that brings one axis to `speed`, and holds it there against the drag.

    With the lags lumped into T, the error obeys T e'' + 2 e' + e / T = 0: it settles in a few T, and never overshoots.
    """
    drag = -math.log(motion.dynamics[axis, VELOCITY, VELOCITY]) / motion.dt
    error = speed - posture.velocity[axis]
    return (error / response_time(motion, axis) + 2 * drag * speed - posture.lagged[axis]) / motion.gains[
        axis
    ]


@in_place
def _propose(action: Velocity, posture: Posture, motion: Motion) -> Proposal:
    x, y = towards(action.x, posture, motion, 0), towards(action.y, posture, motion, 1)
    return x, y, towards(action.z, posture, motion, 2), action.yaw_rate


def _span(model: DroneModel) -> Velocity:
    return Velocity(1.0, 1.0, 1.0, model.yaw_rate)


KIND = ActionKind("velocity", Velocity(0.0, 0.0, 0.0, math.nan), _propose, _span, "yaw_rate")
