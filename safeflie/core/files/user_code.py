"""Load NAME from a user's FILE.py, for settings of the form FILE.py:NAME."""

import atexit
import gc
import math
import sys
import traceback
from contextlib import suppress
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError, nearest
from safeflie.core.files.documents import read_text
from safeflie.core.files.objects import find, is_object, names_code, source_of

MAX_SOURCE_BYTES = 1 << 24
_loads = count()
_offered: list[str] = []  # the folders that we have put on the path


def is_user_code(spec: str) -> bool:
    return names_code(spec) or spec.endswith(".py")


def load_user_code(spec: str) -> tuple[Any, str]:
    """The named object, from a fresh run of its file, and the file's source. Or an object given from Python."""
    if is_object(spec):
        return (code := find(spec)), source_of(code)
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py") or not name:
        raise InputError(f"{spec}: name the function or class too, as in FILE.py:NAME")
    path = Path(file)
    source = read_text(path, MAX_SOURCE_BYTES)
    atexit.unregister(gc.freeze)  # the command's quick exit would not flush a file that this code leaves open
    module = ModuleType(f"safeflie_user_{next(_loads)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _offer_neighbours(path.resolve().parent)
    try:
        exec(compile(source, str(path), "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} could not be loaded: {describe(error)}") from None
    if not hasattr(module, name):
        defined = [key for key, value in vars(module).items() if callable(value)]
        hint = f" (did you mean '{nearest(name, defined)}'?)" if defined else ""
        raise InputError(f"{path} defines no '{name}'{hint}")
    return getattr(module, name), source


def _offer_neighbours(folder: Path) -> None:
    """Let a file import its neighbours. They shadow another user file's of the same name, but no installed package."""
    others = [other for other in _offered if other != str(folder)]
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], str(getattr(module, "__dict__", {}).get("__file__"))
        theirs = any(file.startswith((f"{other}/{top}.py", f"{other}/{top}/")) for other in others)
        if theirs and ((folder / top).is_dir() or (folder / f"{top}.py").is_file()):
            del sys.modules[name]
    usual = [entry for entry in sys.path if entry not in _offered]
    _offered[:] = others if str(folder) in usual else [str(folder), *others]
    sys.path[:] = usual + _offered


def numbers_from(answer: Any, shape: tuple[int, ...]) -> Array | None:
    """What a user's code returned, if it is finite numbers of that shape."""
    with suppress(Exception):  # whatever else the answer is, it is not those
        # tolist() takes torch tensors too, with or without gradients.
        numbers = np.array(answer.tolist() if hasattr(answer, "detach") else answer)
        if (
            numbers.shape == shape
            and numbers.dtype.kind in ("fiu" if shape else "fiub")
            and math.isfinite(sum(numbers.ravel().tolist()))  # for a few numbers, twice as quick as NumPy
        ):
            return numbers.astype(float, copy=False)
    return None


def describe(error: BaseException) -> str:
    """The error, and the line that raised it."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    ours = (
        Path(__file__).parents[2] in Path(frame.filename).parents
    )  # as for a syntax error or a wrong signature
    where = "" if ours else f" ({Path(frame.filename).name}, line {frame.lineno})"
    return f"{type(error).__name__}: {str(error)[:300]}{where}"
