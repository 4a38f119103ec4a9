"""Whether a drone has broken a limit. Flights and training are judged alike."""

from safeflie.core.arrays import Array
from safeflie.core.geometry.input_set import InputSet, contains_input
from safeflie.core.geometry.region import Space, clearance_at
from safeflie.core.kernels import in_place

INPUT_ROUNDING = 1e-5  # m/s²


@in_place
def judge(
    space: Space,
    inputs: InputSet,
    most_speed: float,
    most_tilt: float,
    position: Array,
    velocity: Array,
    tilt: float,
    applied: Array,
) -> tuple[float, bool]:
    """Metres to the nearest wall or obstacle, negative past it, and whether any limit is broken, as NaN does."""
    clearance = clearance_at(space, (position[0], position[1], position[2]))
    within = clearance >= 0 and tilt <= most_tilt
    within &= contains_input(inputs, (applied[0], applied[1], applied[2]), INPUT_ROUNDING)
    for axis in range(3):
        within &= abs(velocity[axis]) <= most_speed
    return clearance, not within
