"""The tube filter's problem for one axis in a box, written again from docs/guarantee.md in cvxpy.

It takes numbers from the model file and imports nothing of ours: the dynamics, the tube and the limits are its own.
Every input of its plan is free, where the filter has only a few moves.
"""

import cvxpy as cp
import numpy as np
from scipy import signal

TIGHT = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}


def lags(response, dt):
    """(A, B) for position, velocity, acceleration, jerk over the frequency, and the lagged command."""
    w = response.frequency
    flow = [
        [0, 1, 0, 0, 0],
        [0, -response.drag, 1, 0, 0],
        [0, 0, 0, w, 0],
        [0, 0, -w, -2 * response.damping * w, w],
        [0, 0, 0, 0, -1 / response.lag],
    ]
    drive = np.array([[0, 0, 0, 0, response.gain / response.lag]]).T
    return signal.cont2discrete((np.array(flow), drive, np.eye(5), np.zeros((5, 1))), dt)[:2]


class ReferenceQP:
    def __init__(self, model, axis, walls, speed, weights, steps, smoothing=()):
        self.axis, self.dt, self.delay, self.steps = model.axes[axis], model.dt, model.delay, steps
        authority, bound = self.axis.authority, self.axis.bound
        self.state, self.proposals = cp.Parameter(5 + max(self.delay, 1)), cp.Parameter(len(weights))
        self.plan = v = cp.Variable(steps)
        x, changes, rows = self._flight(self.state, v)
        for_input, for_slew, for_position, for_speed = self.tube()
        accuracy = 0.004  # m, the default of mocap.accuracy
        margin = accuracy + (
            for_position + bound.innovation + bound.noise + authority.acceleration * self.dt**2 / 4 + 1e-6
        )
        rows += [
            cp.abs(v) <= authority.acceleration - for_input,
            cp.abs(changes) <= authority.slew * self.dt - for_slew,
            x[0, 1:] >= walls[0] + margin,
            x[0, 1:] <= walls[1] - margin,
            cp.abs(x[1, 1:]) <= speed - bound.speed - for_speed,
        ]
        cost = weights @ cp.square(v[: len(weights)] - self.proposals)
        if len(smoothing):
            cost += smoothing @ cp.square(changes[: len(smoothing)])
        self.margin, self.problem = margin[-1], cp.Problem(cp.Minimize(cost), rows)

    def _flight(self, state, inputs):
        """The states and the changes of input of a flight that ends at rest, and the equations that say so."""
        a, b = lags(self.axis.response, self.dt)
        x, queued = cp.Variable((5, self.steps + 1)), max(self.delay, 1)
        sent = cp.hstack([state[:4:-1], inputs])
        felt = sent[: self.steps] if self.delay else inputs
        rows = [x[:, 0] == state[:5], x[:, 1:] == a @ x[:, :-1] + b @ felt[None, :]]
        return x, cp.diff(sent)[queued - 1 :], [*rows, x[1:, -1] == 0, inputs[-queued:] == 0]

    def tube(self):
        """What is taken off the limits on input and slew from step 0, and on position and speed from step 1."""
        observer, authority, m = self.axis.observer, self.axis.authority, cp.Variable(self.steps)
        unit = 1.02 * observer.saturation  # solved in this unit, which keeps the numbers near one
        disturbance = np.zeros(5 + max(self.delay, 1))
        disturbance[:2] = observer.position_gain, observer.velocity_gain
        x, changes, rows = self._flight(disturbance, m)
        rows += [
            x[0, -1] == 0,
            unit * cp.norm1(m) <= 0.6 * authority.acceleration,
            unit * cp.norm1(changes) <= 0.6 * authority.slew * self.dt,
        ]
        cost = cp.norm1(x[0]) + 0.018 * (cp.norm1(m) + cp.norm1(changes))
        cp.Problem(cp.Minimize(cost), rows).solve(cp.CLARABEL, **TIGHT)
        before = [np.cumsum(np.abs([0, *each[:-1]])) for each in (m.value, changes.value)]
        return unit * np.array([*before, *np.cumsum(np.abs(x.value[:2, :-1]), axis=1)])

    def first_input(self, state, proposals):
        limit = self.axis.authority.acceleration
        self.state.value, self.proposals.value = state, np.clip(proposals, -limit, limit)
        self.problem.solve(cp.CLARABEL)
        return self.plan.value[0]
