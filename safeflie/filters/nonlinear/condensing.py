"""One quadratic program of the search: the model linearised along a guess, with the states eliminated.

Its variables are the changes of the N inputs, then of the terminal set's centre, then of its radius. The
terminal ellipsoid becomes a box inside it, turned so that its long side points at the guess's final state.

Every limit has a *slot*, the same in each program, under which the active set is remembered: first the entries of
the plan, row by row, then the terminal set's.
"""

import numpy as np

from safeflie.core.arrays import Array, Flags, Integers
from safeflie.core.kernels import kernel
from safeflie.filters.nonlinear.design import Design
from safeflie.filters.nonlinear.model import Model, advance, quick_jacobians
from safeflie.filters.nonlinear.plans import terminal_radius
from safeflie.filters.qp import AT_LOWER, AT_UPPER, EQUALITY, INACTIVE, UNBOUNDED, Marks

NEAR = 0.6  # limits of which the guess uses less are left out until a solution crosses them


@kernel
def linearise(model: Model, guess: Array, flown: bool, active: Marks) -> tuple[Array, Array, Flags]:
    """State j + 1 is free[j] + forced[j] @ changes. Also which of the states' limits are worth watching.

    A guess that was `flown` on the model obeys it already.
    """
    steps, size, width = len(guess) - 1, model.size, guess.shape[1]
    after, work, watched = np.empty((steps, size)), np.empty((3, width)), np.empty((steps, size), np.bool_)
    for j in range(steps):
        for i in range(size):
            after[j, i] = guess[j + 1, i]
            watched[j, i] = abs(guess[j, i]) > NEAR or active[j * width + i] != 0
        if not flown:
            advance(model, guess, j, after[j], work)
    slopes = quick_jacobians(model, guess, after)
    inputs = width - size
    row = np.empty(steps * inputs)  # apart from `forced`, so that the sums vectorise
    free, forced = np.empty((steps, size)), np.zeros((steps, size, steps * inputs))
    for j in range(steps):
        for i in range(size):
            free[j, i] = after[j, i]
            for k in range(inputs):
                forced[j, i, j * inputs + k] = slopes[j, i, size + k]
            for column in range(j * inputs):
                row[column] = 0.0
            for k in range(size if j else 0):
                entry = slopes[j, i, k]
                if entry != 0:
                    free[j, i] += entry * (free[j - 1, k] - guess[j, k])
                    for column in range(j * inputs):
                        row[column] += entry * forced[j - 1, k, column]
            for column in range(j * inputs):
                forced[j, i, column] = row[column]
    return free, forced, watched


@kernel
def constraints(
    design: Design,
    guess: Array,
    centre: Array,
    free: Array,
    forced: Array,
    bounds: Array,
    watched: Flags,
    fixed: Array,
    active: Marks,
) -> tuple[Array, Array, Array, Marks, Integers]:
    """Rows, lower and upper bounds, DAQP's marks, and slots. Bounds on the variables come first and have no rows.

    Of the states' limits, only the `watched` ones are included. The plan must begin with the `fixed` inputs.
    """
    steps, size, moves = forced.shape
    width, movable = guess.shape[1], design.movable.shape[1]
    variables = moves + movable + 1
    count = variables + 2 * size + 2 * movable
    for j in range(1, steps):
        for i in range(size):
            count += watched[j, i]
    rows = np.zeros((count - variables, variables))
    lower, upper, slots = np.full(count, -UNBOUNDED), np.full(count, UNBOUNDED), np.empty(count, np.int64)

    at = 0
    for j in range(steps):
        for i in range(size, width):
            lower[at], upper[at], slots[at] = (
                -bounds[j, i] - guess[j, i],
                bounds[j, i] - guess[j, i],
                j * width + i,
            )
            at += 1
    for k in range(3 * movable + 1 + 2 * size):
        slots[at + k] = steps * width + k
    radius = terminal_radius(design, centre)
    at = variables
    lower[at - 1], upper[at - 1] = 1.001 * design.least_radius - radius, design.most_radius - radius

    for i in range(size):
        for k in range(movable):
            if design.movable[i, k]:
                for sign in (1.0, -1.0):
                    rows[at - variables, moves + k], rows[at - variables, -1] = sign, design.reach[i]
                    upper[at] = design.bounds[-1, i] - sign * centre[i] - design.reach[i] * radius
                    at += 1

    frame, long_side, short_side = _terminal_box(design, guess[steps], centre, radius)
    for i in range(size):
        row, mirrored, offset = rows[at - variables], rows[at - variables + 1], 0.0
        for k in range(size):
            entry, source = frame[i, k], forced[steps - 1, k]
            offset += entry * (free[steps - 1, k] - centre[k])
            for column in range(moves):
                row[column] += entry * source[column]
            for column in range(movable):
                row[moves + column] -= entry * design.movable[k, column]
        for column in range(variables):
            mirrored[column] = -row[column]
        side = short_side if i else long_side
        row[-1], mirrored[-1] = -side, -side
        upper[at], upper[at + 1] = side * radius - offset, side * radius + offset
        at += 2

    for j in range(1, steps):
        for i in range(size):
            if watched[j, i]:
                row, source = rows[at - variables], forced[j - 1, i]
                for column in range(moves):
                    row[column] = source[column]
                lower[at], upper[at] = -bounds[j, i] - free[j - 1, i], bounds[j, i] - free[j - 1, i]
                slots[at] = j * width + i
                at += 1

    marks = np.empty(count, np.intc)
    for at in range(count):
        marks[at] = active[slots[at]]
    for at in range(fixed.size):
        j, i = divmod(at, width - size)
        lower[at] = upper[at] = fixed[j, i] - guess[j, size + i]
        marks[at] = EQUALITY
    return rows, lower, upper, marks, slots


