"""Whether a drone has broken a limit. Flights and training are judged alike."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.geometry.input_set import InputSet, contains_input
from safeflie.core.geometry.region import Space, clearance_at
from safeflie.core.kernels import in_place

INPUT_ROUNDING = 1e-5  # m/s²


@in_place
def judge(
    space: Space,
    movers: Space,
    rest_speeds: Array,
    inputs: InputSet,
    most_speed: float,
    most_tilt: float,
    position: Array,
    velocity: Array,
    tilt: float,
    applied: Array,
) -> tuple[float, bool]:
    """Metres to the nearest wall or obstacle, negative past it, and whether any limit is broken, as NaN does.

    To be touched at rest by one of the `movers` breaks none.
    """
    point = position[0], position[1], position[2]
    clearance, from_movers = clearance_at(space, point), clearance_at(movers, point)
    within = clearance >= 0 and tilt <= most_tilt
    within &= contains_input(inputs, (applied[0], applied[1], applied[2]), INPUT_ROUNDING)
    for axis in range(3):
        within &= abs(velocity[axis]) <= (most_speed if from_movers >= 0 else rest_speeds[axis])
    return np.minimum(clearance, from_movers), not within
