"""Random numbers inside kernels. Each drone has generators of its own, so a batch's size changes nothing."""

import math
from typing import Any

import numpy as np

from safeflie.core.kernels import subroutine

RADIO, LAB = 0, 1  # the generators


@subroutine
def uniform(drone: Any, generator: int) -> float:
    """In (0, 1), from Knuth's 64-bit congruence."""
    state = drone.random[generator] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    drone.random[generator] = state
    return float((state >> np.uint64(11)) + 0.5) / 2.0**53


@subroutine
def normal(drone: Any) -> float:
    return math.sqrt(-2 * math.log(uniform(drone, LAB))) * math.cos(2 * math.pi * uniform(drone, LAB))


@subroutine
def shake(drone: Any) -> float:
    """Even, with no mean and a variance of 1. It is quick, and normal once a few are summed."""
    return math.sqrt(12) * (uniform(drone, LAB) - 0.5)


@subroutine
def wandered(drone: Any, value: float, share: float) -> float:
    """One step of a Gauss-Markov process of variance 1, which lasts `share` of its time constant."""
    return (1 - share) * value + math.sqrt(share * (2 - share)) * shake(drone)
