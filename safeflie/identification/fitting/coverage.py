"""Which parts of some flights stay under a slew limit, and what range of commands those parts cover."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from safeflie.core.arrays import Array
from safeflie.identification.recordings.flight import LEAST_STRETCH
from safeflie.identification.recordings.stretch import SETTLING_TIME, Stretch

WINDOW = 2.0  # s; fitted and held-out windows take turns
ROUGH_SHARE = 0.08  # of a window's steps may be over a slew limit; their errors only widen the bound
DWELL = 0.1  # s that a value must be reached for, in all, to count as covered
SLEW_LIMITS = (38.0, 27.0, 19.0, 13.0, 9.0, 6.0)  # m/s³, sideways: the stages of a calibration


def gentler_parts(
    stretches: Sequence[Stretch], dt: float, most: float
) -> Iterator[tuple[float, list[Stretch]]]:
    """Ever lower sideways slew limits, from `most` on, each with the parts of the flights that kept to it."""
    steps, least, last = round(WINDOW / dt), round(LEAST_STRETCH / dt), 0
    roughness = []
    for stretch in stretches:
        slews = np.abs(np.diff(stretch.accelerations[:, :2], axis=0)).max(axis=1) / dt
        windows = np.split(slews, range(steps, len(slews), steps))
        roughness.append(np.array([np.quantile(window, 1 - ROUGH_SHARE) for window in windows]))
    for limit in [most, *(limit for limit in SLEW_LIMITS if limit < most)]:
        parts = []
        for stretch, rough in zip(stretches, roughness, strict=True):
            # The drone's own mass makes its commands a little larger or smaller than they were meant.
            edges = np.flatnonzero(np.diff(rough <= 1.15 * limit, prepend=False, append=False)) * steps
            parts += [stretch.cut(first, end, dt) for first, end in edges.reshape(-1, 2)]
        parts = [part for part in parts if len(part) >= least]
        if (total := sum(map(len, parts))) not in (0, last):
            yield limit, parts
        last = total


def split(stretches: Sequence[Stretch], dt: float) -> tuple[list[Stretch], list[Stretch]]:
    """Windows to fit on, and those between them. Each begins with the time that it needs to settle."""
    steps, lead = round(WINDOW / dt), round(SETTLING_TIME / dt)
    windows = [
        stretch.cut(first, first + lead + steps, dt)
        for stretch in stretches
        for first in range(0, len(stretch) - lead - steps // 4, steps)
    ]
    return windows[::2], windows[1::2]


def covered(stretches: Sequence[Stretch], dt: float) -> tuple[Array, Array, Array]:
    """The commanded acceleration, its slew, and the speed that were reached along each axis."""
    commands = np.concatenate([stretch.accelerations for stretch in stretches])
    slews = np.concatenate([np.diff(stretch.accelerations, axis=0) / dt for stretch in stretches])
    paths = [np.stack([stretch.on_time(axis, dt) for axis in range(3)], axis=1) for stretch in stretches]
    speeds = np.concatenate(
        [uniform_filter1d(np.diff(path, axis=0) / dt, round(0.12 / dt), 0) for path in paths]
    )

    def reached(values: Array) -> Array:
        return np.floor(100 * np.sort(values, axis=0)[-max(round(DWELL / dt), 3)] + 1e-3) / 100

    accelerations = reached(np.abs(commands))
    # Tilting is the same both ways. Climbing and sinking are not.
    accelerations[2] = np.minimum(reached(commands), reached(-commands)).clip(0)[2]
    return accelerations, reached(np.abs(slews)), reached(np.abs(speeds))
