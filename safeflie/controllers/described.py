"""Flies a network through the interface that describes it, with its whole look-ahead in one compiled call."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from safeflie.controllers.interface import Interface
from safeflie.controllers.look_ahead import attitude_after, next_state, roll_on, turn_on
from safeflie.controllers.observation import Observation
from safeflie.controllers.snapshot import snapshot
from safeflie.controllers.stages import Kind, Program, Stage, clipping, compile_stages, run
from safeflie.controllers.wiring import Memory, Wires, Wiring, copy_of, fill_inputs, fill_proposal, push
from safeflie.core.arrays import Array, Records
from safeflie.core.controller import YAW_RATE, ControllerError, Situation
from safeflie.core.drone.attitude import Motion
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.geometry.input_set import InputSet
from safeflie.core.geometry.region import Space
from safeflie.core.kernels import kernel


class DescribedController:
    """Steps after the first advance a copy of the history and of the recurrent layers' state."""

    def __init__(self, stages: Sequence[Stage], interface: Interface, model: DroneModel) -> None:
        ending = [Stage(Kind.TANH)] if interface.squash == "tanh" else []
        self.program = compile_stages(
            [*stages, *ending, *([clipping(*interface.clip)] if interface.clip else [])]
        )
        self.wiring = Wiring(interface, model)
        self.hidden = np.zeros(self.program.memory, np.float32)
        self._columns = YAW_RATE + interface.turns
        self._no_plan = np.empty((0, *self.wiring.motion.dynamics.shape[:2]))

    def reset(self) -> None:
        self.wiring.reset()
        self.hidden[:] = 0

    def propose(self, situation: Situation, count: int) -> Array:
        wiring = self.wiring
        return _look_ahead(
            self.program,
            wiring.wires,
            wiring.motion,
            situation.inputs,
            wiring.memory,
            self.hidden,
            situation.state,
            situation.attitude,
            self._no_plan if situation.planned is None else situation.planned,
            situation.reference,
            situation.heading,
            situation.region.space,
            count,
            self._columns,
        )


class TaskController(DescribedController):
    """A network whose inputs come from the task's own function, which is asked step by step."""

    def __init__(
        self,
        stages: Sequence[Stage],
        interface: Interface,
        model: DroneModel,
        observe: Callable[[Observation], Array],
    ) -> None:
        super().__init__(stages, interface, model)
        self._observe, self._inputs = observe, int(self.program.steps[0]["inputs"])

    def propose(self, situation: Situation, count: int) -> Array:
        observe, hidden, wiring, motion = self._observe, self.hidden, self.wiring, self.wiring.motion
        state, heading, proposals = situation.state, situation.heading, np.empty((count, 4))
        values, spare = np.empty((2, self.program.width), np.float32)
        for step in range(count):
            if step == 1:
                observe, hidden = snapshot(observe), hidden.copy()
            if step:
                state = next_state(situation, motion, state, proposals, step)
            values[: self._inputs] = self._seen(
                observe, Observation(situation, motion, step, state, proposals)
            )
            outputs = run(self.program, hidden, values, spare)[None, : len(wiring.wires.outputs)]
            attitude = attitude_after(motion, situation.attitude, heading, proposals, step)
            proposals[step] = wiring.proposals(
                outputs, state[None], attitude, heading[None], np.array([step])
            )
        return proposals[:, : self._columns].copy()

    def _seen(self, observe: Callable[[Observation], Array], observation: Observation) -> Array:
        try:
            seen = observe(observation)
        except InputError as error:
            raise ControllerError(str(error)) from None
        if len(seen) != self._inputs:
            raise ControllerError(
                f"the task's observation has {len(seen)} numbers, but the policy takes {self._inputs}"
            )
        return seen


@kernel
def _look_ahead(
    program: Program,
    wires: Wires,
    motion: Motion,
    inputs: InputSet,
    memory: Memory,
    hidden: Any,
    state: Array,
    attitude: Records,
    planned: Array,
    reference: Array,
    heading: Array,
    space: Space,
    count: int,
    columns: int,
) -> Array:
    proposals, proposal, attitude = np.empty((count, columns)), np.empty(4), attitude.copy()
    values, spare = np.empty(program.width, np.float32), np.empty(program.width, np.float32)
    for step in range(count):
        if step == 1:
            memory, hidden = (
                copy_of(memory),
                hidden.copy(),
            )
        if step:
            turn_on(motion, attitude[0], proposal[YAW_RATE])
            state = (
                planned[step]
                if len(planned)
                else roll_on(motion.dynamics, motion.limits, inputs, state, proposal)
            )
        posture = fill_inputs(
            wires, motion, memory, 0, state, attitude[0], reference, heading, step, space, values
        )
        outputs = run(program, hidden, values, spare)
        fill_proposal(wires, motion, outputs, posture, attitude[0], heading, step, proposal)
        push(memory, 0, outputs)
        for column in range(columns):
            proposals[step, column] = proposal[column]
    return proposals
