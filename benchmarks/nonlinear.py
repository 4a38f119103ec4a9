"""The nonlinear filter's speed: the cartpole beside CasADi + IPOPT, and the 12-state quadrotor.

Times are this thread's CPU time, so other work on the machine hardly shows in them.
"""

import tempfile
import warnings
from pathlib import Path
from time import thread_time

import _tools  # noqa: F401
import casadi
import numpy as np

from safeflie.core.config.flight import FilterConfig
from safeflie.core.plants import cartpole, quadrotor
from safeflie.core.plants.cartpole import CARTPOLE
from safeflie.core.plants.quadrotor import QUADROTOR
from safeflie.core.status import Status
from safeflie.filters.nonlinear.filter import NonlinearFilter
from safeflie.filters.nonlinear.look_ahead import along_rollout
from safeflie.sim.plants import CartpoleWorld, QuadrotorWorld

warnings.filterwarnings("ignore", category=FutureWarning, module="casadi")  # about np.sin on its symbols


class IpoptFilter:
    """The same model, objective, tightened limits and terminal set as `safety`, solved by IPOPT.

    By default it is written as the papers' code writes it, with Opti. `tuned` expands the graph and skips Opti.
    Either way it starts from its last solution, shifted by a step.
    """

    def __init__(self, safety, tuned=False):
        plant, design, model = safety.plant, safety.design, safety.model
        size, width, steps = plant.size, len(plant.names), plant.horizon
        self._model, self._tuned = model, tuned

        point = casadi.SX.sym("point", width)
        actual = model.middle + model.half * point
        total = slope = 0
        for reach, weight in (0, 1), (0.5, 2), (0.5, 2), (1, 1):
            rate = [None] * size
            plant.dynamics(actual[:size] + reach * plant.dt * slope, actual[size:], rate)
            slope = casadi.vertcat(*rate)
            total += weight * slope
        step = casadi.Function("step", [point], [point[:size] + plant.dt / 6 * total / model.half[:size]])

        opti = casadi.Opti()
        plan, moved, radius = (
            opti.variable(width, steps + 1),
            opti.variable(design.movable.shape[1]),
            opti.variable(),
        )
        state, proposals = opti.parameter(size), opti.parameter(width - size, safety.objective.proposals)
        centre = design.rest + design.movable @ moved
        opti.subject_to(plan[:size, 0] == state)
        opti.subject_to(plan[size:, steps] == 0)
        for j in range(steps):
            opti.subject_to(plan[:size, j + 1] == step(plan[:, j]))
            first = 0 if j else size
            opti.subject_to(
                opti.bounded(-design.bounds[j, first:], plan[first:, j], design.bounds[j, first:])
            )
        opti.subject_to(opti.bounded(design.least_radius, radius, design.most_radius))
        opti.subject_to(
            casadi.sumsqr(design.terminal_metric @ (plan[:size, steps] - centre[:size])) <= radius**2
        )
        for i in np.flatnonzero(design.movable.any(axis=1)):
            for sign in 1, -1:
                opti.subject_to(sign * centre[i] + design.reach[i] * radius <= design.bounds[-1, i])
        weights = safety.objective.tracking
        opti.minimize(sum(w * casadi.sumsqr(plan[size:, j] - proposals[:, j]) for j, w in enumerate(weights)))
        options = {"print_time": False, "expand": tuned, "ipopt": {"print_level": 0, "sb": "yes"}}
        if tuned:
            options["detect_simple_bounds"] = True
            options["ipopt"] |= {"mu_init": 1e-3, "tol": 1e-6}
        opti.solver("ipopt", options)
        self._opti, self._given, self._unknown = opti, [state, proposals], [plan, moved, radius]
        self._function = opti.to_function("filter", self._given + self._unknown, self._unknown)
        self._guess = [np.zeros((width, steps + 1)), np.zeros(moved.shape), design.most_radius]

    def certify(self, state, proposals):
        model, size = self._model, self._model.size
        given = [
            (state - model.middle[:size]) / model.half[:size],
            ((np.atleast_2d(proposals) - model.middle[size:]) / model.half[size:]).T,
        ]
        if self._tuned:
            plan, *rest = (np.array(part) for part in self._function(*given, *self._guess))
        else:
            for parameter, value in zip(self._given, given, strict=True):
                self._opti.set_value(parameter, value)
            for variable, value in zip(self._unknown, self._guess, strict=True):
                self._opti.set_initial(variable, value)
            solution = self._opti.solve()
            plan, *rest = (solution.value(variable) for variable in self._unknown)
        self._guess = [np.hstack([plan[:, 1:], plan[:, -1:]]), *rest]
        return model.middle[size:] + model.half[size:] * plan[size:, 0]


