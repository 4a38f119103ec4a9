"""Put a recording's rows in order on a clock that only goes forward."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from safeflie.core.arrays import Array, Integers

RESTART = 1.0  # s; a clock that goes back further began a new recording
GAP_STEPS = 3.5  # a step this many times the usual one is lost data, not a coarse stamp
SMOOTHING_ROWS = 41


def usual_step(times: Array) -> float:
    """The time between rows, whatever the gaps, and even if the clock is coarser than the rows."""
    span = min(20, len(times) - 1)
    return float(np.median(np.abs(times[span:] - times[:-span]))) / span


def mend_times(times: Array, positions: Array) -> tuple[Integers, Array]:
    """The rows to keep, in order, and their times from zero on. `positions` may hold NaN."""
    rows = np.arange(len(times))
    if (steps := np.diff(times)).max() <= 0 or (steps < 0).sum() > 2 * (steps > 0).sum():  # newest first
        rows, steps = rows[::-1], -steps[::-1]
    times = np.append(0, np.cumsum(np.where(steps < -RESTART, RESTART, steps)))
    order = np.argsort(times, kind="stable")
    rows, times = rows[order], times[order]
    repeated = (np.diff(times) == 0) & (np.diff(positions[rows], axis=0) == 0).all(axis=1)
    rows, times = rows[np.append(True, ~repeated)], times[np.append(True, ~repeated)]

    # Uneven stamps are either true, or a coarse or late clock on even samples. The smoother path says which.
    step = usual_step(times)
    even = np.concatenate(
        [_evened(run) for run in np.split(times, 1 + np.flatnonzero(np.diff(times) > GAP_STEPS * step))]
    )
    if (
        _roughness(even, positions[rows], step) < 0.9 * _roughness(times, positions[rows], step)
        or (np.diff(times) == 0).mean() > 0.02
    ):
        times = even
    later = np.diff(np.maximum.accumulate(times), prepend=-np.inf) > 1e-3 * step
    return rows[later], times[later] - times[0]


def _evened(times: Array) -> Array:
    line = np.linspace(times[0], times[-1], len(times))
    evened: Array = line + uniform_filter1d(times - line, SMOOTHING_ROWS, mode="reflect")
    return evened


def _roughness(times: Array, positions: Array, step: float) -> float:
    velocities = np.diff(positions, axis=0) / np.maximum(np.diff(times), step / 4)[:, None]
    changes = np.abs(np.diff(velocities, axis=0))
    return float(np.minimum(np.nan_to_num(changes), 1.0).sum())  # a glitch counts for no more than 1 m/s
