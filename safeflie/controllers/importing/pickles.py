"""The plain data in a pickle, read without unpickling it.

`pickletools` lists the instructions, and those that build numbers, text and containers are followed. One that
would import or call something leaves a note of its name and arguments in place of the result, so no code runs.
"""

import pickletools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from safeflie.core.arrays import Array

MAX_INSTRUCTIONS = 3_000_000
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


@dataclass(eq=False)
class Note:
    """Stands for a class or function, or for what calling one would have made."""

    name: str
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)  # if it was filled as a mapping


def read_pickle(file: IO[bytes], stored: Callable[[Any], Any] = lambda key: key) -> Any:
    """The next pickle in `file`. `stored` fetches what it keeps outside itself. A broken one raises any Exception."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}

    def take(count: int | None = None) -> list[Any]:
        """The top `count` items, or those since the last mark."""
        start = marks.pop() if count is None else len(stack) - count
        taken, stack[start:] = stack[start:], []
        return taken

    for index, (instruction, argument, _) in enumerate(pickletools.genops(file)):
        if index > MAX_INSTRUCTIONS:
            raise ValueError(f"over the limit of {MAX_INSTRUCTIONS:,} instructions")
        match name := instruction.name:
            case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                pass
            case "MARK":
                marks.append(len(stack))
            case "MEMOIZE" | "PUT" | "BINPUT" | "LONG_BINPUT":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "EMPTY_DICT" | "EMPTY_LIST" | "EMPTY_SET":
                stack.append({} if name == "EMPTY_DICT" else [])
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3" | "FROZENSET":
                stack.append(tuple(take(_TUPLES.get(name))))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                added = take(1 if name == "APPEND" else None)
                if isinstance(stack[-1], list):
                    stack[-1] += added
            case "SETITEM" | "SETITEMS":
                pairs = take(2 if name == "SETITEM" else None)
                keys = (key if isinstance(key, str | int) else id(key) for key in pairs[::2])
                mapping = stack[-1].items if isinstance(stack[-1], Note) else stack[-1]
                mapping.update(zip(keys, pairs[1::2], strict=True))
            case "GLOBAL":
                stack.append(Note(str(argument).replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(Note(".".join(take(2))))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                maker, arguments, *_ = take(3 if name == "NEWOBJ_EX" else 2)
                stack.append(Note(maker.name, arguments))
            case "BUILD":
                stack[-2].state = stack[-1]
                stack.pop()
            case "BINPERSID":
                stack.append(stored(stack.pop()))
            case "POP" | "POP_MARK":
                take(1 if name == "POP" else None)
            case _ if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case _ if (
                instruction.arg is not None and not instruction.stack_before and not name.startswith("EXT")
            ):
                stack.append(argument)  # a number, text or bytes
            case _:
                raise ValueError(f"its instruction {name} is not read")
    return stack[-1]


def members(value: Any) -> dict[Any, Any]:
    """A mapping's items, or else an object's attributes."""
    if isinstance(value, Note):
        return value.items or (value.state if isinstance(value.state, dict) else {})
    return dict(value) if isinstance(value, Mapping) else {}


def numpy_array(value: Any) -> Array | None:
    """The numbers, if `value` is a list of them or stands for a NumPy array of them."""
    if isinstance(value, list) and value and all(isinstance(item, float) for item in value):
        return np.array(value)
    if not (isinstance(value, Note) and value.name.startswith("numpy.")):
        return None
    if value.name.endswith("._reconstruct"):
        _, shape, kind, fortran, data = value.state
    elif value.name.endswith("._frombuffer"):
        data, kind, shape, order = value.arguments[:4]
        fortran = order == "F"
    elif value.name.endswith(".scalar"):
        (kind, data), shape, fortran = value.arguments, (), False
    else:
        return None
    if kind.arguments[0] not in ("f2", "f4", "f8", "i4", "i8"):
        return None
    if isinstance(data, Note):  # the older protocols keep bytes as text
        data = data.arguments[0].encode("latin-1") if data.arguments else b""
    numbers = np.frombuffer(data, kind.state[1] + kind.arguments[0])
    return numbers.reshape(shape, order="F" if fortran else "C").astype(float)
