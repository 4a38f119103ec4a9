"""One step of a look-ahead, for controllers that see the attitude or output more than an acceleration."""

from typing import Any

import numpy as np

from safeflie.controllers.actions.kinds import proposal_of
from safeflie.controllers.network import advance
from safeflie.core.arrays import Array, Records
from safeflie.core.controller import YAW_RATE
from safeflie.core.drone.attitude import Motion, Posture, advance_yaw, posture_of, turn_rate
from safeflie.core.geometry.input_set import InputSet, clip_input
from safeflie.core.kernels import kernel


@kernel
def write_proposal(
    like: Any,
    values: Array,
    posture: Posture,
    motion: Motion,
    yaw: float,
    heading: Array,
    step: int,
    out: Array,
) -> None:
    """The proposal of an action. One that does not turn the nose gets the rate that follows the heading."""
    out[0], out[1], out[2], out[YAW_RATE] = proposal_of(like, values, posture, motion)
    if np.isnan(out[YAW_RATE]):
        out[YAW_RATE] = turn_rate(yaw, heading, step, motion.dt)


@kernel
def move_on(
    motion: Motion,
    inputs: InputSet,
    state: Array,
    attitude: Records,
    planned: Array,
    proposal: Array,
    step: int,
) -> Array:
    """The state after `step`: the plan's if there is one, or else the model's. `attitude` is advanced in place."""
    advance_yaw(attitude[0], proposal[YAW_RATE], motion.yaw_rate, motion.dt)
    attitude[0].lean_error_rate[0] = attitude[0].lean_error_rate[1] = 0.0  # the error is taken to stay
    if step + 1 < len(planned):
        return planned[step + 1].copy()
    return advance(
        motion.dynamics, motion.limits, state, clip_input(inputs, (proposal[0], proposal[1], proposal[2]))
    )


@kernel
def take_action(
    like: Any,
    values: Array,
    motion: Motion,
    inputs: InputSet,
    state: Array,
    attitude: Records,
    planned: Array,
    heading: Array,
    step: int,
    out: Array,
) -> Array:
    """`write_proposal`, then `move_on`."""
    posture = posture_of(motion, state, attitude[0], False)
    write_proposal(like, values, posture, motion, attitude[0].yaw, heading, step, out)
    return move_on(motion, inputs, state, attitude, planned, out, step)
