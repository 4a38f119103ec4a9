"""What range of commands and speeds some flights cover, and which parts of them are held out."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from safeflie.core.arrays import Array
from safeflie.identification.recordings.stretch import SETTLING_TIME, Stretch

WINDOW = 2.0  # s; fitted and held-out windows take turns
DWELL = 0.1  # s that a value must be reached for, in all, to count as covered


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
    """The commanded acceleration, its slew, and the speed that were reached along each axis.

    x and y are the same drone at another heading, so each is given the most of either, and of any level command.
    """
    commands = np.concatenate([stretch.accelerations for stretch in stretches])
    slews = np.concatenate([np.diff(stretch.accelerations, axis=0) / dt for stretch in stretches])
    paths = [stretch.path(dt) for stretch in stretches]
    speeds = np.concatenate(
        [uniform_filter1d(np.diff(path, axis=0) / dt, round(0.12 / dt), 0) for path in paths]
    )

    def reached(values: Array) -> Array:
        return np.floor(100 * np.sort(values, axis=0)[-max(round(DWELL / dt), 3)] + 1e-3) / 100

    def by_axis(values: Array, level: Array | None = None) -> Array:
        sideways = reached(np.abs(values[:, :2]).max(axis=1) if level is None else level)
        # Tilting is the same both ways. Climbing and sinking are not.
        return np.array([sideways, sideways, max(min(reached(values[:, 2]), reached(-values[:, 2])), 0)])

    return by_axis(commands, np.hypot(commands[:, 0], commands[:, 1])), by_axis(slews), by_axis(speeds)
