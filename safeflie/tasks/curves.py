"""Smooth references through many close points: at the times given, or paced for a drone."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.tasks.references import Piecewise, Reference, Slowed

FINEST_STEP = 0.004  # s between the knots of a curve
MOST_KNOTS = 200_000
BLUR = 0.05  # s over which a millimetre's rounding is averaged; it then adds under 0.03 m/s²
PASSES = 20
SPACING, LEEWAY = (
    0.02,
    0.005,
)  # m between the points of a paced path, and by which each smoothing may miss them
_THIRD_DIFFERENCE = np.array([-1.0, 3, -3, 1])


def smoothed(times: Array, points: Array, tolerances: ArrayLike) -> Piecewise:
    """A curve of little jerk that stays within each coordinate's tolerance of the points. `times` begin at 0."""
    from scipy.interpolate import CubicSpline, PchipInterpolator

    step = max(float(np.median(np.diff(times))), FINEST_STEP, times[-1] / MOST_KNOTS)
    knots = np.linspace(0, times[-1], max(round(times[-1] / step), 4) + 1)
    samples = PchipInterpolator(times, points)(knots)
    columns = [
        _smoothed(column, knots[1], tolerance)
        for column, tolerance in zip(samples.T, np.broadcast_to(tolerances, points.shape[1]), strict=True)
    ]
    return Piecewise(CubicSpline(knots, np.column_stack(columns)))


def _smoothed(values: Array, step: float, tolerance: float) -> Array:
    """Whittaker's smoother: least Σ w (value - curve)² + λ Σ (third difference)².

    Where the curve misses by more than the tolerance, as at a corner, the weights are raised until it does not.
    """
    from scipy.linalg import solveh_banded

    # Noise of size σ leaves an acceleration of σ / blur³ or so, and λ = (blur / step)⁶.
    stiffness = (BLUR / step) ** 6 * (tolerance / 1e-3) ** 2
    rows = np.ones(len(values) - 3)
    bands = np.zeros((4, len(values)))
    for lag in range(4):
        bands[lag, : len(values) - lag] = np.convolve(
            rows, _THIRD_DIFFERENCE[lag:] * _THIRD_DIFFERENCE[: 4 - lag]
        )
    pull = stiffness * np.convolve(np.diff(values, 3), _THIRD_DIFFERENCE)
    weights = np.ones(len(values))
    for _ in range(PASSES):
        system = stiffness * bands
        system[0] += weights
        misses = solveh_banded(system, pull, lower=True)  # solving for the curve itself would lose digits
        if not (far := np.abs(misses) > tolerance).any():
            break
        weights[far] *= 4
    curve: Array = values - np.clip(misses, -tolerance, tolerance)
    return curve


def paced(points: Array, speed: float, acceleration: float) -> tuple[Reference, float]:
    """From rest to rest along a line of close points, slowing for its bends, and the time that this takes."""
    along = distances_along(points)
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], int(along[-1] / SPACING) + 2)))
    chords = distances_along(points[kept]) + 1e-9 * kept  # a line may turn back on itself
    shape = smoothed(chords - chords[0], points[kept], LEEWAY).spline  # by distance
    along = np.linspace(0, shape.x[-1], 4 * len(shape.x))
    share = 0.65 * acceleration  # for turning, and as much for changing speed
    squares = np.minimum(speed**2, share / np.maximum(_lengths(shape, along, 2), 1e-9))  # of the speed
    squares[[0, -1]] = 0
    gained = 2 * share * along
    squares = np.minimum(
        np.minimum.accumulate(squares - gained) + gained,
        np.minimum.accumulate((squares + gained)[::-1])[::-1] - gained,
    )
    speeds = np.sqrt(np.maximum(squares, 0))
    times = np.append(0, np.cumsum(2 * np.diff(along) / (speeds[1:] + speeds[:-1])))
    # Smoothing once more eases every change of acceleration; a rest at each end gives it room to.
    even = np.arange(0, times[-1] + 0.8, 0.02)
    curve = smoothed(even, shape(np.interp(even - 0.4, times, along)), LEEWAY)
    fastest, hardest = (_lengths(curve.spline, even, order).max() for order in (1, 2))
    factor = float(max(1, fastest / speed, np.sqrt(hardest / acceleration)))
    return Slowed(curve, factor), factor * float(even[-1])


def distances_along(points: Array) -> Array:
    return np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())


def _lengths(spline: Any, at: Array, order: int) -> Array:
    lengths: Array = np.linalg.norm(spline(at, order), axis=1)
    return lengths