def timed(function, *arguments):
    began = thread_time()
    answer = function(*arguments)
    return answer, 1e3 * (thread_time() - began)


def spread(times):
    return f"median {np.median(times):.3f} ms, p99 {np.percentile(times, 99):.3f} ms"


def cartpole_calls(lookahead, starts=cartpole.STARTS):
    """Our filter flies. IPOPT then solves the very problems that it met."""
    safety, world = NonlinearFilter(CARTPOLE, FilterConfig(lookahead=lookahead)), CartpoleWorld()
    problems, ours = [], []
    for state in starts:
        safety.reset()
        world.reset(state)
        for step in range(cartpole.STEPS):
            proposals = CARTPOLE.clip(
                along_rollout(
                    CARTPOLE, safety.model, state, cartpole.controller, step * CARTPOLE.dt, lookahead
                )
            )
            certificate, took = timed(safety.certify, state, proposals)
            problems.append((state, proposals, certificate.input))
            ours.append(took)
            state = world.step(certificate.input)
    print(f"cartpole, M = {lookahead}: {spread(ours)}")
    for name, tuned in ("as in the papers' code", False), ("tuned", True):
        peer = IpoptFilter(safety, tuned)
        answers, times = zip(*(timed(peer.certify, *problem[:2]) for problem in problems), strict=True)
        gaps = np.abs(np.array(answers) - [problem[2] for problem in problems])
        print(
            f"  IPOPT, {name}: {spread(times)}, {np.median(times) / np.median(ours):.0f} times ours; "
            f"the inputs differ by {gaps.mean():.3f} N on average"
        )


def quadrotor_calls(episodes=8):
    safety, world, random = NonlinearFilter(QUADROTOR), QuadrotorWorld(), np.random.default_rng(0)
    half, rest = safety.model.half, QUADROTOR.rest_point
    gain = safety.design.tracking_gain * half[12:, None] / half[:12]
    low, high = QUADROTOR.input_limits

    def chase(state, step):
        return rest[12:] + gain @ (state - quadrotor.REFERENCE[step])

    controllers = {
        "an untrained policy": lambda *_: quadrotor.HOVER_THRUST * (1 + 0.06 * random.normal(size=4)),
        "LQR on the figure-eight": chase,
        "random extreme thrusts": lambda *_: np.where(random.random(4) < 0.5, low, high),
    }
    for name, controller in controllers.items():
        times, statuses, violations = [], [], 0
        for _ in range(episodes):
            while not safety.can_certify(state := random.uniform(*QUADROTOR.state_limits)):
                pass
            world.reset(state)
            for step in range(quadrotor.STEPS):
                certificate, took = timed(safety.certify, state, controller(state, step))
                state = world.step(certificate.input)
                times.append(took)
                statuses.append(certificate.status)
                violations += QUADROTOR.violates(state)
        counts = ", ".join(f"{statuses.count(one)} {one.name.lower()}" for one in Status if one in statuses)
        print(f"quadrotor, M = 1, {name}: {spread(times)}; {counts}; {violations} violations")


def learning(updates=10):
    """PPO with all three modifications, as `safeflie study quadrotor` runs it."""
    from safeflie.training.studies.quadrotor import learn, quadrotor_study

    (run,) = quadrotor_study({"train.steps": 2048 * updates, "train.evaluations": 1}, 1, ["safe"]).runs
    with tempfile.TemporaryDirectory() as folder:
        result = learn(run.settings, Path(folder))
    print(
        f"PPO through the quadrotor's filter: {result['steps_per_second']:,.0f} steps/s, "
        f"{result['training_violations']} violations in {result['steps']:,} steps"
    )


if __name__ == "__main__":
    cartpole_calls(1)
    cartpole_calls(10)
    quadrotor_calls()
    learning()
