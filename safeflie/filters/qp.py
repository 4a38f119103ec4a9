"""DAQP's compiled library, called from kernels, so that a solve needs neither Python nor its lock.

The `daqp` wheel exports the library's C interface. One function of it is used, `daqp_quadprog`, which keeps no
state. The records below mirror its three structs, and a problem with a known answer checks them at import.
"""

import ctypes
from typing import Any

import daqp
import llvmlite.binding
import numba
import numpy as np

from safeflie.core.arrays import Records
from safeflie.core.errors import RunError
from safeflie.core.kernels import subroutine

MAX_ROWS, MAX_VARIABLES = 384, 100
UNBOUNDED = 1e30
INACTIVE, ACTIVE, EQUALITY = 0, 1, 5  # marks: how the solver is to begin with a row


def _struct(kinds: str, names: str) -> np.dtype:
    """Of doubles (d), ints (i) and pointers (P). Zeros follow it, should a later release add a field."""
    return np.dtype([*zip(names.split(), kinds, strict=True), ("spare", "d", 16)], align=True)


_PROBLEM = _struct("iiiPPPPPPPii", "n m ms H f A bupper blower sense break_points nh problem_type")
_RESULT = _struct("PPddiiidd", "x lam fval soft_slack exitflag iter nodes solve_time setup_time")
_SETTINGS = _struct(
    "dddddiiddddddddddii",
    "primal_tol dual_tol zero_tol pivot_tol progress_tol cycle_tol iter_limit fval_bound eps_prox eta_prox "
    "rho_soft rel_subopt abs_subopt sing_tol refactor_tol time_limit w_soft eq_reduction presolve",
)
SOLVER = np.dtype(
    [
        ("matrix", "f8", MAX_ROWS * MAX_VARIABLES),  # A, row after row with no gaps
        ("lower", "f8", MAX_ROWS),
        ("upper", "f8", MAX_ROWS),
        ("marks", np.intc, MAX_ROWS),
        ("solution", "f8", MAX_VARIABLES),
        ("multipliers", "f8", MAX_ROWS),
        ("problem", _PROBLEM),
        ("result", _RESULT),
        ("settings", _SETTINGS),
    ],
    align=True,
)
Solver = Any  # one record of SOLVER

_library = ctypes.CDLL(daqp.__file__)


def _address(record: Records) -> ctypes.c_void_p:
    return ctypes.c_void_p(record.ctypes.data)


def set_up(solver: Records) -> None:
    """Give an array of one SOLVER its settings. The iteration limit bounds the time that a solve can take."""
    settings = solver["settings"]
    _library.daqp_default_settings(_address(settings))
    for name, value in {"primal_tol": 1e-8, "zero_tol": 1e-14, "iter_limit": 500, "eq_reduction": -1}.items():
        settings[name] = value


def _fits_the_library() -> bool:
    """Whether the point nearest the origin with x + y ≥ 2 comes out as (1, 1), and the settings lie where expected."""
    if not (hasattr(_library, "daqp_quadprog") and hasattr(_library, "daqp_default_settings")):
        return False
    solver = np.zeros(1, SOLVER)
    problem, result, settings = solver["problem"], solver["result"], solver["settings"]
    set_up(solver)
    if (settings["cycle_tol"], settings["rho_soft"], settings["refactor_tol"]) != (10, 1e-6, 1e-9):
        return False
    solver["matrix"][0, :2], solver["lower"][0, 0], solver["upper"][0, 0] = 1, 2, UNBOUNDED
    problem["n"], problem["m"] = 2, 1
    for pointer, name in ("A", "matrix"), ("blower", "lower"), ("bupper", "upper"), ("sense", "marks"):
        problem[pointer] = solver[name].ctypes.data
    result["x"], result["lam"] = solver["solution"].ctypes.data, solver["multipliers"].ctypes.data
    _library.daqp_quadprog(_address(result), _address(problem), _address(settings))
    return bool(result["exitflag"][0] == 1 and np.allclose(solver["solution"][0, :2], 1))


if not _fits_the_library():
    raise RunError("the installed daqp is not one that safeflie can call; run `pip install daqp==0.12.1`")
# Kernels refer to the function by name, not by address, so that numba can cache them.
llvmlite.binding.add_symbol("safeflie_quadprog", ctypes.cast(_library.daqp_quadprog, ctypes.c_void_p).value)
_quadprog: Any = numba.types.ExternalFunction(
    "safeflie_quadprog", numba.void(*map(numba.from_dtype, (_RESULT, _PROBLEM, _SETTINGS)))
)


@subroutine
def least_norm(solver: Solver, rows: int, variables: int) -> bool:
    """Find the shortest x with lower ≤ A x ≤ upper, and say whether there is one.

    The answer is only a suggestion: callers check it against their own limits before they certify it.
    """
    problem, result = solver.problem, solver.result
    problem.n, problem.m = variables, rows
    problem.A, problem.sense = solver.matrix.ctypes.data, solver.marks.ctypes.data
    problem.blower, problem.bupper = solver.lower.ctypes.data, solver.upper.ctypes.data
    result.x, result.lam = solver.solution.ctypes.data, solver.multipliers.ctypes.data
    _quadprog(result, problem, solver.settings)
    return result.exitflag > 0
