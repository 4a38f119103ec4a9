"""Whether a drone has broken a limit. Flights and training are judged alike."""

from typing import Any, NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.flight import LimitsConfig
from safeflie.core.geometry.region import Region
from safeflie.core.geometry.rotations import tilt_of
from safeflie.core.kernels import kernel


class Verdicts(NamedTuple):
    clearances: Array  # m to the nearest wall or obstacle; negative past it
    violated: Any  # bool


def judge(
    space: Region,
    accelerations: Array,
    limits: LimitsConfig,
    positions: Array,
    velocities: Array,
    tilts: Array,
    applied: Array,
) -> Verdicts:
    """For a batch. A state that is not a number is a violation."""
    clearances = space.clearance(positions)
    within = _within(clearances, velocities, tilts, limits.speed, limits.tilt)
    return Verdicts(clearances, ~within | (np.abs(applied) > accelerations).any(axis=1))


@kernel
def tilts_of(orientations: Array) -> Array:
    tilts = np.empty(len(orientations))
    for i in range(len(orientations)):
        tilts[i] = tilt_of(orientations[i, 0], orientations[i, 1], orientations[i, 2], orientations[i, 3])
    return tilts


@kernel
def _within(clearances: Array, velocities: Array, tilts: Array, speed: float, tilt: float) -> Any:
    within = np.empty(len(clearances), np.bool_)
    for i in range(len(within)):
        within[i] = clearances[i] >= 0 and tilts[i] <= tilt
        for axis in range(3):
            within[i] &= abs(velocities[i, axis]) <= speed
    return within
