"""Body rates and thrust.

The firmware asks its rate loop for the angle error over the attitude loop's lag. A rate is therefore an attitude
command that leads by that lag, which is an acceleration proposal, and the radio needs no second mode.
"""

import math
from typing import NamedTuple

from safeflie.controllers.actions import ActionKind, Proposal
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.attitude import LEAST_LIFT, Motion, Posture
from safeflie.core.drone.model import DroneModel
from safeflie.core.geometry.rotations import rotate
from safeflie.core.kernels import in_place


class BodyRates(NamedTuple):
    """rad/s about the body's axes (x forward, y left, z up), and thrust in multiples of the drone's weight."""

    x: float
    y: float
    z: float
    thrust: float


@in_place
def _propose(action: BodyRates, posture: Posture, motion: Motion) -> Proposal:
    """It leads from the model's own lagged command, so a rate of zero holds the tilt whatever the wind or trim."""
    x, y, z = posture.lagged[0], posture.lagged[1], max(posture.lagged[2] + GRAVITY, LEAST_LIFT)
    force = GRAVITY * max(action.thrust, 0.0)
    share = force / math.sqrt(x * x + y * y + z * z)
    qx, qy, qz, qw = posture.orientation
    swing = rotate(qx, qy, qz, qw, force * action.y, -force * action.x, 0.0)  # the thrust's rate of change
    roll, pitch, _ = posture.angles
    return (
        (share * x + motion.lags[0] * swing[0]) / motion.gains[0],
        (share * y + motion.lags[1] * swing[1]) / motion.gains[1],
        (share * z + motion.lags[2] * swing[2] - GRAVITY) / motion.gains[2],
        (action.y * math.sin(roll) + action.z * math.cos(roll)) / math.cos(pitch),
    )


def _span(model: DroneModel) -> BodyRates:
    x, y = (axis.authority.acceleration / (GRAVITY * axis.response.lag) for axis in model.axes[:2])
    return BodyRates(y, x, model.yaw_rate, model.z.authority.acceleration / GRAVITY)


KIND = ActionKind("body-rates", BodyRates(0.0, 0.0, math.nan, 1.0), _propose, _span, "z")
