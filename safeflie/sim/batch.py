"""Many drones in free flight, integrated in numba. There is no ground: this serves training."""

import math
from typing import Any

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.geometry.rotations import yaw_of
from safeflie.core.kernels import in_place, subroutine
from safeflie.sim.drone import SUBSTEP, Aiding
from safeflie.sim.forces import wrench
from safeflie.sim.lab import end_substep, measure, send_setpoints
from safeflie.sim.rotors import efficiency, speed_for


class BatchSim:
    """`drones` comes from `make_drones`; change its constants for domain randomisation."""

    def __init__(self, drones: Records, rng: np.random.Generator) -> None:
        self.drones = drones
        self.time = 0.0
        self._rng = rng

    def place(self, which: Any, positions: Array, velocities: Array) -> None:
        """Put the drones at indices `which` in level flight, with hover thrust."""
        _place(self.drones, np.asarray(which, np.int64), positions, velocities)

    def step(self, commands: Array, seconds: float) -> None:
        """Send one command a drone, (drones, 4), and fly on."""
        self.time += seconds
        fly_until(self.drones, commands, self.time)

    def sense(self) -> tuple[Array, Array, Array]:
        """What motion capture shows: positions, yaws, and the seconds since each pose arrived."""
        positions, yaws, times = measure(self.drones, self.draw_noise())
        return positions, yaws, self.time - times

    def draw_noise(self) -> Array:
        return self._rng.standard_normal((len(self.drones), 3))


@in_place
def _place(drones: Records, which: Any, positions: Array, velocities: Array) -> None:
    for row in range(len(which)):
        drone = drones[which[row]]
        for axis in range(3):
            drone.velocity[axis] = velocities[row, axis]
            drone.position[axis] = positions[row, axis]
            drone.pose[axis] = positions[row, axis] - velocities[row, axis] * drone.mocap_delay * SUBSTEP
            drone.rates[axis] = drone.gyro[axis] = drone.setpoint[axis] = 0.0
            drone.angle_integral[axis] = drone.rate_integral[axis] = 0.0
            drone.gyro_memory[axis, 0] = drone.gyro_memory[axis, 1] = 0.0
        for axis in range(2):  # the onboard estimate has settled at this speed
            air = drone.wind[axis] - (0.0 if drone.knows_drag else velocities[row, axis])
            drone.lean_error[axis] = (
                drone.drag[0] * air / (drone.mass * GRAVITY) * (drone.aiding == Aiding.POSITIONS.value)
            )
            drone.position_error[axis] = drone.velocity_error[axis] = 0.0
        hover = drone.mass * GRAVITY / (4 * efficiency(drone))
        yaw = yaw_of(drone.orientation[0], drone.orientation[1], drone.orientation[2], drone.orientation[3])
        drone.heading_target = drone.last_yaw = yaw
        level = (0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))
        for i in range(4):
            drone.orientation[i] = drone.pose[3 + i] = level[i]
            drone.forces[i], drone.rotor_speeds[i] = drone.mass * GRAVITY / 4, speed_for(drone, hover)
        drone.setpoint[3] = hover / drone.motor_force
        drone.pose_time = drone.substep * SUBSTEP
        drone.past_angles[:] = 0.0
        drone.radio_due[:] = False
        drone.mocap_due[:] = False


@in_place
def fly_until(drones: Records, commands: Array, time: float) -> None:
    send_setpoints(drones, commands)
    until = round(time / SUBSTEP)
    for i in range(len(drones)):
        drone = drones[i]
        while drone.substep < until:
            _integrate(drone)
            end_substep(drone)


@subroutine
def _integrate(drone: Any) -> None:
    """Semi-implicit Euler, as in pybullet."""
    force, torque = wrench(drone)
    p, q, r = drone.rates[0], drone.rates[1], drone.rates[2]
    ix, iy, iz = drone.inertia[0], drone.inertia[1], drone.inertia[2]
    drone.rates[0] += SUBSTEP * (torque[0] - (iz - iy) * q * r) / ix
    drone.rates[1] += SUBSTEP * (torque[1] - (ix - iz) * r * p) / iy
    drone.rates[2] += SUBSTEP * (torque[2] - (iy - ix) * p * q) / iz
    drone.velocity[2] -= SUBSTEP * GRAVITY
    for axis in range(3):
        drone.velocity[axis] += SUBSTEP * force[axis] / drone.mass
        drone.position[axis] += SUBSTEP * drone.velocity[axis]

    a, b, c = drone.rates[0] * SUBSTEP / 2, drone.rates[1] * SUBSTEP / 2, drone.rates[2] * SUBSTEP / 2
    x, y, z, w = drone.orientation[0], drone.orientation[1], drone.orientation[2], drone.orientation[3]
    turned = (
        x + w * a + y * c - z * b,
        y + w * b + z * a - x * c,
        z + w * c + x * b - y * a,
        w - x * a - y * b - z * c,
    )
    length = math.sqrt(turned[0] ** 2 + turned[1] ** 2 + turned[2] ** 2 + turned[3] ** 2)
    for i in range(4):
        drone.orientation[i] = turned[i] / length
