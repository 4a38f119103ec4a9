"""The error of the drone's own attitude estimate, which is what its controller levels it by.

The firmware's Kalman filter takes all acceleration to be thrust. Drag then shows as a position that it did not expect,
and it explains that by a tilt. A forwarded orientation pulls the error back, though towards an attitude that is late.
The constants are fitted to recordings of the firmware. Errors are sideways vectors in the world frame.
"""

import math
from typing import Any

from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.backend import Triple
from safeflie.core.geometry.rotations import wrap
from safeflie.core.kernels import subroutine
from safeflie.sim.drone import DELAY_SLOTS, SUBSTEP, Aiding
from safeflie.sim.forwarding import aiding_of

BANDWIDTH, LEAN_SHARE = (
    4.24,
    0.82,
)  # rad/s of the correction by positions, and how much of it reaches the tilt
ORIENTATION_GAIN = 60.0  # 1/s, of the correction by orientations
FILTER_DELAY = 7  # substeps by which the estimate trails the gyro
HARMLESS_DELAY = 4  # substeps of a forwarded pose's age that the filter's own delay makes up for
LOST = 100.0  # m; the firmware resets its position here


@subroutine
def _lateness(drone: Any, substeps: int) -> tuple[float, float]:
    """The roll and pitch of so many substeps ago, less those of now."""
    now, then = drone.substep % DELAY_SLOTS, (drone.substep - substeps) % DELAY_SLOTS
    past = drone.past_angles
    return wrap(past[then, 0] - past[now, 0]), past[then, 1] - past[now, 1]


@subroutine
def estimate_attitude(drone: Any, lift: Triple, drag: Triple, wind: Triple, yaw: float) -> None:
    """One substep, under this force of the rotors and of drag in the world frame, N. Sets `attitude_error`."""
    sine, cosine = 0.0, 1.0
    if drone.heading_error:
        sine, cosine = math.sin(drone.heading_error), math.cos(drone.heading_error)
    askew = (cosine - 1) * lift[0] - sine * lift[1], sine * lift[0] + (cosine - 1) * lift[1]
    sine, cosine = math.sin(yaw + drone.heading_error), math.cos(yaw + drone.heading_error)
    age = min(max(drone.mocap_delay + round(drone.radio_delay) - HARMLESS_DELAY, 0), DELAY_SLOTS - 1)
    roll, pitch = _lateness(drone, age)
    late = sine * roll + cosine * pitch, sine * pitch - cosine * roll
    lean, aiding = drone.lean_error, aiding_of(drone)
    for axis in range(2):
        # A filter that knows the drag coefficient still knows no wind.
        unknown = drone.drag[0] * wind[axis] if drone.knows_drag else drag[axis]
        drone.velocity_error[axis] += SUBSTEP * (GRAVITY * lean[axis] + (askew[axis] - unknown) / drone.mass)
        drone.position_error[axis] += SUBSTEP * drone.velocity_error[axis]
        if abs(drone.position_error[axis]) > LOST:
            drone.position_error[axis] = drone.velocity_error[axis] = 0.0
        if aiding >= Aiding.POSITIONS.value:
            surprise = SUBSTEP * BANDWIDTH * (drone.told_offset[axis] - drone.position_error[axis])
            drone.position_error[axis] += 3 * surprise
            drone.velocity_error[axis] += 3 * BANDWIDTH * surprise
            lean[axis] += LEAN_SHARE * BANDWIDTH**2 / GRAVITY * surprise
        if aiding == Aiding.POSES.value:
            lean[axis] += SUBSTEP * ORIENTATION_GAIN * (drone.told_lean[axis] + late[axis] - lean[axis])
    roll, pitch = _lateness(drone, FILTER_DELAY)
    drone.attitude_error[0] = roll + sine * lean[0] - cosine * lean[1]
    drone.attitude_error[1] = pitch + cosine * lean[0] + sine * lean[1]
