"""Whether a drone has broken a limit. Flights and training are judged alike."""

from typing import Any, NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.flight import LimitsConfig
from safeflie.core.geometry.input_set import InputSet, contains_input
from safeflie.core.geometry.region import Region, Space, clearance_at
from safeflie.core.geometry.rotations import tilt_of
from safeflie.core.kernels import kernel

INPUT_ROUNDING = 1e-5  # m/s²


class Verdicts(NamedTuple):
    clearances: Array  # m to the nearest wall or obstacle; negative past it
    violated: Any  # bool


def judge(
    region: Region,
    inputs: InputSet,
    limits: LimitsConfig,
    positions: Array,
    velocities: Array,
    tilts: Array,
    applied: Array,
) -> Verdicts:
    """For a batch. A state that is not a number is a violation."""
    return Verdicts(
        *_judge(region.space, inputs, limits.speed, limits.tilt, positions, velocities, tilts, applied)
    )


@kernel
def tilts_of(orientations: Array) -> Array:
    tilts = np.empty(len(orientations))
    for i in range(len(orientations)):
        tilts[i] = tilt_of(orientations[i, 0], orientations[i, 1], orientations[i, 2], orientations[i, 3])
    return tilts


@kernel
def _judge(
    space: Space,
    inputs: InputSet,
    speed: float,
    tilt: float,
    positions: Array,
    velocities: Array,
    tilts: Array,
    applied: Array,
) -> tuple[Array, Any]:
    clearances, violated = np.empty(len(positions)), np.empty(len(positions), np.bool_)
    for i in range(len(positions)):
        clearances[i] = clearance_at(space, (positions[i, 0], positions[i, 1], positions[i, 2]))
        within = clearances[i] >= 0 and tilts[i] <= tilt
        within &= contains_input(inputs, (applied[i, 0], applied[i, 1], applied[i, 2]), INPUT_ROUNDING)
        for axis in range(3):
            within &= abs(velocities[i, axis]) <= speed
        violated[i] = not within
    return clearances, violated
