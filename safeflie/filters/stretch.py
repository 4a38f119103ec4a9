"""A stretch of flight, as identification takes it."""

from dataclasses import dataclass

from safeflie.core.arrays import Array

SETTLING_TIME = 1.0  # s at the start of a stretch that only serve to find its state


@dataclass(frozen=True)
class Stretch:
    """In the air throughout, one row a step of the loop."""

    positions: Array  # (steps, 3) m, as measured
    accelerations: Array  # (steps, 3) m/s², commanded after each position, net of any steady bias
    ages: Array  # (steps,) s from each pose's arrival to its step
