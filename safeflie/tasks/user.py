"""A task written in Python, given as FILE.py:NAME.

NAME is a function from seconds to (x, y, z) or (x, y, z, yaw); or a class, made anew for each flight and each
episode, whose parts are those of `Written`.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.flight import MAX_DURATION
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import describe, numbers_from
from safeflie.tasks.references import Reference

DIFFERENCE = 1e-3  # s, for the derivatives of a function
KINK = 100.0  # m/s²; a second difference this large marks a jump or a corner


@dataclass(frozen=True)
class Rules:
    """What a task says beyond its reference. `obs` is what a Python controller sees. Errors are InputErrors."""

    reward: Callable[[Any], float] | None = None  # of the state that a step reached
    done: Callable[[Any], bool] | None = None  # whether the episode, or a flight's task, ends there
    terms: Sequence[Any] | None = None  # what a learner observes, as a policy's description lists it
    observe: Callable[[Any], Array] | None = None  # or as a function of `obs`
    action: str = "acceleration"  # what a learner outputs
    turns: bool = False  # whether it also outputs the rate that turns the nose


@dataclass(frozen=True)
class Written:
    """A task's parts, as its author gave them. Only `reference(t)`, or `__call__(t)`, is needed."""

    path: Reference
    rules: Rules
    duration: float | None
    start: Array | None  # where the drone hovers before the task, if not where the reference begins


@dataclass(frozen=True)
class Function:
    """A function from seconds to three coordinates or four, differentiated numerically."""

    function: Callable[[float], Any]
    name: str

    def sample(self, times: Array) -> Array:
        now, after = self._points(times), self._points(times + DIFFERENCE)
        before = self._points(np.abs(times - DIFFERENCE))
        arriving, leaving = now - before, after - now
        for step in arriving, leaving:  # a yaw may wrap
            step[:, 3:] = (step[:, 3:] + np.pi) % (2 * np.pi) - np.pi
        arriving[times < DIFFERENCE] = leaving[times < DIFFERENCE]
        smooth = np.abs(leaving - arriving) < KINK * DIFFERENCE**2
        gentler = np.where(np.abs(leaving) < np.abs(arriving), leaving, arriving)
        velocity = np.where(smooth, (arriving + leaving) / 2, gentler) / DIFFERENCE
        return np.stack([now, velocity, smooth * (leaving - arriving) / DIFFERENCE**2], axis=1)

    def _points(self, times: Array) -> Array:
        answers = [_call(self.name, self.function, t) for t in times.tolist()]
        for width in 3, 4:
            if (points := numbers_from(answers, (len(times), width))) is not None:
                return points
        shape = (3,) if numbers_from(answers[0], (4,)) is None else (4,)
        rows = [numbers_from(answer, shape) for answer in answers]
        for time, answer, row in zip(times, answers, rows, strict=True):
            if row is None:
                raise InputError(
                    f"{self.name} returned {str(answer)[:80]} at t = {time:g}, instead of three finite numbers "
                    "(x, y, z), or always four with the yaw"
                )
        return np.array(rows)


def read_task(code: Any, name: str, **offered: Any) -> Written:
    """A class gets those of the `offered` arguments that it names, and `rng` for one that it names otherwise."""
    made = code
    if inspect.isclass(code):
        wanted = inspect.signature(code).parameters.values()
        needed = [
            one.name for one in wanted if one.default is one.empty and one.kind is one.POSITIONAL_OR_KEYWORD
        ]
        given = {one.name: offered[one.name] for one in wanted if one.name in offered}
        made = _call(name, lambda: code(**dict.fromkeys(needed[:1], offered["rng"]) | given))
    parts = ("reference", "reward", "done", "observation", "action", "duration", "start")
    reference, reward, done, observation, action, duration, start = (
        getattr(made, part, None) for part in parts
    )
    function = reference if callable(reference) else made
    if not (callable(function) or isinstance(reference, Reference)):
        raise InputError(
            f"{name} cannot be called; it must take a time and return (x, y, z), or have a method reference(t)"
        )
    if duration is not None and not 0 < _numbers(f"{name}.duration", duration, ()) <= MAX_DURATION:
        raise InputError(f"{name}.duration is {duration}; it must be between 0 and {MAX_DURATION:.0f} s")
    if not (observation is None or callable(observation) or isinstance(observation, list | tuple)):
        raise InputError(f"{name}.observation must be a method observation(obs), or a list of quantities")
    rules = Rules(
        reward=reward and _Checked(f"{name}.reward", reward, (), float),
        done=done and _Checked(f"{name}.done", done, (), bool),
        terms=None if callable(observation) else observation,
        observe=_Checked(f"{name}.observation", observation, None, np.asarray)
        if callable(observation)
        else None,
        action=str(action or "acceleration"),
        turns=bool(getattr(made, "turns", False)),
    )
    start = None if start is None else _numbers(f"{name}.start", start, (3,))
    return Written(
        reference if isinstance(reference, Reference) else Function(function, name), rules, duration, start
    )


def checked_reward(function: Callable[[Any], Any], name: str) -> Callable[[Any], float]:
    """A reward that is given apart from any task."""
    return _Checked(name, function, (), float)


def _call(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} raised {describe(error)}") from None


def _numbers(name: str, answer: Any, shape: tuple[int, ...] | None) -> Array:
    """With no shape, any one row."""
    if shape is None:
        shape = (len(answer),) if hasattr(answer, "__len__") else (1,)
    if (numbers := numbers_from(answer, shape)) is None:
        wanted = "a row of finite numbers" if shape else "one finite number"
        raise InputError(
            f"{name} gave {str(answer)[:80]} instead of {'(x, y, z)' if shape == (3,) else wanted}"
        )
    return numbers


@dataclass
class _Checked:
    """An object, not a closure, so that a look-ahead's copy of it holds a copy of the task."""

    name: str
    function: Callable[[Any], Any]
    shape: tuple[int, ...] | None
    kind: Callable[[Array], Any]

    def __call__(self, observation: Any) -> Any:
        return self.kind(_numbers(self.name, _call(self.name, self.function, observation), self.shape))
