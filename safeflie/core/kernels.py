"""The decorator for hot loops: compiled by numba and cached on disk."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from safeflie.core.files.places import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
# Modules that hold nothing which a kernel could compile in.
_NO_KERNEL_CODE = (
    "safeflie.core.config",
    "safeflie.core.errors",
    "safeflie.core.files",
)

_IMPORT = re.compile(r"^from (safeflie\.[\w.]+) import (\([^)]*|.*)", re.M)
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call.

    Sums may be reordered, so that loops vectorise, but NaN and infinity keep their meaning: the
    safety checks rely on a comparison with NaN being false.
    """
    # numba notices edits to a function's own file only. A folder named after everything that the file
    # imports keeps an upgrade from running stale machine code.
    digest = hashlib.sha256(b"".join(_source(name) for name in sorted(_imported_by(function.__module__))))
    settings: Any = numba.config
    usual, settings.CACHE_DIR = settings.CACHE_DIR, str(cache_folder() / "kernels" / digest.hexdigest()[:16])
    try:
        compile_ = numba.njit(nogil=True, **_OPTIONS, **options)
        compiled: Any = compile_(function)
        if _can_cache():
            compiled._cache = _ForgivingCache(function)  # as cache=True would set numba's own
    finally:
        settings.CACHE_DIR = usual
    return compiled


def in_place(function: Function) -> Function:
    """A kernel that neither makes nor returns an array. It counts no references, so a call costs less."""
    return kernel(function, _nrt=False)


def typed_for(function: Function, *arguments: Any) -> Function:
    """A kernel, compiled now. It saves microseconds by not checking its arguments: they must have these types."""
    dispatcher: Any = function
    compiled: Function = dispatcher.compile(tuple(map(numba.typeof, arguments)))
    return compiled


class _ForgivingCache(FunctionCache):
    """A full disk costs the next run a compilation, and this one nothing."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def subroutine(function: Function, **options: Any) -> Function:
    """A part of a kernel, which allocates no array. It compiles faster, as Python gets it uncompiled."""
    registered: Any = register_jitable(_nrt=False, **_OPTIONS | options)(function)
    return registered


def in_order(function: Function) -> Function:
    """A subroutine whose sums are taken as written."""
    return subroutine(function, fastmath={"contract"})


@cache
def _can_cache() -> bool:
    """Left to itself, numba would fall back to writing into the installed package."""
    folder = cache_folder() / "kernels"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        advice = "so every run compiles anew; SAFEFLIE_CACHE can name another folder"
        print(f"notice: cannot write in {folder} ({error.strerror}), {advice}", file=sys.stderr)
        return False
    return True


@cache
def _source(module: str) -> bytes:
    path = _path(module) / "__init__.py" if _path(module).is_dir() else _path(module).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@cache
def _path(module: str) -> Path:
    return _ROOT.joinpath(*module.split("."))


@cache
def _imported_by(module: str) -> set[str]:
    """The module and those of ours that it imports at its top, directly or not."""
    found, waiting = set(), {module}
    while waiting:
        found |= waiting
        waiting = {name for each in waiting for name in _imports(each)} - found
    return found


@cache
def _imports(module: str) -> list[str]:
    """A package that is imported by name counts with all of its modules."""
    names = []
    for origin, imported in _IMPORT.findall(_source(module).decode()):
        names.append(origin)
        for name in re.findall(r"\w+", imported) if _path(origin).is_dir() else ():
            inside = (f"{origin}.{name}.{path.stem}" for path in (_path(origin) / name).glob("*.py"))
            names += [f"{origin}.{name}", *inside]
    return [name for name in names if not name.startswith(_NO_KERNEL_CODE)]
