"""The observation that networks see, in flight and in training alike."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.model import ACCELERATION, LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.kernels import in_place

LAYOUT = "safeflie-1"
REACH = 0.6  # s of reference that they see
LEAD = REACH / 3  # s
WALL_RANGE = 1.0  # m; walls further off than this look alike

# Feature f of axis a is entry 3 f + a. SI units, unscaled.
NAMES = (
    "position_error",  # reference less estimate
    "velocity_error",
    "acceleration",  # the model's, from the commands so far
    "last_command",
    "ref_velocity",
    "ref_acceleration",
    "ref_acceleration_ahead",  # LEAD from now
    "ref_offset_near",  # the reference's displacement over REACH / 2
    "ref_offset_far",  # and over REACH
    "room_below",  # to the low wall
    "room_above",
)
SIZE = 3 * len(NAMES)

# Learners see (features - CENTRES) / SCALES. A policy file has this folded into its first layer.
SCALES = np.repeat([0.1, 0.3, 1.5, 1.5, 0.7, 1.5, 1.5, 0.25, 0.5, 0.25, 0.25], 3).astype(np.float32)
CENTRES = np.repeat([0.0] * 9 + [0.35] * 2, 3).astype(np.float32)


def steps_ahead(rate: float) -> int:
    return round(REACH * rate)


@in_place
def fill_features(state: Array, reference: Array, step: int, preview: int, bounds: Array, out: Array) -> None:
    """`reference[step]` is the present sample, and `preview` more must follow it."""
    for axis in range(3):
        position, wanted = state[axis, POSITION], reference[step, 0, axis]
        out[axis] = wanted - position
        out[3 + axis] = reference[step, 1, axis] - state[axis, VELOCITY]
        out[6 + axis] = state[axis, ACCELERATION]
        out[9 + axis] = state[axis, LAST_COMMAND]
        out[12 + axis] = reference[step, 1, axis]
        out[15 + axis] = reference[step, 2, axis]
        out[18 + axis] = reference[step + preview // 3, 2, axis]
        out[21 + axis] = reference[step + preview // 2, 0, axis] - wanted
        out[24 + axis] = reference[step + preview, 0, axis] - wanted
        out[27 + axis] = min(position - bounds[axis, 0], WALL_RANGE)
        out[30 + axis] = min(bounds[axis, 1] - position, WALL_RANGE)


def linear_law(**gains: Array) -> Array:
    """The (3, SIZE) matrix that gives each axis the sum of its named features times their gains."""
    return np.hstack([np.diag(np.broadcast_to(gains.get(name, 0.0), 3)) for name in NAMES])
