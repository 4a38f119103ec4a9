"""Python objects in place of FILE.py:NAME.

A config is plain data, which logs and runs store. So it holds only a name for such an object, `<python>:NAME`, and the
object stays in this process. In any other the name finds nothing, so no code ever comes from a file.
"""

import inspect
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from textwrap import dedent
from typing import Any
from weakref import WeakValueDictionary

from safeflie.core.errors import InputError

PREFIX = "<python>:"
NOT_KEPT = "# It was a Python object, and its code could not be kept.\n"
_KEPT = (
    "# It was a Python object. This is its source, without the values that it captured, held or imported.\n"
)


@dataclass(eq=False)
class Named:
    """The name finds the object for as long as this is held."""

    name: str
    code: Any


_named: WeakValueDictionary[str, Named] = WeakValueDictionary()
_for_good: set[Named] = set()
_naming = threading.Lock()


def is_object(spec: str) -> bool:
    return spec.startswith(PREFIX)


def names_code(spec: str) -> bool:
    """Whether a setting is FILE.py:NAME, or the name of an object."""
    return ".py:" in spec or is_object(spec)


def is_code(value: Any) -> bool:
    """Whether it is a function, a class, or an object that serves as a controller, task, filter or simulator."""
    return callable(value) or hasattr(value, "reference") or hasattr(value, "send")


def hold(code: Any) -> Named:
    """Two objects of one name are told apart by a number."""
    with _naming:
        if known := [one for one in _named.values() if one.code is code]:
            return known[0]
        own = PREFIX + str(getattr(code, "__name__", type(code).__name__)).strip("<>")[:80]
        name = next(name for n in count(1) if (name := own if n == 1 else f"{own}#{n}") not in _named)
        _named[name] = named = Named(name, code)
        return named


def keep(code: Any) -> str:
    """Its name, which finds it until the process ends, as a config may be used again at any time."""
    _for_good.add(named := hold(code))
    return named.name


def find(spec: str) -> Any:
    if (named := _named.get(spec)) is None:
        raise InputError(
            f"{spec[:100]} was a Python object in another run. Give it again from Python, or save it in a file and "
            "name that as FILE.py:NAME"
        )
    return named.code


def source_of(code: Any) -> str:
    """What a log can keep of it, under a line that says how much that is."""
    kind = code if inspect.isroutine(code) or inspect.isclass(code) else type(code)
    if str(kind.__module__).partition(".")[0] not in ("functools", "torch", "safeflie"):  # mere wrappers
        with suppress(OSError, TypeError, SyntaxError):
            return _KEPT + dedent(inspect.getsource(kind))
    return NOT_KEPT


def what_was_kept(spec: str, source: bytes | None) -> str:
    """For the log of a flight, and for its replay. `source` is the log's."""
    if source is None or source == NOT_KEPT.encode():
        return f"{spec[:100]} was a Python object whose code could not be kept in the log"
    return f"{spec[:100]} was a Python object: the log keeps its source, but not the values that it captured or held"


def pack(specs: Iterable[str]) -> str:
    """The objects among `specs`, as text for the pipe to a process that we start. It is never written to a file."""
    import cloudpickle

    packed = {}
    for spec in filter(is_object, specs):
        code = find(spec)
        try:
            packed[spec] = cloudpickle.dumps(code)
        except Exception as error:  # whatever its own pickling raises
            raise InputError(
                f"{spec} cannot be sent to another process ({str(error)[:200]}). Make what it holds inside a class's "
                "__init__ and pass the class, or name it as FILE.py:NAME"
            ) from None
    return cloudpickle.dumps(packed).hex() if packed else ""


def adopt(packed: str) -> None:
    """Take what `pack` gave in the process that started this one."""
    import cloudpickle

    for name, data in (cloudpickle.loads(bytes.fromhex(packed)) if packed else {}).items():
        _named[name] = named = Named(name, cloudpickle.loads(data))
        _for_good.add(named)
