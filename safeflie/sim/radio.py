"""The simulated radio: late, uneven and lossy, now and then stalled, and perhaps lost in one direction."""

from typing import Any

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.kernels import in_place, subroutine
from safeflie.sim.chance import LAB, RADIO, uniform
from safeflie.sim.drone import DELAY_SLOTS, SUBSTEP

MOST_JITTER = 40  # substeps


@in_place
def send_setpoints(drones: Records, commands: Array) -> None:
    """Put one command a drone on the air."""
    for i in range(len(drones)):
        drone = drones[i]
        late = -np.log(uniform(drone, RADIO)) * drone.jitter
        if drone.radio_spread:
            late += drone.radio_spread * (2 * uniform(drone, LAB) - 1)
        delay = round(max(drone.radio_delay + min(late / SUBSTEP, MOST_JITTER), 0))
        if uniform(drone, RADIO) < drone.loss or drone.substep * SUBSTEP < drone.deaf_until:
            continue
        drone.last_arrival = max(drone.substep + delay, drone.last_arrival)  # none overtakes
        slot = drone.last_arrival % DELAY_SLOTS
        for field in range(4):
            drone.radio_line[slot, field] = commands[i, field]
        drone.radio_due[slot] = True


@subroutine
def is_stalled(drone: Any) -> bool:
    return bool(drone.substep * SUBSTEP < drone.stalled_until)


@subroutine
def gets_through(drone: Any) -> bool:
    """Whether a packet to the drone would, just now."""
    return bool(drone.substep * SUBSTEP >= max(drone.stalled_until, drone.deaf_until))


@subroutine
def receive_setpoint(drone: Any) -> None:
    """A stall holds the newest command, and delivers it when it ends."""
    slot, following = drone.substep % DELAY_SLOTS, (drone.substep + 1) % DELAY_SLOTS
    if not drone.radio_due[slot]:
        return
    drone.radio_due[slot] = False
    if not is_stalled(drone):
        for field in range(4):
            drone.setpoint[field] = drone.radio_line[slot, field]
    elif not drone.radio_due[following]:
        drone.radio_due[following] = True
        for field in range(4):
            drone.radio_line[following, field] = drone.radio_line[slot, field]
