"""One call of the linear filter from Python, beside other solvers on the same three QPs.

The shipped policy flies the figure-eight in closed loop at M = 10. Our time includes the policy's look-ahead,
building the QPs and checking the answers. The other solvers are timed on solving alone, each set up once and
warm-started where it can be, for the axes on which a QP was posed; OSQP and the CasADi solvers use their
default tolerances.
"""

import time

import _tools  # noqa: F401
import casadi
import cvxpy as cp
import numpy as np
import osqp
from scipy import sparse

from safeflie.app.session.flying import prepare
from safeflie.core.config import load_config
from safeflie.core.controller import Situation
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.command import to_commands
from safeflie.filters.tube import plans
from safeflie.sim.batch import BatchSim
from safeflie.sim.drone import make_drones
from safeflie.tasks.references import Ramped


def closed_loop(config, steps):
    """Each call's seconds, and the work arrays that hold its QPs."""
    tick = prepare(config).tick
    safety, estimator, dt = tick.filter, tick.flight.control.estimator, tick.model.dt
    sim = BatchSim(make_drones(AIRFRAMES[config.airframe], config.sim), np.random.default_rng(0))
    sim.place([0], tick.task.start[None], np.zeros((1, 3)))
    estimator.reset(tick.task.start)
    reference = Ramped(tick.task.reference, tick.task.start, 2.0).sample(np.arange(steps + 200) * dt)
    seconds, works = [], []
    for k in range(steps):
        positions, yaws, ages = sim.sense()
        states = estimator.correct(positions, ages)
        situation = Situation(k * dt, states[0], reference[k:], safety.region)
        began = time.perf_counter()
        inputs, _ = safety.certify(states, tick.controller.propose(situation, safety.lookahead)[None])
        seconds.append(time.perf_counter() - began)
        if 250 <= k < 375:
            works.append(safety._works[0].copy())
        estimator.predict(inputs)
        sim.step(to_commands(inputs, estimator.biases, yaws, tick.model.hover_thrust), dt)
    return seconds[250:], works, [slot._axis for slot in safety._slots[:3]]


def with_osqp(hessian, rows):
    solver, wide = osqp.OSQP(), np.ones(len(rows))
    solver.setup(
        sparse.csc_matrix(hessian),
        np.zeros(len(hessian)),
        sparse.csc_matrix(rows),
        -wide,
        wide,
        verbose=False,
    )

    def solve(linear, lower, upper):
        solver.update(q=linear, l=lower, u=upper)
        solver.solve(raise_error=False)

    return solve


def with_clarabel(hessian, rows):
    x, parameters = (
        cp.Variable(len(hessian)),
        [cp.Parameter(size) for size in (len(hessian), len(rows), len(rows))],
    )
    cost = cp.quad_form(x, cp.psd_wrap(hessian)) / 2 + parameters[0] @ x
    problem = cp.Problem(cp.Minimize(cost), [rows @ x >= parameters[1], rows @ x <= parameters[2]])

    def solve(*values):
        for parameter, value in zip(parameters, values, strict=True):
            parameter.value = value
        problem.solve(cp.CLARABEL)

    return solve


def with_casadi(hessian, rows):
    h, a = casadi.DM(hessian), casadi.DM(rows)
    options = {"printLevel": "none", "error_on_fail": False}
    solver = casadi.conic("qp", "qpoases", {"h": h.sparsity(), "a": a.sparsity()}, options)
    return lambda linear, lower, upper: solver(h=h, a=a, g=linear, lba=lower, uba=upper)


def peer_seconds(make, works, axes):
    solvers = [make(axis.hessians[0], np.vstack([np.eye(axis.steps), axis.rows[0][0]])) for axis in axes]
    seconds, previous = [], works[0]
    for work in works:
        began = time.perf_counter()
        for solve, axis, slot, before in zip(solvers, axes, work, previous, strict=True):
            if not np.array_equal(slot[plans.GRADIENT], before[plans.GRADIENT]):
                solve(slot[plans.GRADIENT, : axis.steps], slot[plans.BACKUP_LOWER], slot[plans.BACKUP_UPPER])
        seconds.append(time.perf_counter() - began)
        previous = work
    return seconds[2:]


def report(name, seconds):
    median, p99 = 1e6 * np.percentile(seconds, [50, 99])
    print(f"{name:<52}{median:>10,.0f}{p99:>10,.0f}")


if __name__ == "__main__":
    print(f"{'µs a call':<52}{'median':>10}{'p99':>10}")
    ours, works, axes = closed_loop(load_config(), 5250)
    report("safeflie (DAQP), shipped policy, M = 10", ours)
    for name, make in (
        ("OSQP", with_osqp),
        ("CasADi + qpOASES", with_casadi),
        ("cvxpy + Clarabel", with_clarabel),
    ):
        report(name, peer_seconds(make, works, axes))
    for settings in (
        ["filter.lookahead=1"],
        ["controller=pid"],
        ["controller=pid", "filter.lookahead=40"],
        ["controller=pid", "filter.horizon=3"],
        ["controller=pid", "rate=100"],
        ["controller=pid", "filter.horizon=3", "rate=100"],
    ):
        report("safeflie, " + " ".join(settings), closed_loop(load_config(settings=settings), 1750)[0])
