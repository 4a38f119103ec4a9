"""Flying a plan on the nonlinear model, and checking it. Only this decides what is certified.

A plan is (N + 1) points in scaled units. Its last row holds the final state and the terminal controller's input.
Its `centre` is the point of rest round which it ends.
"""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.kernels import kernel
from safeflie.filters.nonlinear.design import Design
from safeflie.filters.nonlinear.model import Model, advance


@kernel
def terminal_radius(design: Design, centre: Array) -> float:
    """Of the largest terminal set round `centre`."""
    radius = design.most_radius
    for i in range(len(centre)):
        radius = min(radius, (design.bounds[-1, i] - abs(centre[i])) / design.reach[i])
    return radius


@kernel
def follow(
    model: Model,
    design: Design,
    state: Array,
    guide: Array,
    centre: Array,
    gain: Array,
    fixed: Array,
    plan: Array,
) -> float:
    """Write into `plan` the path from `state` that applies the `fixed` inputs and then tracks `guide`.

    Returns by how much it misses the tightened limits or the terminal set: it holds if that is at most zero.
    A path that is not a number misses by infinity.
    """
    size, width, steps = model.size, plan.shape[1], len(plan) - 1
    work = np.empty((3, width))
    for i in range(size):
        plan[0, i] = state[i]
    for j in range(steps):
        for i in range(size, width):
            if j < len(fixed):
                plan[j, i] = fixed[j, i - size]
                continue
            total = guide[j, i]
            for k in range(size):
                total += gain[i - size, k] * (plan[j, k] - guide[j, k])
            plan[j, i] = min(max(total, -design.bounds[j, i]), design.bounds[j, i])
        advance(model, plan, j, plan[j + 1], work)

    squared = 0.0
    for i in range(width):
        row = design.terminal_metric[i] if i < size else design.terminal_gain[i - size]
        total = 0.0
        for k in range(size):
            total += row[k] * (plan[steps, k] - centre[k])
        if i < size:
            squared += total * total
        else:
            plan[steps, i] = centre[i] + total

    miss = max(np.sqrt(squared), design.least_radius) - terminal_radius(design, centre)
    finite = np.isfinite(squared)
    for j in range(steps):
        for i in range(width):
            finite &= np.isfinite(plan[j, i])
            miss = max(miss, abs(plan[j, i]) - design.bounds[j, i])
    return miss if finite else np.inf
