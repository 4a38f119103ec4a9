"""A plant's dynamics as machine code: one step, and its Jacobian.

Everything here is in scaled units, in which every limit is ±1. A *point* is a state followed by an input.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core.errors import NumbaError
from numba.extending import intrinsic

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.kernels import kernel
from safeflie.core.plants.plant import Plant

_VECTOR = numba.float64[::1]
_NUDGE = 1e-6  # of a finite difference


class Model(NamedTuple):
    # Kernels get the dynamics by address, so they are compiled once, and cached, for all plants.
    address: int
    dt: float
    size: int  # of the state
    middle: Array  # the point that scales to zero
    half: Array  # half the range of each limit


def compile_model(plant: Plant) -> Model:
    size, rest = plant.size, plant.rest_point
    rate = np.full(size, np.nan)
    try:  # in Python first, because machine code would not notice an index out of range
        plant.dynamics(rest[:size], rest[size:], rate)
    except (IndexError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"dynamics(state, input, rate) fails at rest: {error}") from error
    for name, value in zip(plant.states, rate, strict=True):
        if not np.isfinite(value):
            raise InputError(f"dynamics(state, input, rate) must write a finite rate for {name}")
    low, high = plant.limits
    address = _compile(plant.dynamics, plant).address
    return Model(address, float(plant.dt), size, (low + high) / 2, (high - low) / 2)


@cache  # which also keeps the machine code alive
def _compile(dynamics: Callable[..., None], plant: Plant) -> Any:
    try:
        compile_ = numba.cfunc(numba.void(_VECTOR, _VECTOR, _VECTOR), error_model="numpy")
        return compile_(getattr(dynamics, "py_func", dynamics))
    except NumbaError as error:
        raise InputError(f"numba cannot compile the dynamics; use only math and numpy:\n{error}") from None


def _type_call(_: Any, address: Any, state: Any, inputs: Any, rate: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(context.get_value_type(numba.void), [context.get_value_type(_VECTOR)] * 3)
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])
        return context.get_dummy_value()

    return numba.void(numba.int64, _VECTOR, _VECTOR, _VECTOR), generate


_call: Any = intrinsic(_type_call)  # calls the dynamics at an address


@kernel
def advance(model: Model, points: Array, row: int, out: Array, work: Array) -> None:
    """out = the state one Runge-Kutta step after points[row]. `work` is scratch, (3, size of a point)."""
    size, middle, half = model.size, model.middle, model.half
    state, inputs, rate = work[0, :size], work[1, : len(middle) - size], work[2, :size]
    for i in range(len(inputs)):
        inputs[i] = middle[size + i] + half[size + i] * points[row, size + i]
    for i in range(size):
        out[i], rate[i] = 0.0, 0.0
    for reach, weight in ((0.0, 1.0), (0.5, 2.0), (0.5, 2.0), (1.0, 1.0)):
        for i in range(size):
            state[i] = middle[i] + half[i] * points[row, i] + reach * model.dt * rate[i]
        _call(model.address, state, inputs, rate)
        for i in range(size):
            out[i] += weight * rate[i]
    for i in range(size):
        out[i] = points[row, i] + model.dt / 6 * out[i] / half[i]


@kernel
def successors(model: Model, points: Array) -> Array:
    out, work = np.empty((len(points), model.size)), np.empty((3, points.shape[1]))
    for row in range(len(points)):
        advance(model, points, row, out[row], work)
    return out


def jacobians(model: Model, points: Array) -> Array:
    """[A | B] of the step at each point, by central differences."""
    count, width = points.shape
    ahead, behind = (
        successors(model, (points[:, None] + nudge * np.eye(width)).reshape(-1, width))
        for nudge in (10 * _NUDGE, -10 * _NUDGE)
    )
    return ((ahead - behind) / (20 * _NUDGE)).reshape(count, width, -1).transpose(0, 2, 1)


@kernel
def quick_jacobians(model: Model, points: Array, after: Array) -> Array:
    """[A | B] of each step from `points` to `after`: the series of exp(J dt), with J taken half way.

    It takes an eighth of the calls of `jacobians`, and is close enough to steer a search whose result is checked.
    """
    size, middle, half = model.size, model.middle, model.half
    width = len(middle)
    out = np.empty((len(after), size, width))
    point, base, rate = np.empty(width), np.empty(size), np.empty(size)
    state, inputs = point[:size], point[size:]
    slope, series = np.empty((size, width)), np.empty((size, width))
    for j in range(len(after)):
        for i in range(width):
            point[i] = middle[i] + half[i] * ((points[j, i] + after[j, i]) / 2 if i < size else points[j, i])
        _call(model.address, state, inputs, base)
        for k in range(width):
            kept = point[k]
            point[k] += _NUDGE * half[k]
            _call(model.address, state, inputs, rate)
            point[k] = kept
            for i in range(size):
                slope[i, k] = out[j, i, k] = (rate[i] - base[i]) * model.dt / (_NUDGE * half[i])
        for order in (4.0, 3.0, 2.0):  # Horner's rule
            for i in range(size):
                for k in range(width):
                    series[i, k], out[j, i, k] = out[j, i, k] / order, slope[i, k]
            for i in range(size):
                for inner in range(size):
                    entry = slope[i, inner]
                    if entry != 0:
                        for k in range(width):
                            out[j, i, k] += entry * series[inner, k]
        for i in range(size):
            out[j, i, i] += 1
    return out
