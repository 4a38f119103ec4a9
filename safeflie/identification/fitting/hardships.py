"""What an ordinary lab will bring sooner or later, added to flights that may have met none of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.model import DroneModel
from safeflie.identification.fitting.bound import noise_of
from safeflie.identification.recordings.stretch import SIDEWAYS, Stretch

NOISE = 0.0005  # m, the standard deviation of a position
STALL = 0.06  # s for which the radio holds a command; the monitor answers for longer ones
# A hidden marker moves the body, m, turns it, rad, and lasts so long, s. The turn adds to the move by the lever arm.
STEP, TURN, STEP_TIME = 0.003, 0.052, 0.5
OCCLUSION = 0.2  # s
# s from one to the next, often enough that some fall on the hardest moments
STALLS, STEPS, OCCLUSIONS = 1.9, 3.1, 11.3


def with_hardships(stretches: Sequence[Stretch], model: DroneModel) -> list[Stretch]:
    """The same for the same flights. Only their errors against a model keep a meaning."""
    rng, dt, hard = np.random.default_rng(0), model.dt, []
    lacking = np.sqrt(max(NOISE**2 - noise_of(stretches, SIDEWAYS, dt) ** 2, 0))
    for stretch in stretches:
        positions = stretch.positions + rng.normal(0, lacking, stretch.positions.shape)
        commands = stretch.accelerations.copy()
        for rows in _spells(len(stretch), STALLS, STALL, dt):
            # The drone was sent all that it flew, so it is the model that is told otherwise, by as much.
            commands[rows] += commands[rows] - commands[rows.start - 1]
        for rows in _spells(len(stretch), STEPS, STEP_TIME, dt):
            shift, axis = (each / np.linalg.norm(each) for each in rng.normal(size=(2, 3)))
            positions[rows] += STEP * shift
            if model.onboard == "poses":  # the drone believes the cameras, and leans
                commands[rows, :2] += GRAVITY * TURN * axis[:2]
        for rows in _spells(len(stretch), OCCLUSIONS, OCCLUSION, dt):
            positions[rows] = np.nan
        hard.append(replace(stretch, positions=positions, accelerations=commands))
    return hard


def _spells(steps: int, period: float, length: float, dt: float) -> list[slice]:
    every, lasting = round(period / dt), int(np.ceil(length / dt - 1e-9))
    return [slice(first, first + lasting) for first in range(every, steps - lasting, every)]
