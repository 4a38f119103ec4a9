"""A copy of a user's controller, task or filter that a look-ahead, a trial or an episode may change freely.

`copy.deepcopy` will not do: it takes milliseconds over a torch module, and refuses a tensor that has a gradient,
a solver or an open file.
"""

import copy
import sys
from collections import deque
from contextlib import suppress
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from safeflie.core.config.schema import Section

# Their objects compute and remember nothing from one call to the next: a recurrent layer is handed its state.
STATELESS_LIBRARIES = ("torch", "stable_baselines3", "sb3_contrib", "onnxruntime", "numba", "jax", "jaxlib")
RECENT = 256  # of a longer list, which is a record of the flight, only the end is copied in depth


class Unchanging:
    """What inherits this is shared with a copy."""


_UNCHANGING = (
    *(type(None), bool, int, float, complex, str, bytes, np.generic, Enum, Section, Unchanging),
    *(type, BuiltinFunctionType, ModuleType),
)


def snapshot(value: Any, made: dict[int, Any] | None = None) -> Any:
    """What cannot be copied is shared."""
    if isinstance(value, _UNCHANGING):
        return value
    made = {} if made is None else made
    if id(value) not in made:
        made[id(value)] = _copy(value, made)
    return made[id(value)]


def own_copy(code: Any) -> Any:
    """For one episode among many. A function is shared, with all that it captured, and an object is copied."""
    return code if isinstance(code, FunctionType) else snapshot(code)


def _copy_function(function: FunctionType, made: dict[int, Any]) -> FunctionType:
    """With its own captured variables and defaults. Its globals are shared."""
    cells = function.__closure__ or ()
    if not (cells or function.__defaults__ or function.__kwdefaults__):
        return function
    new = [cell for cell in cells if id(cell) not in made]  # functions may share a variable
    made.update({id(cell): CellType() for cell in new})
    own = tuple(made[id(cell)] for cell in cells)
    clone = made[id(function)] = FunctionType(function.__code__, function.__globals__, closure=own)
    for cell in new:
        with suppress(ValueError):  # it has no value yet
            made[id(cell)].cell_contents = snapshot(cell.cell_contents, made)
    clone.__defaults__ = snapshot(function.__defaults__, made)
    clone.__kwdefaults__ = snapshot(function.__kwdefaults__, made)
    vars(clone).update({name: snapshot(item, made) for name, item in vars(function).items()})
    return clone


def _copy(value: Any, made: dict[int, Any]) -> Any:
    if isinstance(value, FunctionType):
        return _copy_function(value, made)
    if type(value) is partial:
        return partial(
            snapshot(value.func, made), *snapshot(value.args, made), **snapshot(value.keywords, made)
        )
    torch = sys.modules.get("torch")
    if isinstance(value, np.ndarray):
        return value.copy() if value.flags.writeable else value
    if torch and isinstance(value, torch.Tensor):
        return value if isinstance(value, torch.nn.Parameter) else value.detach().clone()
    parts = value.modules() if torch and isinstance(value, torch.nn.Module) else [value]
    if all(type(part).__module__.partition(".")[0] in STATELESS_LIBRARIES for part in parts):
        return value
    if isinstance(value, MethodType):
        return MethodType(value.__func__, snapshot(value.__self__, made))
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [snapshot(item, made) for item in value])
    try:
        if not (isinstance(value, list | deque | dict) or hasattr(value, "__dict__")):
            return copy.deepcopy(value)
        clone = made[id(value)] = copy.copy(value)
    except Exception:  # whatever its own copying raises
        return value
    if isinstance(value, dict):
        clone.update({key: snapshot(item, made) for key, item in value.items()})
    elif isinstance(value, list | deque):
        for index in range(max(len(value) - RECENT, 0), len(value)):
            clone[index] = snapshot(value[index], made)
    elif clone is not value:
        vars(clone).update({name: snapshot(item, made) for name, item in vars(value).items()})
    return clone
