"""What a learner's network would ask for after each drone's action, for a multi-step filter."""

from typing import Any, NamedTuple

import numpy as np

from safeflie.controllers.look_ahead import turn_on
from safeflie.controllers.network import ACTIVATIONS, close_in, forward, roll
from safeflie.controllers.wiring import Memory, Wires, copy_of, fill_inputs, fill_proposal, push
from safeflie.core.arrays import Array, Integers, Records
from safeflie.core.controller import YAW_RATE
from safeflie.core.drone.attitude import AttitudeRecord, Motion
from safeflie.core.geometry.input_set import InputSet
from safeflie.core.geometry.region import Space
from safeflie.core.kernels import kernel, subroutine

_TANH: Any = np.int64(
    ACTIVATIONS.index("tanh")
)  # typed, or numba would compile `forward` again for the literal


class _Course(NamedTuple):
    """One drone's share of the batch."""

    drone: int
    state: Array
    attitude: AttitudeRecord
    planned: Array
    reference: Array
    heading: Array
    step: int


class _Room(NamedTuple):
    values: Any
    spare: Any
    states: Array
    walls: Array


@kernel
def look_ahead(
    weights: Any,
    sizes: Integers,
    closing: float,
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
    proposals, attitudes, memory = np.empty((len(states), count, 3)), attitudes.copy(), copy_of(memory)
    values, spare = np.empty(sizes.max(), np.float32), np.empty(sizes.max(), np.float32)
    rolled, latest, walls = np.empty((count, 3, states.shape[2])), firsts.copy(), np.empty((3, 2))
    for i in range(len(states)):
        push(memory, i, outputs[i])
        course = _Course(i, states[i], attitudes[i], planned[i], references[i], headings[i], steps[i])
        _ask(
            weights,
            sizes,
            closing,
            wires,
            motion,
            memory,
            space,
            inputs,
            course,
            latest[i],
            _Room(values, spare, rolled, walls),
            proposals[i],
        )
    return proposals


@subroutine
def _ask(
    weights: Any,
    sizes: Integers,
    closing: float,
    wires: Wires,
    motion: Motion,
    memory: Memory,
    space: Space,
    inputs: InputSet,
    course: _Course,
    proposal: Array,
    room: _Room,
    proposals: Array,
) -> None:
    drone, state, attitude, planned, reference, heading, first = course
    values, spare, rolled, walls = room
    seen = Space(walls, space.solids, space.drone_radius)
    for j in range(len(proposals)):
        if j:
            turn_on(motion, attitude, proposal[YAW_RATE])
            roll(motion.dynamics, motion.limits, inputs, state, proposal, rolled[j])
            state, step = planned[j] if len(planned) else rolled[j], first + j
            close_in(space.bounds, closing, j, wires.feature_steps, walls)
            posture = fill_inputs(
                wires, motion, memory, drone, state, attitude, reference, heading, step, seen, values
            )
            forward(weights, sizes, _TANH, values, spare)
            for k in range(sizes[-1]):
                values[k] = min(max(values[k], -1), 1)
            fill_proposal(wires, motion, values, posture, attitude, heading, step, proposal)
            push(memory, drone, values)
        for axis in range(3):
            proposals[j, axis] = proposal[axis]
