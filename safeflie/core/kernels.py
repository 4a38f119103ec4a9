"""The decorators for hot loops: compiled by numba and cached on disk."""

import gc
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from safeflie.core.files.places import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
# By the layers in pyproject.toml, each of these packages imports only itself and those below.
_SIBLINGS, _BELOW = ("filters", "controllers", "estimation", "sim"), ("tasks", "runtime", "core")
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
    compiled: Any = numba.njit(nogil=True, pipeline_class=_Whole, **_OPTIONS, **options)(function)
    if _can_cache():
        settings: Any = numba.config
        folder = cache_folder() / "kernels" / _digest(function.__module__.partition(".")[2].partition(".")[0])
        usual, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
        try:
            compiled._cache = _Cache(function)  # as cache=True would set numba's own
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


def subroutine(function: Function, **options: Any) -> Function:
    """A part of a kernel, which allocates no array. It compiles faster, as Python gets it uncompiled."""
    registered: Any = register_jitable(_nrt=False, pipeline_class=_Part, **_OPTIONS | options)(function)
    return registered


def in_order(function: Function) -> Function:
    """A subroutine whose sums are taken as written."""
    return subroutine(function, fastmath={"contract"})


class _Unfinished(JITCodeLibrary):
    """Code that is only ever part of a kernel, and is linked, optimised and assembled there.

    numba would do all three for each subroutine, and again for each of its callers, which doubles the wait.
    """

    _callees: frozenset[Any] = frozenset()

    def add_linking_library(self, library: Any) -> None:
        library._ensure_finalized()
        self._callees |= {library, *getattr(library, "_callees", ())}

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _verify_declare_only_symbols(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        own, self._final_module = self._final_module, self._final_module.clone()
        for function in self.get_defined_functions():  # numba still needs the globals
            function.linkage = "available_externally"
        super()._finalize_final_module()
        self._final_module = own

    def _get_module_for_linking(self) -> Any:
        if self._shared_module is None:
            own, self._final_module = self._final_module, self._final_module.clone()
            # Of a finished library, the linker takes only what is called by then.
            for each in sorted(self._callees, key=lambda each: (type(each) is not _Unfinished, each.name)):
                part = each._final_module if type(each) is _Unfinished else each._get_module_for_linking()
                self._final_module.link_in(part, preserve=True)
            super()._get_module_for_linking()
            self._final_module = own
        return self._shared_module


class _Whole(Compiler):
    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # the collector would take an eighth of the time
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _Part(Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


@cache  # each is said once
def _notice(text: str) -> None:
    with suppress(OSError):  # the terminal may have hung up
        print(f"notice: {text}", file=sys.stderr)


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        if (compiled := super().load_overload(signature, context)) is None:
            _notice("compiling, which is needed once after installing and takes about 20 s")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs the next run a compilation, and this one nothing
            super().save_overload(signature, compiled)


@cache
def _digest(package: str) -> str:
    """Of all the source that the package can import. numba notices edits to a kernel's own file only."""
    folders = (package, *_BELOW) if package in _SIBLINGS else ("core",) if package == "core" else ("",)
    paths = sorted(path for folder in folders for path in (_PACKAGE / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(map(_source, paths))).hexdigest()[:16]


_source = cache(Path.read_bytes)


@cache
def _can_cache() -> bool:
    """Left to itself, numba would fall back to writing into the installed package."""
    folder = cache_folder() / "kernels"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        advice = "so every run compiles anew; SAFEFLIE_CACHE can name another folder"
        _notice(f"cannot write in {folder} ({error.strerror}), {advice}")
        return False
    return True
