"""Calling a user's reward, reference or safety filter, and checking what it answers."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.controllers.observation import Observation
from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import describe, load_user_code, numbers_from


def call_user_code(name: str, shape: tuple[int, ...] | None, function: Callable[..., Any], *args: Any) -> Any:
    """The answer, which must be finite numbers of `shape` if one is given."""
    try:
        answer = function(*args)
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} raised {describe(error)}") from None
    return answer if shape is None else _numbers(name, shape, answer)


def _numbers(name: str, shape: tuple[int, ...], answer: Any) -> Array:
    if (numbers := numbers_from(answer, shape)) is not None:
        return numbers
    wanted = "three finite numbers" if shape else "one finite number"
    raise InputError(f"{name} returned {str(answer)[:80]} instead of {wanted}")


class UserFilter:
    """`NAME(obs, proposal)` returns a safe acceleration, or None if it has none. A class is made for each episode."""

    def __init__(self, spec: str, count: int) -> None:
        self._code, self._name = load_user_code(spec)[0], Path(spec).name
        self._filters = [self._make() for _ in range(count)]

    def reset(self, index: int) -> None:
        self._filters[index] = self._make()

    def can_certify(self, observation: Observation) -> bool:
        return call_user_code(self._name, None, self._make(), observation, np.zeros(3)) is not None

    def certify(self, index: int, observation: Observation, proposal: Array) -> Array | None:
        answer = call_user_code(self._name, None, self._filters[index], observation, proposal.copy())
        return None if answer is None else _numbers(self._name, (3,), answer)

    def _make(self) -> Any:
        return call_user_code(self._name, None, self._code) if inspect.isclass(self._code) else self._code
