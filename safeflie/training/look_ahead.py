"""What a learner's network would ask for after each drone's action, for a multi-step filter."""

from typing import Any

import numpy as np

from safeflie.controllers.look_ahead import roll_on, turn_on
from safeflie.controllers.network import ACTIVATIONS, forward
from safeflie.controllers.wiring import Memory, Wires, copy_of, fill_inputs, fill_proposal, push
from safeflie.core.arrays import Array, Integers, Records
from safeflie.core.controller import YAW_RATE
from safeflie.core.drone.attitude import Motion
from safeflie.core.geometry.input_set import InputSet
from safeflie.core.geometry.region import Space
from safeflie.core.kernels import kernel

_TANH: Any = np.int64(
    ACTIVATIONS.index("tanh")
)  # typed, or numba would compile `forward` again for the literal


@kernel
def look_ahead(
    weights: Any,
    sizes: Integers,
    wires: Wires,
    motion: Motion,
    memory: Memory,
    states: Array,
    attitudes: Records,
    planned: Array,
    references: Array,
    headings: Array,
    steps: Integers,
    space: Space,
    inputs: InputSet,
    outputs: Array,
    firsts: Array,
    count: int,
) -> Array:
    """(drones, count, 3) accelerations, which begin with `firsts`, the proposals of this step's `outputs`."""
    proposals, proposal, attitudes = np.empty((len(states), count, 3)), np.empty(4), attitudes.copy()
    values, spare = np.empty(sizes.max(), np.float32), np.empty(sizes.max(), np.float32)
    memory = copy_of(memory)
    for i in range(len(states)):
        state, attitude, reference, heading = states[i], attitudes[i : i + 1], references[i], headings[i]
        push(memory, i, outputs[i])
        for column in range(4):
            proposal[column] = firsts[i, column]
        for j in range(count):
            if j:
                turn_on(motion, attitude[0], proposal[YAW_RATE])
                rolled = roll_on(motion.dynamics, motion.limits, inputs, state, proposal)
                state, step = planned[i, j] if planned.shape[1] else rolled, steps[i] + j
                posture = fill_inputs(
                    wires, motion, memory, i, state, attitude[0], reference, heading, step, space, values
                )
                asked = forward(weights, sizes, _TANH, values, spare)
                for k in range(sizes[-1]):
                    asked[k] = min(max(asked[k], -1), 1)
                fill_proposal(wires, motion, asked, posture, attitude[0], heading, step, proposal)
                push(memory, i, asked)
            for axis in range(3):
                proposals[i, j, axis] = proposal[axis]
    return proposals
