"""Roll, pitch and thrust, as the firmware takes them."""

import math
from typing import NamedTuple

from safeflie.controllers.actions import ActionKind, Proposal
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.attitude import Motion, Posture
from safeflie.core.drone.model import DroneModel
from safeflie.core.kernels import in_place


class Attitude(NamedTuple):
    """Z-Y-X Euler angles in rad, thrust in multiples of the drone's weight, and rad/s."""

    roll: float
    pitch: float
    thrust: float
    yaw_rate: float = 0.0


@in_place
def _propose(action: Attitude, posture: Posture, motion: Motion) -> Proposal:
    """The command will cancel the sideways bias, so adding it here sends the angles as they were asked for."""
    _, _, yaw = posture.angles
    force = GRAVITY * max(action.thrust, 0.0)
    forward, left = force * math.cos(action.roll) * math.sin(action.pitch), -force * math.sin(action.roll)
    return (
        math.cos(yaw) * forward - math.sin(yaw) * left + posture.bias[0],
        math.sin(yaw) * forward + math.cos(yaw) * left + posture.bias[1],
        force * math.cos(action.roll) * math.cos(action.pitch) - GRAVITY,
        action.yaw_rate,
    )


def _span(model: DroneModel) -> Attitude:
    x, y, z = (model.accelerations / GRAVITY).tolist()
    return Attitude(math.atan(y), math.atan(x), z, model.yaw_rate)


KIND = ActionKind("attitude", Attitude(0.0, 0.0, 1.0, math.nan), _propose, _span, "yaw_rate")
