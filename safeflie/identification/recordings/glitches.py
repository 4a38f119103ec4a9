"""Take the glitches of motion capture out of a recorded path.

A spike, a frozen frame and a jump to another marker all show as steps that the velocity around them does not
explain. In flight the estimator gates or saturates them, so they say nothing about the model.
"""

import numpy as np
from scipy.ndimage import median_filter

from safeflie.core.arrays import Array

WINDOW = 9  # samples whose median velocity is believed
SIGMAS = 6.0
LEAST_GLITCH = 0.001  # m
SHARPEST_TURN = 8.0  # m/s², the acceleration whose corner the median may cut off


def remove_glitches(times: Array, positions: Array) -> tuple[Array, Array]:
    """The path without them, and the size of each that was found, m. `times` increase."""
    steps, moves = np.diff(times)[:, None], np.diff(positions, axis=0)
    excess = moves - steps * median_filter(moves / steps, (WINDOW, 1), mode="mirror")
    # The median leaves a smooth path exactly as it is, so the noise is taken from the differences.
    noise = (
        1.4826 * np.median(np.abs(np.diff(moves / steps, 2, axis=0)), axis=0) * np.median(steps) / np.sqrt(10)
    )
    limit = LEAST_GLITCH + SIGMAS * noise + SHARPEST_TURN * steps * np.maximum(steps, np.median(steps))
    found = np.abs(excess) > limit
    # A glitch that only just counts must lose its way back too, or it would leave a step.
    beside = np.zeros_like(found)
    beside[1:] |= found[:-1]
    beside[:-1] |= found[1:]
    removed = np.where(found | (beside & (np.abs(excess) > limit / 3)), excess, 0)
    clean = positions - np.vstack([np.zeros(3), np.cumsum(removed, axis=0)])
    rows = np.flatnonzero(found.any(axis=1))
    firsts = np.flatnonzero(np.diff(rows, prepend=-WINDOW) > WINDOW // 2)
    sizes = np.maximum.reduceat(np.abs(removed[rows]).max(axis=1), firsts) if len(rows) else np.empty(0)
    return clean, sizes
