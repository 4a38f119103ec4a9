"""Any callable as a network: a torch module, a JAX function, or plain Python."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import describe
from safeflie.core.snapshot import snapshot


class Function:
    """It is called with an argument for each of `sizes`, and then with its state if it has one.

    It returns its outputs, or a tuple that begins with them and ends with its next state. A torch module is given
    tensors with a batch of one. Anything else is given flat NumPy arrays, unless it works only with such tensors.
    """

    def __init__(self, code: Callable[..., Any], sizes: Sequence[int], state: Any, source: str) -> None:
        self.code, self.at_first, self._source = code, state, source
        ends = np.cumsum([0, *sizes]).tolist()
        self._parts, self.inputs = list(map(slice, ends, ends[1:])), ends[-1]
        failures = []
        for self._tensors in [True] if is_module(code) else [False, True][: 1 + ("torch" in sys.modules)]:
            try:
                self.outputs = len(self.step(np.zeros(self.inputs, np.float32), state)[0])
                return
            except InputError as error:
                failures.append(error)
        raise InputError(
            f"{failures[0]}. It must take the {' and '.join(map(str, sizes))} numbers that the description gives, "
            "and return its outputs; wrap it in a function that does. If it is recurrent, give its first `state`"
        )

    def arguments(self, inputs: Array) -> list[Any]:
        parts = [inputs[part].copy() for part in self._parts]
        return [sys.modules["torch"].from_numpy(part[None]) for part in parts] if self._tensors else parts

    def step(self, inputs: Array, hidden: Any) -> tuple[Array, Any]:
        given = self.arguments(inputs) + ([] if hidden is None else [snapshot(hidden)])
        try:
            if self._tensors:
                with sys.modules["torch"].no_grad():
                    answer = self.code(*given)
            else:
                answer = self.code(*given)
            if hidden is not None:
                answer, *_, hidden = answer
            elif isinstance(answer, tuple) and np.ndim(answer[0]):
                answer = answer[0]
            return np.array(
                answer.tolist() if hasattr(answer, "detach") else answer, np.float32
            ).ravel(), hidden
        except (Exception, SystemExit) as error:
            raise InputError(f"{self._source} raised {describe(error)}") from None


def is_module(code: Any) -> bool:
    return "torch" in sys.modules and isinstance(code, sys.modules["torch"].nn.Module)
