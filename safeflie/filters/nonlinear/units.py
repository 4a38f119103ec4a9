"""Between a plant's units and the filter's, in which every limit is ±1. Kernels, since they run in every call."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.kernels import kernel


@kernel
def scale_state(state: Array, limits: Array) -> tuple[Array, float]:
    """Also its largest entry in size: over 1 outside the limits, and infinite if any entry is not finite."""
    scaled, largest = np.empty(len(state)), 0.0
    for i in range(len(state)):
        low, high = limits[0, i], limits[1, i]
        scaled[i] = (state[i] - (low + high) / 2) / ((high - low) / 2)
        # Rounding must not move a state across a limit.
        if low <= state[i] <= high:
            scaled[i] = min(max(scaled[i], -1.0), 1.0)
        elif abs(scaled[i]) <= 1:
            scaled[i] *= 1 + 1e-9
        largest = max(largest, abs(scaled[i])) if np.isfinite(scaled[i]) else np.inf
    return scaled, largest


@kernel
def scale_inputs(inputs: Array, limits: Array) -> tuple[Array, bool]:
    """Rows of inputs, clipped to their limits, and whether all were finite. Zero stands in for the others."""
    scaled, finite, first = np.zeros(inputs.shape), True, limits.shape[1] - inputs.shape[1]
    for j in range(len(inputs)):
        for i in range(inputs.shape[1]):
            low, high = limits[0, first + i], limits[1, first + i]
            if np.isfinite(inputs[j, i]):
                scaled[j, i] = min(max((inputs[j, i] - (low + high) / 2) / ((high - low) / 2), -1.0), 1.0)
            else:
                finite = False
    return scaled, finite


@kernel
def first_input(plan: Array, asked: Array, targets: Array, limits: Array) -> tuple[Array, bool]:
    """The plan's first input in the plant's units, and whether it is the first of those `asked`, bit for bit."""
    applied, unchanged, first = np.empty(asked.shape[1]), True, plan.shape[1] - asked.shape[1]
    for i in range(len(applied)):
        low, high, value = limits[0, first + i], limits[1, first + i], plan[0, first + i]
        kept = value == targets[0, i] and np.isfinite(asked[0, i])
        applied[i] = min(max(asked[0, i] if kept else (low + high) / 2 + (high - low) / 2 * value, low), high)
        unchanged &= applied[i] == asked[0, i]
    return applied, unchanged


@kernel
def largest_correction(plan: Array, targets: Array) -> float:
    largest, first = 0.0, plan.shape[1] - targets.shape[1]
    for j in range(len(targets)):
        for i in range(targets.shape[1]):
            largest = max(largest, abs(plan[j, first + i] - targets[j, i]))
    return largest