@kernel
def _terminal_box(design: Design, final: Array, centre: Array, radius: float) -> tuple[Array, float, float]:
    """The box's axes as rows that act on the state, and its half sides as shares of the radius."""
    metric = design.terminal_metric
    size = len(metric)
    normal, length = np.zeros(size), 0.0
    for i in range(size):
        for k in range(size):
            normal[i] += metric[i, k] * (final[k] - centre[k])
        length += normal[i] ** 2
    length = np.sqrt(length)
    # Householder's reflection takes the final state to the first axis.
    lead = abs(normal[0])
    normal[0] += length if normal[0] >= 0 else -length
    scale = 1 / (length * (length + lead)) if length > 1e-9 else 0.0
    frame = np.empty((size, size))
    for k in range(size):
        along = 0.0
        for i in range(size):
            along += normal[i] * metric[i, k]
        for i in range(size):
            frame[i, k] = metric[i, k] - scale * along * normal[i]

    share = length / radius
    long_side = min(share + 0.3, 0.96) if share < 0.96 or share > 1 else min(share, 0.995)
    diagonal = max(0.99, (1 + long_side) / 2)  # short of 1, for the error of the linearisation
    return frame, long_side, np.sqrt((diagonal**2 - long_side**2) / max(size - 1, 1))


@kernel
def predict(
    guess: Array, free: Array, forced: Array, changes: Array, bounds: Array, watched: Flags, out: Array
) -> bool:
    """Write the linearised plan into `out`. If it crosses limits that were left out, watch them and say so."""
    steps, size, _ = forced.shape
    inputs, crossed = guess.shape[1] - size, False
    for i in range(size):
        out[0, i] = guess[0, i]
    for j in range(steps):
        for i in range(inputs):
            out[j, size + i] = guess[j, size + i] + changes[j * inputs + i]
        for i in range(size):
            total, source = free[j, i], forced[j, i]
            for column in range((j + 1) * inputs):
                total += source[column] * changes[column]
            out[j + 1, i] = total
            if j + 1 < steps and not watched[j + 1, i] and abs(total) > bounds[j + 1, i]:
                watched[j + 1, i] = crossed = True
    return crossed


@kernel
def remember(active: Marks, slots: Integers, multipliers: Array) -> None:
    for at in range(len(slots)):
        active[slots[at]] = AT_UPPER if multipliers[at] > 0 else AT_LOWER if multipliers[at] < 0 else INACTIVE


@kernel
def backed_off(bounds: Array, back_off: Array, plan: Array, holds: bool) -> Array:
    """Limits with room for the error of the linearisation. A plan that `holds` stays within them."""
    out = np.empty_like(bounds)
    for j in range(len(bounds)):
        for i in range(bounds.shape[1]):
            out[j, i] = max(bounds[j, i] - back_off[j, i], abs(plan[j, i]) if holds else 0.0)
    return out
