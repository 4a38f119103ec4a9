"""The steps of a look-ahead, for controllers that see the attitude or output more than an acceleration."""

from typing import Any

import numpy as np

from safeflie.controllers.actions.kinds import proposal_of
from safeflie.controllers.network import roll
from safeflie.core.arrays import Array, Records
from safeflie.core.controller import YAW_RATE, Situation
from safeflie.core.drone.attitude import AttitudeRecord, Motion, Posture, advance_yaw, posture_of, turn_rate
from safeflie.core.geometry.input_set import InputSet
from safeflie.core.kernels import kernel, subroutine


def next_state(situation: Situation, motion: Motion, state: Array, proposals: Array, step: int) -> Array:
    """The state at `step`, from the one before: the plan's if there is one, or else the model's."""
    if situation.planned is not None:
        return situation.planned[step]
    return roll_on(motion.dynamics, motion.limits, situation.inputs, state, proposals[step - 1])


@kernel
def roll_on(dynamics: Array, limits: Array, inputs: InputSet, state: Array, proposal: Array) -> Array:
    """The model's next state."""
    following = np.empty_like(state)
    roll(dynamics, limits, inputs, state, proposal, following)
    return following


@subroutine
def turn_on(motion: Motion, attitude: AttitudeRecord, yaw_rate: float) -> None:
    """Advance the attitude by a step. Its error in the lean is taken to stay."""
    advance_yaw(attitude, yaw_rate, motion.yaw_rate, motion.dt)
    attitude.lean_error_rate[0] = attitude.lean_error_rate[1] = 0.0


@kernel
def attitude_after(
    motion: Motion, attitude: Records, heading: Array, proposals: Array, steps: int
) -> Records:
    """A copy, advanced through `steps` of the proposals. A yaw rate of NaN among them follows the heading."""
    attitude = attitude.copy()
    for step in range(steps):
        asked = proposals[step, YAW_RATE]
        turn_on(
            motion,
            attitude[0],
            turn_rate(attitude[0].yaw, heading, step, motion.dt) if np.isnan(asked) else asked,
        )
    return attitude


@kernel
def posture_after(
    motion: Motion, state: Array, attitude: Records, heading: Array, proposals: Array, steps: int
) -> Posture:
    """`state` is the one that they lead to."""
    return posture_of(motion, state, attitude_after(motion, attitude, heading, proposals, steps)[0], False)


@kernel
def convert_row(
    like: Any, motion: Motion, state: Array, attitude: Records, heading: Array, proposals: Array, step: int
) -> None:
    """Turn the action in row `step` into its proposal."""
    row = proposals[step]
    posture = posture_after(motion, state, attitude, heading, proposals, step)
    row[0], row[1], row[2], row[YAW_RATE] = proposal_of(like, row, posture, motion)
