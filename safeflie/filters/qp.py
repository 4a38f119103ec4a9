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
from numpy.typing import NDArray

from safeflie.core.arrays import Array, Records
from safeflie.core.errors import RunError
from safeflie.core.kernels import kernel, subroutine

UNBOUNDED = 1e30
Marks = NDArray[np.intc]  # how the solver is to begin with each limit:
INACTIVE, AT_UPPER, AT_LOWER, EQUALITY = 0, 1, 3, 5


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
SOLVER = np.dtype([("problem", _PROBLEM), ("result", _RESULT), ("settings", _SETTINGS)], align=True)
_library = ctypes.CDLL(daqp.__file__)


def new_solver(**settings: float) -> Records:
    """An array of one SOLVER, with DAQP's settings but for these. An iteration limit bounds the time of a solve."""
    solver = np.zeros(1, SOLVER)
    _library.daqp_default_settings(ctypes.c_void_p(solver["settings"].ctypes.data))
    for name, value in settings.items():
        solver["settings"][name] = value
    return solver


def _fits_the_library() -> bool:
    """Whether the point nearest the origin with x + y ≥ 2 comes out as (1, 1), and the settings lie where expected."""
    if not (hasattr(_library, "daqp_quadprog") and hasattr(_library, "daqp_default_settings")):
        return False
    solver, numbers = new_solver(), np.array([1, 1, 2, UNBOUNDED, 0, 0, 0])
    problem, result, settings = solver["problem"], solver["result"], solver["settings"]
    if (settings["cycle_tol"], settings["rho_soft"], settings["refactor_tol"]) != (10, 1e-6, 1e-9):
        return False
    problem["n"], problem["m"] = 2, 1
    problem["A"], problem["blower"], problem["bupper"], result["x"], result["lam"] = (
        numbers[start:].ctypes.data for start in (0, 2, 3, 4, 6)
    )
    _library.daqp_quadprog(*(ctypes.c_void_p(each.ctypes.data) for each in (result, problem, settings)))
    return bool(result["exitflag"][0] == 1 and np.allclose(numbers[4:6], 1))


if not _fits_the_library():
    raise RunError("the installed daqp is not one that safeflie can call; run `pip install daqp==0.12.1`")
# Kernels refer to the function by name, not by address, so that numba can cache them.
llvmlite.binding.add_symbol("safeflie_quadprog", ctypes.cast(_library.daqp_quadprog, ctypes.c_void_p).value)
_quadprog: Any = numba.types.ExternalFunction(
    "safeflie_quadprog", numba.void(*map(numba.from_dtype, (_RESULT, _PROBLEM, _SETTINGS)))
)


@subroutine
def solve_in_place(
    solver: Any, rows: Array, lower: Array, upper: Array, marks: Marks, solution: Array, multipliers: Array
) -> bool:
    """Find the best x with lower ≤ rows x ≤ upper, and say whether there is one. By default that is the shortest.

    Any more limits than rows come first, and are on the variables themselves. Every array is contiguous.
    The answer is only a suggestion: callers check it against their own limits before they certify it.
    """
    problem, result = solver.problem, solver.result
    problem.n, problem.m, problem.ms = len(solution), len(upper), len(upper) - rows.size // len(solution)
    problem.A, problem.sense = rows.ctypes.data, marks.ctypes.data
    problem.blower, problem.bupper = lower.ctypes.data, upper.ctypes.data
    result.x, result.lam = solution.ctypes.data, multipliers.ctypes.data
    _quadprog(result, problem, solver.settings)
    return result.exitflag > 0


@kernel
def solve(
    solver: Records, hessian: Array, linear: Array, rows: Array, lower: Array, upper: Array, marks: Marks
) -> tuple[bool, Array, Array]:
    """The same for the least ½ xᵀ hessian x + linearᵀ x: whether it was found, x, and the multipliers."""
    solution, multipliers, own = np.empty(len(linear)), np.empty(len(upper)), solver[0]
    own.problem.H, own.problem.f = hessian.ctypes.data, linear.ctypes.data
    found = solve_in_place(own, rows, lower, upper, marks, solution, multipliers)
    return found and abs(own.result.fval) < np.inf, solution, multipliers
