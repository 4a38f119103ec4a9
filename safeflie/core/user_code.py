"""Load NAME from a user's FILE.py, for settings of the form FILE.py:NAME."""

import sys
import traceback
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from safeflie.core.errors import InputError, nearest
from safeflie.core.files import read_text

MAX_SOURCE_BYTES = 1 << 24
_loads = count()


def is_user_code(spec: str) -> bool:
    return ".py:" in spec or spec.endswith(".py")


def load_user_code(spec: str) -> tuple[Any, str]:
    """The named object, from a fresh run of its file, and the file's source."""
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py") or not name:
        raise InputError(f"{spec}: name the function or class too, as in FILE.py:NAME")
    path = Path(file)
    source = read_text(path, MAX_SOURCE_BYTES)
    module = ModuleType(f"safeflie_user_{next(_loads)}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Last on the path: the file may import its neighbours, but they do not shadow installed packages.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        exec(compile(source, str(path), "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path} could not be loaded: {describe(error)}") from None
    if not hasattr(module, name):
        defined = [key for key, value in vars(module).items() if callable(value)]
        hint = f" (did you mean '{nearest(name, defined)}'?)" if defined else ""
        raise InputError(f"{path} defines no '{name}'{hint}")
    return getattr(module, name), source


def describe(error: BaseException) -> str:
    """The error, and the line that raised it."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if isinstance(error, SyntaxError) else f" ({Path(frame.filename).name}, line {frame.lineno})"
    return f"{type(error).__name__}: {str(error)[:300]}{where}"
