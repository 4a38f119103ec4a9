"""A user's own controller, given as FILE.py:NAME.

NAME is a function `NAME(obs)` that returns (ax, ay, az), or, if it keeps state, a class or an object with
`__call__(obs)`, `reset()` and a `predict(obs)` without side effects.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from safeflie.controllers.look_ahead import states_ahead
from safeflie.core.arrays import Array
from safeflie.core.controller import ControllerError, Situation
from safeflie.core.drone.model import ACCELERATION, LAST_COMMAND, POSITION, VELOCITY, DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import describe, numbers_from


@dataclass(slots=True)
class Observation:
    """World frame, SI units. The arrays are the controller's own to keep or change."""

    t: float  # s into the task
    position: Array
    velocity: Array
    ref_position: Array
    ref_velocity: Array
    ref_acceleration: Array
    acceleration: Array  # what the commands so far are producing
    last_command: Array  # the certified acceleration of the step before


def observation_of(time: float, state: Array, reference: Array) -> Observation:
    """`reference` is one sample, (3, 3)."""
    own, wanted = state.T.copy(), reference.copy()
    motion = own[POSITION], own[VELOCITY]
    return Observation(time, *motion, wanted[0], wanted[1], wanted[2], own[ACCELERATION], own[LAST_COMMAND])


class UserController:
    def __init__(self, function: Any, model: DroneModel, name: str = "the controller") -> None:
        try:
            self._act: Any = function() if inspect.isclass(function) else function
        except Exception as error:
            raise InputError(f"{name} could not be made without arguments: {describe(error)}") from None
        if not callable(self._act):
            raise InputError(f"{name} cannot be called; it must take an observation and return (ax, ay, az)")
        self._name = name
        self._predict: Any = (
            getattr(self._act, "predict", self._act) if hasattr(self._act, "reset") else self._act
        )
        self._dynamics, self._limits, self._dt = model.dynamics(), model.accelerations, model.dt

    def reset(self) -> None:
        if hasattr(self._act, "reset"):
            try:
                self._act.reset()
            except (Exception, SystemExit) as error:
                raise ControllerError(f"{self._name} raised {describe(error)}") from None

    def propose(self, situation: Situation, count: int) -> Array:
        time, reference = situation.time, situation.reference
        proposals = np.empty((count, 3))
        for j, state in enumerate(states_ahead(situation, proposals, self._dynamics, self._limits)):
            proposals[j] = self._ask(
                self._predict if j else self._act, time + j * self._dt, state, reference[j]
            )
        return proposals

    def check_stateless(self, situation: Situation) -> None:
        """Refuse a controller whose look-ahead would disturb its own state."""
        _, state, reference, _, _ = situation
        answers = []
        for offset in 0.01, 0.01, -0.2, 0.03, 0.01:
            answers.append(self._ask(self._predict, abs(offset - 0.01), state + offset, reference[0]))
        if not all(np.allclose(answers[0], answers[again], rtol=1e-9, atol=1e-12) for again in (1, 4)):
            raise InputError(
                f"{self._name} keeps state or draws random numbers: it gave different answers to one observation, so "
                "the filter's look-ahead would disturb it. Make it a class with __call__(obs), reset() and a "
                "predict(obs) without side effects, or set filter.lookahead=1"
            )

    def _ask(
        self, function: Callable[[Observation], Any], time: float, state: Array, reference: Array
    ) -> Array:
        try:
            answer = function(observation_of(time, state, reference))
        except (Exception, SystemExit) as error:
            raise ControllerError(f"{self._name} raised {describe(error)}") from None
        if (proposal := numbers_from(answer, (3,))) is None:
            raise ControllerError(
                f"{self._name} returned {str(answer)[:80]} instead of three finite numbers (ax, ay, az)"
            )
        return proposal
