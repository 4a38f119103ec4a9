"""Tells the simulator's onboard filter what the drone is really sent, and how wrong that is."""

import math
from typing import Any

from safeflie.core.arrays import Array, Records
from safeflie.core.geometry.rotations import rotate, wrap, yaw_of
from safeflie.core.kernels import in_place, subroutine
from safeflie.sim.drone import FRAME_SLOTS, SUBSTEP, TRUE, Aiding
from safeflie.sim.radio import gets_through

HELD = 0.06  # s for which a packet goes on correcting the filter
HEADING_GAIN = 0.12  # of a packet


@subroutine
def take_pose(drone: Any, told: Array, frame: Array) -> None:
    """`told` is a position, and a quaternion or NaN. It is held against the truth of the cameras' newest `frame`.

    The filter itself allows for that frame's age.
    """
    drone.position_told = drone.substep * SUBSTEP
    for axis in range(2):
        drone.told_offset[axis] = told[axis] - frame[TRUE + axis]
    if drone.heading_trust and told[3] == told[3]:
        if drone.takes_orientations:
            drone.orientation_told = drone.position_told
        x, y, z, w = frame[TRUE + 3], frame[TRUE + 4], frame[TRUE + 5], frame[TRUE + 6]
        up, true = (
            rotate(told[3], told[4], told[5], told[6], 0.0, 0.0, 1.0),
            rotate(x, y, z, w, 0.0, 0.0, 1.0),
        )
        drone.told_lean[0], drone.told_lean[1] = up[0] - true[0], up[1] - true[1]
        turned = yaw_of(told[3], told[4], told[5], told[6]) - yaw_of(x, y, z, w)
        drone.heading_error += HEADING_GAIN * drone.heading_trust * wrap(turned - drone.heading_error)


@subroutine
def aiding_of(drone: Any) -> int:
    since = drone.substep * SUBSTEP - HELD
    if drone.orientation_told > since:
        return Aiding.POSES.value
    return Aiding.POSITIONS.value if drone.position_told > since else Aiding.NOTHING.value


@in_place
def forward(drones: Records, told: Array, frame: int) -> None:
    """To the first drone, when the cameras' newest frame has this number."""
    if math.isfinite(told[0] + told[1] + told[2]) and frame >= 0 and gets_through(drones[0]):
        take_pose(drones[0], told, drones[0].frames[frame % FRAME_SLOTS])
