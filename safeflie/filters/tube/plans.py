"""The linear filter's kernels: build the backup plan, pose the QP, and check a plan against every limit.

A slot is one axis of one drone. Its `work` array has the rows named below, each as long as a plan has rows.
"""

from typing import Any

import numpy as np

from safeflie.core.arrays import Array, Integers
from safeflie.core.drone.dynamics import step_axis, step_leading
from safeflie.core.drone.model import LAST_COMMAND, VELOCITY
from safeflie.core.kernels import kernel
from safeflie.core.records.status import Status
from safeflie.filters.certificate import verdict
from safeflie.filters.tube.braking_tail import retreat
from safeflie.filters.tube.design import TOLERANCE

PLAN = 0  # what is flown; at the next step, the last certified plan
# The shifted plan, and how far each row may move from it. These two put the terminal rows before the speeds.
BACKUP, BACKUP_LOWER, BACKUP_UPPER = 1, 2, 3
PINNED, PINNED_LOWER, PINNED_UPPER = 4, 5, 6  # the same for the proposals, followed by a retreat
GRADIENT = 7  # of the objective at the backup
ROWS = 8  # scratch
NOTES = 9
WORK_ROWS = 10
# In NOTES:
EXPECTED_VELOCITY, BACKUP_HOLDS, PINNED_IS_EXACT = range(3)

# What a slot needs next, in place of a Status.
SOLVE, SOLVE_OR_PASS = -1, -2


@kernel
def evaluate(dynamics: Array, state: Array, plan: Array, steps: int, rows: Array) -> None:
    """A plan's rows, by simulating it. This shares nothing with the matrices that the solver is given."""
    size = len(state)
    queued = size - LAST_COMMAND
    p, v, a, b, c = state[0], state[1], state[2], state[3], state[4]
    last = state[LAST_COMMAND]
    for j in range(steps):
        u = plan[j]
        old = plan[j - queued] if j >= queued else state[size - 1 - j]
        p, v, a, b, c = step_leading(dynamics, p, v, a, b, c, old, u)
        rows[j], rows[steps + j], rows[2 * steps + j], rows[3 * steps + j] = u, u - last, p, v
        last = u
    rows[4 * steps], rows[4 * steps + 1], rows[4 * steps + 2], rows[4 * steps + 3] = v, a, b, c
    for k in range(queued):
        rows[4 * steps + 4 + k] = plan[steps - 1 - k]


@kernel
def holds(rows: Array, limits: Array) -> bool:
    """False for NaN too."""
    broken = 0
    for row in range(len(rows)):
        broken += not ((rows[row] >= limits[0, row] - TOLERANCE) & (rows[row] <= limits[1, row] + TOLERANCE))
    return broken == 0


@kernel
def bring_to_rest(
    dynamics: Array, repair: Array, limits: Array, state: Array, work: Array, which: int
) -> bool:
    """Make the plan work[which] end at rest, note the room that its rows have left, and say whether it holds."""
    steps, plan, rows = repair.shape[1], work[which], work[ROWS]
    evaluate(dynamics, state, plan, steps, rows)
    if not holds(100 * rows[4 * steps :], limits[:, 4 * steps :]):
        for k in range(len(repair)):
            for j in range(steps):
                plan[j] += repair[k, j] * rows[4 * steps + k]
        evaluate(dynamics, state, plan, steps, rows)
    for row in range(4 * steps):
        # A row that is out by no more than rounding counts as met, so that a plan that holds is feasible.
        down, up = limits[0, row] - rows[row], limits[1, row] - rows[row]
        place = row if row < 3 * steps else row + len(repair)
        work[which + 1, place] = 0.0 if 0 < down <= TOLERANCE else down
        work[which + 2, place] = 0.0 if -TOLERANCE <= up < 0 else up
    return holds(rows, limits)


@kernel
def _input_range(limits: Array, steps: int, j: int, last: float) -> tuple[float, float]:
    return max(limits[0, j], last + limits[0, steps + j]), min(limits[1, j], last + limits[1, steps + j])


@kernel
def _pin(proposals: Array, limits: Array, steps: int, state: Array, plan: Array) -> bool:
    """Begin `plan` with the proposals, clipped to the input and slew limits, and say whether none needed that."""
    last, exact = state[LAST_COMMAND], True
    for j in range(len(proposals)):
        low, high = _input_range(limits, steps, j, last)
        slack = TOLERANCE if j else 0.0
        fits = low - slack <= proposals[j] <= high + slack
        last = plan[j] = proposals[j] if fits else min(max(proposals[j], low), high)
        exact &= fits
    return exact


