"""The linear filter's problem written again in cvxpy, with states as variables and no matrices of ours."""

import cvxpy as cp
import numpy as np

from safeflie.core.drone.model import LAST_COMMAND
from safeflie.filters.objective import REGULARISER
from safeflie.filters.tube.design import measurement_margin


class ReferenceQP:
    def __init__(self, safety, axis, regulariser=REGULARISER):
        model, config, tube = safety.model.axes[axis], safety.config, safety.problem.tubes[axis]
        dynamics, steps, dt = safety.model.dynamics()[axis], safety.problem.steps, safety.model.dt
        count = config.lookahead if config.objective == "multi-step" else 1
        self.state, self.proposals = cp.Parameter(len(dynamics)), cp.Parameter(count)
        self.retreat = cp.Parameter(steps - count)
        x, self.plan = cp.Variable((steps + 1, len(dynamics))), cp.Variable(steps)
        v, changes = self.plan, self.plan - x[:-1, LAST_COMMAND]

        def before(response, first):
            return np.array([np.abs(response[:j]).sum() for j in range(first, first + steps)])

        low, high = safety.region.bounds[axis]
        position = before(tube.response[:, 0], 1) + measurement_margin(model, dt)
        rows = [
            x[0] == self.state,
            dynamics[:, :-1] @ x[:-1].T + dynamics[:, -1:] @ v[None, :] == x[1:].T,
            x[-1, 1:] == 0,
            cp.abs(v) <= model.authority.acceleration - before(tube.feedback, 0),
            cp.abs(changes) <= model.authority.slew * dt - before(np.diff(tube.feedback, prepend=0), 0),
            x[1:, 0] >= low + position,
            x[1:, 0] <= high - position,
            cp.abs(x[1:, 1]) <= 2.0 - model.bound.speed - before(tube.response[:, 1], 1),
        ]
        weights = config.decay ** np.arange(config.lookahead)
        cost = weights[:count] @ cp.square(v[:count] - self.proposals)
        cost += regulariser * weights[count - 1] * cp.sum_squares(v[count:] - self.retreat)
        if config.objective == "regularised":
            cost += weights @ cp.square(changes[: config.lookahead])
        self.problem = cp.Problem(cp.Minimize(cost), rows)
        self._limit = model.authority.acceleration

    def first_input(self, state, proposals, retreat, **tolerances):
        self.state.value, self.retreat.value = (
            state,
            np.clip(retreat[len(proposals) :], -self._limit, self._limit),
        )
        self.proposals.value = np.clip(proposals, -self._limit, self._limit)
        self.problem.solve(cp.CLARABEL, **tolerances)
        return self.plan.value[0]
