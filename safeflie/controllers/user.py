"""A user's own controller, given as FILE.py:NAME.

NAME is a function of an observation, or a class or an object that is called with one. It returns an action, or
a plan: an action for this step and each of the next.
"""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from safeflie.controllers.actions.kinds import ACCELERATION, BY_TYPE
from safeflie.controllers.look_ahead import take_action
from safeflie.controllers.observation import Observation
from safeflie.controllers.snapshot import snapshot
from safeflie.core.arrays import Array
from safeflie.core.controller import YAW_RATE, ControllerError, Situation
from safeflie.core.drone.attitude import motion_of
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import describe, numbers_from

Act = Callable[[Observation], Any]


class Answer(NamedTuple):
    like: Any  # an action of the kind that it gave
    rows: Array  # (steps, 4); several are a plan


class UserController:
    """The look-ahead asks the user's `predict` if there is one beside `reset`, and otherwise a copy."""

    def __init__(self, function: Any, model: DroneModel, name: str = "the controller") -> None:
        try:
            self._act: Any = function() if inspect.isclass(function) else function
        except Exception as error:
            raise InputError(f"{name} could not be made without arguments: {describe(error)}") from None
        if not callable(self._act):
            raise InputError(f"{name} cannot be called; it must take an observation and return an action")
        self._reset: Callable[[], Any] | None = getattr(self._act, "reset", None)
        self._predict: Act | None = getattr(self._act, "predict", None) if self._reset else None
        self._name, self._motion = name, motion_of(model)
        self._no_plan = np.empty((0, *self._motion.dynamics.shape[:2]))
        self.plans = False  # whether its last answer was a plan

    def reset(self) -> None:
        if self._reset is not None:
            self._guarded(self._reset)

    def propose(self, situation: Situation, count: int) -> Array:
        like, rows = self._ask(self._act, situation, 0)
        self.plans = len(rows) > 1
        turns = not math.isnan(rows[0, YAW_RATE])
        planned = self._no_plan if situation.planned is None else situation.planned
        stand_in = None if self.plans or count == 1 else self._stand_in()
        proposals = np.empty((count, 4))
        for step in range(count):
            if step and stand_in is not None:
                like, rows = self._ask(stand_in, situation, step)
            elif step >= len(rows):
                proposals[step:] = proposals[step - 1]
                break
            values, attitude = rows[step if stand_in is None else 0], situation.attitude.copy()
            state = take_action(
                like,
                values,
                self._motion,
                situation.inputs,
                situation.state,
                attitude,
                planned,
                situation.heading,
                step,
                proposals[step],
            )
            situation = situation._replace(state=state, attitude=attitude)
        return proposals if turns else proposals[:, :YAW_RATE].copy()

    def check_look_ahead(self, situation: Situation) -> None:
        """Refuse a controller whose look-ahead would disturb its own state."""
        runs = []
        for _ in range(2):
            stand_in = self._stand_in()
            moved = (
                situation._replace(state=situation.state + offset) for offset in (0.01, 0.01, -0.2, 0.03)
            )
            runs.append([self._ask(stand_in, one, step).rows[0] for step, one in enumerate(moved)])
        if not np.allclose(runs[0], runs[1], rtol=1e-9, atol=1e-12, equal_nan=True):
            raise InputError(
                f"{self._name} keeps state or draws random numbers where a copy of it cannot reach, as in a global, "
                "a closure or a solver, so the filter's look-ahead would disturb it. Make it a class that keeps "
                "them on self, return a plan, give it reset() and a predict(obs) without side effects, or set "
                "filter.lookahead=1"
            )

    def _stand_in(self) -> Act:
        return self._predict or self._guarded(snapshot, self._act)

    def _ask(self, function: Act, situation: Situation, step: int) -> Answer:
        given = self._guarded(function, Observation(situation, self._motion, step))
        if (answer := _answer_from(given)) is None:
            raise ControllerError(
                f"{self._name} returned {str(given)[:80]} instead of three finite numbers (ax, ay, az), a finite "
                f"{', '.join(f'safeflie.{kind.__name__}' for kind in BY_TYPE)}, or a list of one of these for the "
                "steps ahead. Motor commands cannot be flown, since the drone's own attitude loop must run"
            )
        return answer

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except ControllerError:
            raise
        except InputError as error:
            raise ControllerError(str(error)) from None
        except (Exception, SystemExit) as error:
            raise ControllerError(f"{self._name} raised {describe(error)}") from None


def load_kernels(situation: Situation, model: DroneModel) -> None:
    """Those that a user's code may first need in mid-air, where there is no time to compile or load them."""
    seen = Observation(situation, motion_of(model))
    _ = seen.orientation, seen.obstacles
    for action in BY_TYPE:
        UserController(lambda _, action=action: action(0, 0, 0, 0), model).propose(situation, 1)


def _answer_from(given: Any) -> Answer | None:
    actions = [given] if type(given) in BY_TYPE else given
    if isinstance(actions, list | tuple) and actions and (kind := BY_TYPE.get(type(actions[0]))):
        with suppress(Exception):  # whatever else the fields are, they are not numbers
            rows = np.array(
                [[_number(value) for value in one] for one in actions if type(one) is type(kind.hover)]
            )
            if len(rows) == len(actions) and np.isfinite(rows).all():
                return Answer(kind.hover, rows)
        return None
    numbers = numbers_from(given, (3,))
    if numbers is None:
        with suppress(TypeError):
            numbers = numbers_from(given, (len(given), 3))
    if numbers is None or not numbers.size:
        return None
    rows = np.full((numbers.size // 3, 4), np.nan)
    rows[:, :YAW_RATE] = numbers
    return Answer(ACCELERATION.hover, rows)


def _number(value: Any) -> float:
    """From a Python number, or an array or tensor of one."""
    return float(value) if isinstance(value, int | float) else float(value.item())
