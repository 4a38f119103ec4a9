"""A user's own controller, given as FILE.py:NAME or as the object itself.

It is a function of an observation, or a class or an object that is called with one. It returns an action, or
a plan: an action for this step and each of the next.
"""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from safeflie.controllers.actions.kinds import BY_TYPE, proposal_of
from safeflie.controllers.look_ahead import Course, View, begin_course, look_ahead, view_of
from safeflie.controllers.observation import Observation
from safeflie.core.arrays import Array
from safeflie.core.controller import YAW_RATE, ControllerError, Situation
from safeflie.core.drone.attitude import Motion, motion_of, posture_of
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import describe, numbers_from
from safeflie.core.kernels import in_place
from safeflie.core.snapshot import snapshot

Act = Callable[[Observation], Any]


class Answer(NamedTuple):
    like: Any  # an action of the kind that it gave, or None for bare accelerations
    rows: Array  # one action's numbers, or a plan's, a row for each step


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
        self.plans = False  # whether its last answer was a plan

    def reset(self) -> None:
        if self._reset is not None:
            self._guarded(self._reset)

    def propose(self, situation: Situation, count: int) -> Array:
        view = view_of(situation, self._motion)
        course, first = begin_course(view, count), self._ask(self._act, Observation(situation, self._motion))
        like, rows = first
        self.plans = rows.ndim > 1
        self._write(like, rows[0] if self.plans else rows, course, 0)
        if self.plans:
            look_ahead(self._read_plan, first, view, course)
        elif count > 1:
            look_ahead(self._ask_ahead, (self._stand_in(), situation), view, course)
        proposals = course.proposals
        return (
            proposals[:, :YAW_RATE].copy() if like is None else np.where(np.isnan(proposals), 0.0, proposals)
        )

    def check_look_ahead(self, situation: Situation) -> None:
        """Refuse a controller whose look-ahead would disturb its own state."""
        runs: tuple[list[float], list[float]] = [], []
        for run in runs:
            stand_in = self._stand_in()
            for step, offset in enumerate((0.01, 0.01, -0.2, 0.03)):
                seen = Observation(situation._replace(state=situation.state + offset), self._motion, step)
                run += self._ask(stand_in, seen).rows.ravel().tolist()
        if len(runs[0]) != len(runs[1]) or not np.allclose(runs[0], runs[1], rtol=1e-9, atol=1e-12):
            raise InputError(
                f"{self._name} keeps state or draws random numbers where a copy of it cannot reach, as in a global "
                "or a solver, so the filter's look-ahead would disturb it. Keep them on self or in a "
                "closure, return a plan, give it reset() and a predict(obs) without side effects, or set "
                "filter.lookahead=1"
            )

    def _read_plan(self, plan: Answer, view: View, course: Course, step: int) -> None:
        if step < len(plan.rows):
            self._write(plan.like, plan.rows[step], course, step)
        else:
            course.proposals[step] = course.proposals[step - 1]

    def _ask_ahead(self, asked: tuple[Act, Situation], view: View, course: Course, step: int) -> None:
        stand_in, situation = asked
        like, rows = self._ask(stand_in, Observation(situation, self._motion, step, course))
        self._write(like, rows if rows.ndim == 1 else rows[0], course, step)

    def _write(self, like: Any, values: Array, course: Course, step: int) -> None:
        course.proposals[step, : len(values)] = values
        if like is not None:
            _convert(like, self._motion, course, step)

    def _stand_in(self) -> Act:
        return self._predict or self._guarded(snapshot, self._act)

    def _ask(self, function: Act, seen: Observation) -> Answer:
        given = self._guarded(function, seen)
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


@in_place
def _convert(like: Any, motion: Motion, course: Course, step: int) -> None:
    """Turn the action in that row of the proposals into its proposal."""
    row, posture = (
        course.proposals[step],
        posture_of(motion, course.states[step], course.attitudes[step], False),
    )
    row[0], row[1], row[2], row[YAW_RATE] = proposal_of(like, row, posture, motion)


def load_kernels(situation: Situation, model: DroneModel) -> None:
    """Those that a user's code may first need in mid-air, where there is no time to compile or load them."""
    seen = Observation(situation, motion_of(model))
    _ = seen.orientation, seen.obstacles
    for action in BY_TYPE:
        UserController(lambda _, action=action: action(0, 0, 0, 0), model).propose(situation, 2)


def _answer_from(given: Any) -> Answer | None:
    actions = [given] if type(given) in BY_TYPE else given
    if isinstance(actions, list | tuple) and actions and (kind := BY_TYPE.get(type(actions[0]))):
        with suppress(Exception):  # whatever else the fields are, they are not numbers
            rows = [[_number(value) for value in one] for one in actions if type(one) is type(kind.hover)]
            if len(rows) == len(actions) and math.isfinite(sum(map(sum, rows))):
                return Answer(kind.hover, np.array(rows[0] if len(rows) == 1 else rows))
        return None
    if (numbers := numbers_from(given, (3,))) is not None:
        return Answer(None, numbers)
    with suppress(TypeError):
        if len(given) and (numbers := numbers_from(given, (len(given), 3))) is not None:
            return Answer(None, numbers[0] if len(numbers) == 1 else numbers)  # a batch of one is no plan
    return None


def _number(value: Any) -> float:
    """From a Python number, or an array or tensor of one."""
    return float(value) if isinstance(value, int | float) else float(value.item())
