"""One substep of everything but integration: delays, firmware, motors and drag.

Pybullet and the batched integrator both call `wrench`, so they fly the same drone.
"""

from typing import Any

from safeflie.core.drone.airframes import MOTOR_THRESHOLD
from safeflie.core.drone.backend import Triple
from safeflie.core.geometry.rotations import rotate
from safeflie.core.kernels import kernel
from safeflie.sim.firmware import motor_commands
from safeflie.sim.lab import receive_setpoint


@kernel
def wrench(drone: Any) -> tuple[Triple, Triple]:
    """World-frame force without gravity, and body-frame torque, for the coming substep."""
    receive_setpoint(drone)
    commands = motor_commands(drone)
    for motor in range(4):
        wanted = drone.motor_force * commands[motor] if commands[motor] >= MOTOR_THRESHOLD else 0.0
        drone.forces[motor] += drone.motor_response * (wanted - drone.forces[motor])
    f1, f2, f3, f4 = drone.forces[0], drone.forces[1], drone.forces[2], drone.forces[3]

    x, y, z, w = drone.orientation[0], drone.orientation[1], drone.orientation[2], drone.orientation[3]
    wind, velocity = drone.wind, drone.velocity
    air = rotate(x, y, z, -w, wind[0] - velocity[0], wind[1] - velocity[1], wind[2] - velocity[2])
    lift = f1 + f2 + f3 + f4 + drone.drag[1] * air[2]
    force = rotate(x, y, z, w, drone.drag[0] * air[0], drone.drag[0] * air[1], lift)
    torque = (
        drone.lever * (f3 + f4 - f1 - f2),
        drone.lever * (f2 + f3 - f1 - f4),
        drone.torque_per_force * (f2 + f4 - f1 - f3),
    )
    return force, torque
