"""The nonlinear filter's speed: the cartpole beside CasADi + IPOPT, and the 12-state quadrotor.

Times are this thread's CPU time, so other work on the machine hardly shows in them.
"""

import tempfile
from pathlib import Path
from time import thread_time

import _tools  # noqa: F401
import numpy as np

from safeflie.core.config.flight import FilterConfig
from safeflie.core.plants import cartpole, quadrotor
from safeflie.core.plants.cartpole import CARTPOLE
from safeflie.core.plants.quadrotor import QUADROTOR
from safeflie.core.records.status import Status
from safeflie.filters.nonlinear.filter import NonlinearFilter
from safeflie.filters.nonlinear.look_ahead import along_rollout
from safeflie.sim.plants import CartpoleWorld, QuadrotorWorld
from tests.filters.nonlinear.reference_ipopt import IpoptFilter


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
    from safeflie.studies.quadrotor import learn, quadrotor_study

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
