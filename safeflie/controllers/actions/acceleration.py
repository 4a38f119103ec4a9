"""An acceleration in the world frame: the filter's own input."""

import math
from typing import NamedTuple

from safeflie.controllers.actions import ActionKind, Proposal
from safeflie.core.drone.attitude import Motion, Posture
from safeflie.core.drone.model import DroneModel
from safeflie.core.kernels import in_place


class Acceleration(NamedTuple):
    """m/s², gravity excluded, and rad/s."""

    x: float
    y: float
    z: float
    yaw_rate: float = 0.0


@in_place
def _propose(action: Acceleration, posture: Posture, motion: Motion) -> Proposal:
    return action.x, action.y, action.z, action.yaw_rate


def _span(model: DroneModel) -> Acceleration:
    x, y, z = model.accelerations.tolist()
    return Acceleration(x, y, z, model.yaw_rate)


KIND = ActionKind("acceleration", Acceleration(0.0, 0.0, 0.0, math.nan), _propose, _span, "yaw_rate")
