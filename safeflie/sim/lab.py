"""The lab: a radio that is late, uneven and lossy, and motion capture that is late, sampled and noisy."""

from typing import Any

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.geometry.rotations import yaw_of
from safeflie.core.kernels import in_place, kernel, subroutine
from safeflie.sim.drone import DELAY_SLOTS, SUBSTEP

MOST_JITTER = 40  # substeps


@subroutine
def _uniform(drone: Any) -> float:
    """In (0, 1), from Knuth's 64-bit congruence. Each drone has its own, so a batch's size changes nothing."""
    drone.random = drone.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float((drone.random >> np.uint64(11)) + 0.5) / 2.0**53


@in_place
def send_setpoints(drones: Records, commands: Array) -> None:
    """Put one command a drone on the air."""
    for i in range(len(drones)):
        drone = drones[i]
        late = min(round(-np.log(_uniform(drone)) * drone.jitter / SUBSTEP), MOST_JITTER)
        if _uniform(drone) < drone.loss:
            continue
        drone.last_arrival = max(
            drone.substep + drone.radio_delay + late, drone.last_arrival
        )  # none overtakes
        slot = drone.last_arrival % DELAY_SLOTS
        for field in range(4):
            drone.radio_line[slot, field] = commands[i, field]
        drone.radio_due[slot] = True


@subroutine
def receive_setpoint(drone: Any) -> None:
    slot = drone.substep % DELAY_SLOTS
    if drone.radio_due[slot]:
        drone.radio_due[slot] = False
        for field in range(4):
            drone.setpoint[field] = drone.radio_line[slot, field]


@subroutine
def end_substep(drone: Any) -> None:
    """Advance the drone's clock, capture a frame if one is due, and deliver the frame that arrives."""
    drone.substep += 1
    now = drone.substep * SUBSTEP
    if now + 1e-9 >= drone.next_frame:
        drone.next_frame += drone.mocap_period
        slot = (drone.substep + drone.mocap_delay) % DELAY_SLOTS
        for field in range(7):
            drone.mocap_line[slot, field] = (
                drone.position[field] if field < 3 else drone.orientation[field - 3]
            )
        drone.mocap_due[slot] = True
    slot = drone.substep % DELAY_SLOTS
    if drone.mocap_due[slot]:
        drone.mocap_due[slot] = False
        drone.pose_time = now
        for field in range(7):
            drone.pose[field] = drone.mocap_line[slot, field]


@kernel
def measure(drones: Records, noise: Array) -> tuple[Array, Array, Array]:
    """Each drone's newest position, yaw and time of arrival. `noise` is standard normal, (drones, 3)."""
    positions, yaws, times = np.empty((len(drones), 3)), np.empty(len(drones)), np.empty(len(drones))
    for i in range(len(drones)):
        drone = drones[i]
        for axis in range(3):
            positions[i, axis] = drone.pose[axis] + drone.mocap_noise * noise[i, axis]
        yaws[i] = yaw_of(drone.pose[3], drone.pose[4], drone.pose[5], drone.pose[6])
        times[i] = drone.pose_time
    return positions, yaws, times