@kernel
def prepare(
    dynamics: Array,
    kicks: Array,
    repairs: Array,
    retreats: Array,
    objective: Array,
    regulariser: float,
    limits: Array,
    states: Array,
    proposals: Array,
    works: Array,
    outcomes: Integers,
) -> int:
    """Settle the slots whose proposals are plainly safe, pose the QPs of the others, and count those.

    kicks[axis] is the tube's feedback and then the velocity of a full kick. repairs[axis] are for the
    backup and for the pinned plan, and retreats[axis] are the gains of its retreat. objective holds the
    tracking and the smoothing weights.
    """
    steps, count = repairs.shape[3], proposals.shape[1]
    open_slots = 0
    for i in range(len(states)):
        for axis in range(3):
            state, work, bounds = states[i, axis], works[i, axis], limits[axis]
            kick = (state[VELOCITY] - work[NOTES, EXPECTED_VELOCITY]) / kicks[axis, steps]
            kick = min(max(kick, -1.0), 1.0) if np.isfinite(kick) else 0.0
            for j in range(steps):
                work[BACKUP, j] = (work[PLAN, j + 1] if j + 1 < steps else 0.0) + kick * kicks[axis, j]
            work[NOTES, BACKUP_HOLDS] = bring_to_rest(
                dynamics[axis], repairs[axis, 0], bounds, state, work, BACKUP
            )

            # Can the proposals be flown as they are? A lone one that cannot is best replaced by its clipped value.
            exact = work[NOTES, PINNED_IS_EXACT] = _pin(
                proposals[i, :, axis], bounds, steps, state, work[PINNED]
            )
            plausible = objective[1, 0] == 0 and (
                exact or (count == 1 and np.isfinite(proposals[i, 0, axis]))
            )
            retreat(dynamics[axis], retreats[axis], bounds, state, work[PINNED], count)
            if plausible and bring_to_rest(dynamics[axis], repairs[axis, 1], bounds, state, work, PINNED):
                for j in range(steps):
                    work[PLAN, j] = work[PINNED, j]
                outcomes[i, axis] = verdict(True, exact, True).value
                continue

            for j in range(objective.shape[1] - 1):
                before = work[BACKUP, j - 1] if j else state[LAST_COMMAND]
                slope = objective[1, j] * (work[BACKUP, j] - before)
                slope -= objective[1, j + 1] * (work[BACKUP, j + 1] - work[BACKUP, j])
                if j < count:
                    wanted = proposals[i, j, axis]
                    wanted = min(max(wanted, bounds[0, 0]), bounds[1, 0]) if np.isfinite(wanted) else np.nan
                    slope += objective[0, j] * (work[BACKUP, j] - wanted)
                work[GRADIENT, j] = slope
            # The rest of the plan is drawn to the retreat, which leans on fewer limits and so takes fewer iterations.
            for j in range(count, steps):
                smoothed = work[GRADIENT, j] if j < objective.shape[1] - 1 else 0.0
                aim = min(max(work[PINNED, j], bounds[0, 0]), bounds[1, 0])
                work[GRADIENT, j] = smoothed + regulariser * (work[BACKUP, j] - aim)
            outcomes[i, axis] = SOLVE_OR_PASS if plausible else SOLVE
            open_slots += 1
    return open_slots


@kernel
def adopt(
    dynamics: Array, limits: Array, steps: int, state: Array, work: Array, which: int, change: Array
) -> bool:
    """Make the plan work[which] with `change` added to its last inputs, and say whether it holds."""
    kept = steps - len(change)
    for j in range(steps):
        work[PLAN, j] = work[which, j] + change[j - kept] if j >= kept else work[which, j]
    evaluate(dynamics, state, work[PLAN], steps, work[ROWS])
    return holds(work[ROWS], limits)


@kernel
def distance_from_proposals(work: Array, weights: Array) -> float:
    total = 0.0
    for j in range(len(weights)):
        total += weights[j] * (work[PLAN, j] - work[PINNED, j]) ** 2
    return total


@kernel
def finish(
    dynamics: Array, limits: Array, steps: int, states: Array, works: Array, outcomes: Integers
) -> tuple[Array, Any]:
    """Each drone's input and worst status. Rounding never takes an input past its limits."""
    inputs, statuses = np.empty((len(states), 3)), np.zeros(len(states), np.int64)
    following = np.empty(states.shape[2])
    for i in range(len(states)):
        for axis in range(3):
            state, work = states[i, axis], works[i, axis]
            low, high = _input_range(limits[axis], steps, 0, state[LAST_COMMAND])
            if outcomes[i, axis] == Status.PASSED.value:
                work[PLAN, 0] = work[PINNED, 0]  # bit for bit
            elif outcomes[i, axis] != Status.RECOVERING.value:
                work[PLAN, 0] = min(max(work[PLAN, 0], low), high)
            inputs[i, axis] = work[PLAN, 0]
            statuses[i] = max(statuses[i], outcomes[i, axis])
            step_axis(dynamics[axis], state, work[PLAN, 0], following)
            work[NOTES, EXPECTED_VELOCITY] = following[VELOCITY]
    return inputs, statuses


@kernel
def planned_states(dynamics: Array, states: Array, works: Array, start: int, count: int) -> Array:
    """(drones, count, 3, n): the present states, and those that each plan leads to from its step `start` on."""
    ahead = np.empty((len(states), count, 3, states.shape[2]))
    for i in range(len(states)):
        for axis in range(3):
            for row in range(states.shape[2]):
                ahead[i, 0, axis, row] = states[i, axis, row]
            for j in range(1, count):
                step_axis(
                    dynamics[axis],
                    ahead[i, j - 1, axis],
                    works[i, axis, PLAN, start + j - 1],
                    ahead[i, j, axis],
                )
    return ahead
