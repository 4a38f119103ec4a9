"""Fit each axis's gain, lags and drag, and the delay, to stretches of flight."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter, ss2tf

from safeflie.core.arrays import Array
from safeflie.core.model import POSITION, Response, discretise
from safeflie.filters.stretch import SETTLING_TIME, Stretch

SMOOTHING_TIME = 0.07  # s; accelerations are compared below this scale, where noise does not drown them
MAX_DELAY = 0.14  # s

# Gain, lag, 1 / frequency, damping, drag. Thrust has no resonance, so z keeps a critically damped
# second lag, which takes up the part of the delay that is less than a step.
_START = np.array([[1, 0.15, 0.03, 0.4, 0.4], [1, 0.07, 0.005, 1, 0.4]])
_LOW = np.array([[0.2, 0.01, 0.002, 0.05, 0], [0.2, 0.01, 0.0005, 0.999, 0]])
_HIGH = np.array([[3, 1, 0.3, 2, 3], [3, 1, 0.1, 1.001, 3]])


def fit_responses(stretches: Sequence[Stretch], dt: float) -> tuple[list[Response], int]:
    """The three responses, and the delay in whole steps."""
    best: tuple[float, list[Response], int] | None = None
    for delay in range(int(MAX_DELAY / dt) + 1):
        fits = [_fit_axis(stretches, axis, dt, delay) for axis in range(3)]
        cost = sum(cost for cost, _ in fits)
        if best is not None and cost > 1.02 * best[0]:
            break
        if (
            best is None or cost < 1.005 * best[0]
        ):  # of equal fits, the one whose lags stand in for less delay
            best = cost, [response for _, response in fits], delay
    assert best is not None
    return best[1], best[2]


def _smoothed_acceleration(dt: float) -> tuple[Array, Array]:
    pole = np.exp(-dt / SMOOTHING_TIME)
    return np.array([1, -2, 1]) * ((1 - pole) / dt) ** 2, np.poly([pole, pole])


def measured_acceleration(stretch: Stretch, axis: int, dt: float) -> Array:
    positions = stretch.positions[:, axis] - stretch.positions[0, axis]
    positions = positions + np.gradient(positions, dt) * stretch.ages
    smoothed: Array = lfilter(*_smoothed_acceleration(dt), positions)
    return smoothed


def acceleration_filter(response: Response, dt: float, delay: int) -> tuple[Array, Array]:
    """The transfer function from commands to what `measured_acceleration` would show."""
    step = discretise(response, dt, delay)
    numerator, denominator = ss2tf(step[:, :-1], step[:, -1:], np.eye(len(step))[[POSITION]], [[0]])
    above, below = _smoothed_acceleration(dt)
    return np.convolve(numerator[0], above), np.convolve(denominator, below)


def _response(numbers: Array) -> Response:
    gain, lag, period, damping, drag = (float(f"{number:.4g}") for number in numbers)
    return Response(gain=gain, lag=lag, frequency=float(f"{1 / period:.4g}"), damping=damping, drag=drag)


def _fit_axis(stretches: Sequence[Stretch], axis: int, dt: float, delay: int) -> tuple[float, Response]:
    skip = round(SETTLING_TIME / dt)
    measured = [measured_acceleration(stretch, axis, dt) for stretch in stretches]

    def residuals(numbers: Array) -> Array:
        gain, lag, period, damping, drag = numbers
        response = Response.model_construct(
            gain=gain, lag=lag, frequency=1 / period, damping=damping, drag=drag
        )
        transfer = acceleration_filter(response, dt, delay)
        errors = [
            (lfilter(*transfer, stretch.accelerations[:, axis]) - target)[skip:]
            for stretch, target in zip(stretches, measured, strict=True)
        ]
        return np.concatenate([error - error.mean() for error in errors])

    kind = int(axis == 2)
    fit = least_squares(
        residuals,
        _START[kind],
        bounds=(_LOW[kind], _HIGH[kind]),
        x_scale=_START[kind],
        ftol=1e-4,
        diff_step=1e-4,
    )
    return float(fit.cost), _response(fit.x)
