"""A point to fly to and stop at, as the firmware's position mode takes it."""

import math
from typing import NamedTuple

from safeflie.controllers.actions import ActionKind, Proposal
from safeflie.controllers.actions.velocity import response_time, towards
from safeflie.core.drone.attitude import Motion, Posture
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.kernels import in_place, subroutine

APPROACH = 0.2  # of the distance that is closed in each response time; much more would overshoot
BRAKING = 0.4  # of the acceleration limit, which an approach from afar plans to stop with


class Position(NamedTuple):
    """m in the world frame, and rad/s."""

    x: float
    y: float
    z: float
    yaw_rate: float = 0.0


@subroutine
def _to(point: float, posture: Posture, motion: Motion, axis: int) -> float:
    gap = point - posture.position[axis]
    stoppable = math.sqrt(2 * BRAKING * motion.limits[axis] * abs(gap))
    speed = min(APPROACH * abs(gap) / response_time(motion, axis), stoppable)
    return towards(math.copysign(speed, gap), posture, motion, axis)


@in_place
def _propose(action: Position, posture: Posture, motion: Motion) -> Proposal:
    x, y = _to(action.x, posture, motion, 0), _to(action.y, posture, motion, 1)
    return x, y, _to(action.z, posture, motion, 2), action.yaw_rate


def _span(model: DroneModel) -> Position:
    raise InputError("a learner's outputs lie about zero, and positions do not; let it output a velocity")


KIND = ActionKind("position", Position(0.0, 0.0, 0.0, math.nan), _propose, _span, "yaw_rate")
