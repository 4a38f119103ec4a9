"""What the linear filter does when no plan holds: brake and return with the least violation."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.model import LAST_COMMAND, VELOCITY
from safeflie.filters.qp import WarmQP
from safeflie.filters.tube.problem import POSITION_ROWS, SPEED_ROWS, Problem

# Slack variables, each with its weight against (1 m/s²)² of input: how far the plan goes past a wall
# at most, and in its second half; past the speed limit; and its speed at the end.
_SLACK_WEIGHTS = np.array([1e6, 1e5, 1e3, 1e3])
_DAMPING = 3.0  # 1/s, of the last resort


class Recovery:
    """One axis. It ignores the controller and uses the whole authority, with nothing kept for the tube."""

    def __init__(self, problem: Problem, axis: int) -> None:
        steps = self._steps = problem.steps
        self._from_state = problem.from_state[axis, : 4 * steps + 1]
        from_plan = problem.from_plan[axis, : 4 * steps + 1]
        slack = np.zeros((len(from_plan), len(_SLACK_WEIGHTS)))
        slack[POSITION_ROWS * steps : POSITION_ROWS * steps + steps // 2, 0] = 1
        slack[POSITION_ROWS * steps + steps // 2 : SPEED_ROWS * steps, 1] = 1
        slack[SPEED_ROWS * steps : -1, 2] = slack[-1, 3] = 1
        hard = 2 * steps
        rows = np.block([[from_plan, -slack], [from_plan[hard:], slack[hard:]]])
        self._qp = WarmQP(np.diag(np.concatenate([np.ones(steps), _SLACK_WEIGHTS])), rows)

    def plan(self, state: Array, limits: Array) -> Array:
        """A plan within the input and slew limits. `limits` are the axis's tightened rows."""
        steps, hard = self._steps, 2 * self._steps
        largest, slew = limits[1, 0], limits[1, steps]
        last = float(np.clip(np.nan_to_num(state[LAST_COMMAND]), -largest, largest))
        answer = None
        if np.isfinite(state).all():
            start = state.copy()
            start[LAST_COMMAND] = last
            bounds = limits[:, : 4 * steps + 1].copy()
            bounds[:, :hard] = np.repeat(limits[:, [0, steps]], steps, axis=1)
            low, high = bounds - self._from_state @ start
            free = np.full(len(low) - hard, 1e30)
            lower, upper = np.concatenate([low[:hard], -free, low[hard:]]), np.concatenate([high, free])
            answer = self._qp.solve(np.zeros(steps + len(_SLACK_WEIGHTS)), lower, upper)
        plan = np.zeros(steps) if answer is None else answer[:steps]
        if answer is None and np.isfinite(state[VELOCITY]):
            plan[0] = -_DAMPING * state[VELOCITY]
        plan[0] = np.clip(plan[0], max(-largest, last - slew), min(largest, last + slew))
        return plan
