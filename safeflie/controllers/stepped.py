"""Flies a described network that no kernel can ask by itself.

That is an ONNX graph or a callable, one whose task observes for it, or one that is slower than the loop.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from safeflie.controllers.interface import Interface
from safeflie.controllers.look_ahead import Course, View, begin_course, look_ahead, view_of
from safeflie.controllers.network import Evaluator
from safeflie.controllers.observation import Observation
from safeflie.controllers.wiring import History, Wires, Wiring, act, copy_of, push, see
from safeflie.core.arrays import Array
from safeflie.core.controller import YAW_RATE, ControllerError, Situation
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.kernels import in_place
from safeflie.core.snapshot import snapshot

Observe = Callable[[Observation], Array]


@dataclass
class _Run:
    """How far a policy has come. A look-ahead goes on with a copy."""

    history: History
    observe: Observe | None
    hidden: Any
    outputs: Array
    ticks: int = 0
    steps: int = 0


class SteppedController:
    """The network steps at `rate`, on the first tick at or after each of its times. Its outputs are held between."""

    def __init__(
        self,
        network: Evaluator,
        interface: Interface,
        model: DroneModel,
        rate: float,
        observe: Observe | None = None,
    ) -> None:
        self._network, self._wiring, self._observe = network, Wiring(interface, model), observe
        self._pace, self._columns = rate / model.rate, YAW_RATE + interface.turns
        self._inputs = np.empty(network.inputs, np.float32)
        self.reset()

    def reset(self) -> None:
        self._wiring.reset()
        self._run = _Run(self._wiring.history, self._observe, self._network.at_first, np.empty(0))

    def propose(self, situation: Situation, count: int) -> Array:
        view, run = view_of(situation, self._wiring.motion), self._run
        course = begin_course(view, count)
        try:
            self._ask((run, situation), view, course, 0)
            if count > 1:
                later = replace(run, history=copy_of(run.history), observe=snapshot(run.observe))
                look_ahead(self._ask, (later, situation), view, course)
        except InputError as error:
            raise ControllerError(str(error)) from None
        return course.proposals[:, : self._columns].copy()

    def _ask(self, asked: tuple[_Run, Situation], view: View, course: Course, step: int) -> None:
        (run, situation), wires = asked, self._wiring.wires
        if due := run.steps <= run.ticks * self._pace + 1e-9:
            if run.observe is None:
                _see(wires, run.history, view, course, step, self._inputs)
            elif len(seen := run.observe(Observation(situation, view.motion, step, course))) == len(
                self._inputs
            ):
                self._inputs[:] = seen
            else:
                raise ControllerError(
                    f"the task's observation has {len(seen)} numbers, but the policy takes {len(self._inputs)}"
                )
            run.outputs, run.hidden = self._network.step(self._inputs, run.hidden)
            if len(run.outputs) != self._network.outputs:
                raise ControllerError(
                    f"the network gave {len(run.outputs)} outputs, not {self._network.outputs}"
                )
        _act(wires, run.history, view, course, step, run.outputs, due)
        run.ticks, run.steps = run.ticks + 1, run.steps + due


@in_place
def _see(wires: Wires, history: History, view: View, course: Course, step: int, inputs: Array) -> None:
    see(wires, history, np.int64(0), view, course, step, inputs)


@in_place
def _act(
    wires: Wires, history: History, view: View, course: Course, step: int, outputs: Array, new: bool
) -> None:
    act(wires, view, course, step, outputs)
    if new:
        push(history, np.int64(0), outputs)
