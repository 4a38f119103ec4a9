"""One call of the tube filter from Python, in closed loop: in a box, and among obstacles beside cbfpy.

Times are for `certify` alone. Name `box`, `obstacles` or `moving` to run one part.
"""

import os
import time

import _tools
import numpy as np

from safeflie.app.session.flying import prepare
from safeflie.core.config import load_config
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.flight.control import ControlStep
from safeflie.sim.batch import BatchSim
from safeflie.sim.drone import make_drones
from safeflie.tasks.references import Ramped
from safeflie.training.paths import Paths
from tests.filters.tube.reference_qp import ReferenceQP

STEPS, SKIPPED = 1750, 250
PADDING = 0.03  # m that cbfpy keeps from everything, about our own margin
# Ten spheres stand round a circle, by turns inside and outside it, and each reaches across the drone's way.
SPHERES = [
    {"type": "sphere", "centre": [reach * np.cos(angle), reach * np.sin(angle), 1.0], "radius": 0.12}
    for angle, reach in zip(np.linspace(0.35, 5.95, 10), [1.05, 1.35] * 5, strict=True)
]
COURSE = {
    "controller": "pid",
    "arena": {"min": [-2, -2, 0.3], "max": [2, 2, 1.7]},
    "task": {"type": "circle", "size": 1.2, "period": 8},
    "obstacles": SPHERES,
}


def closed_loop(config, other=None, steps=STEPS):
    """Each call's seconds and each true clearance. `other(state, proposals)` filters in our place."""
    tick = prepare(config).tick
    control, dt = ControlStep(tick.filter, config.limits.tilt), tick.model.dt
    sim = BatchSim(make_drones(AIRFRAMES[config.airframe], config.sim), np.random.default_rng(0))
    sim.place([0], tick.task.start[None], np.zeros((1, 3)))
    control.start(tick.task.start)
    reference = Ramped(tick.task.reference, tick.task.start, 2.0).sample(np.arange(steps + 400) * dt)
    seconds, path, paths = [], [], Paths(config)
    control.traffic, gaps = paths.traffic, []
    for k in range(steps):
        positions, yaws, ages = sim.sense()
        states = control.observe(positions, ages, yaws)
        proposals = control.propose(tick.controller, k * dt, reference[k:])
        began = time.process_time()
        answer = (
            other(states[0], proposals)
            if other
            else tick.filter.certify(states, proposals[None], None, control.passing)[0][0]
        )
        seconds.append(time.process_time() - began)
        control.bypass(answer[None])
        sim.step(control.command(), dt)
        control.predict()
        path.append(sim.drones["position"][0].copy())
        paths.advance(dt)
        gaps.append(control.surroundings.clearance(path[-1]))
    return seconds[min(SKIPPED, steps // 2) :], np.array(gaps)


def with_clarabel(config):
    """Each axis's whole QP, with every input free. It leaves out the slanted faces of the input set."""
    safety = prepare(config).tick.filter
    weights, steps = 0.95 ** np.arange(safety.lookahead), round(config.filter.horizon * config.rate)
    axes = [ReferenceQP(safety.model, i, safety.region.bounds[i], 2.0, weights, steps) for i in range(3)]

    def solve(state, proposals):
        for i, axis in enumerate(axes):
            axis.first_input(state[i], proposals[:, i])
        return safety.certify(state[None], proposals[None])[0][0]

    return solve


def with_cbfpy(config, backend):
    """As its own drone demo: a double integrator, barriers of second order and a relaxed QP, on one thread."""
    os.environ |= {
        "JAX_ENABLE_X64": "1",
        "JAX_PLATFORMS": "cpu",
        "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0",
        "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
    }
    import jax.numpy as jnp
    from cbfpy import CBF, CBFConfig

    (low, high), most = config.arena.region.bounds.T, prepare(config).tick.filter.inputs.extent
    centres = np.array([each["centre"] for each in SPHERES])
    radii = np.array([each["radius"] for each in SPHERES]) + config.resolved_radius

    class Drone(CBFConfig):
        def f(self, z):
            return jnp.concatenate([z[3:], jnp.zeros(3)])

        def g(self, z):
            return jnp.eye(6, 3, -3)

        def h_2(self, z):
            spheres = jnp.linalg.norm(z[:3] - centres, axis=1) - radii
            return jnp.concatenate([z[:3] - low, high - z[:3], spheres]) - PADDING

        def alpha(self, h):
            return 6 * h

        def alpha_2(self, h):
            return 3 * h

    cbf = CBF.from_config(
        Drone(
            n=6,
            m=3,
            u_min=-most,
            u_max=most,
            relax_qp=True,
            backend=backend,
            solver_tol=1e-3 if backend == "qpax" else 1e-5,
        )
    )
    return lambda state, proposals: np.asarray(cbf.safety_filter(state[:, :2].T.ravel(), proposals[0]))


def report(name, seconds, clearances):
    median, p99 = 1e6 * np.percentile(seconds, [50, 99])
    _tools.row(name, round(median), round(p99), int((clearances < 0).sum()), 100 * clearances.min())


def box():
    _tools.header("In the default arena", "Median, µs", "p99, µs", "Violations", "Least clearance, cm")
    for settings in (
        [],
        ["filter.lookahead=1"],
        ["controller=pid"],
        ["controller=pid", "task.size=0.6"],
        ["controller=pid", "filter.lookahead=40"],
        ["controller=pid", "filter.horizon=3"],
    ):
        report(" ".join(settings) or "default", *closed_loop(load_config(settings=settings)))
    config = load_config(controller="pid")
    report("cvxpy + Clarabel", *closed_loop(config, with_clarabel(config), 100))


def obstacles():
    _tools.header("Among ten spheres", "Median, µs", "p99, µs", "Violations", "Least clearance, cm")
    one_step = load_config(**COURSE, filter={"lookahead": 1})
    report("safeflie, M = 1", *closed_loop(one_step))
    report("safeflie, M = 10", *closed_loop(load_config(**COURSE)))
    for backend in "qpax", "elastiqp":
        report(f"cbfpy with {backend}", *closed_loop(one_step, with_cbfpy(one_step, backend)))


def moving():
    """Five spheres swing through the circle at up to 0.6 m/s, each along its own line through the middle."""

    def swing(turn):
        way = 3 * np.array([np.cos(turn), np.sin(turn), 0])
        return lambda t: way * np.sin(0.2 * t + 1.5 + 2 * turn) + (0, 0, 1)

    spheres = [
        {"type": "sphere", "centre": {"path": swing(turn)}, "radius": 0.12, "speed": 0.7}
        for turn in np.arange(5) * np.pi / 5
    ]
    _tools.header("Among five that move", "Median, µs", "p99, µs", "Ticks in contact", "Least clearance, cm")
    report("safeflie, M = 10", *closed_loop(load_config(**COURSE | {"obstacles": spheres})))


if __name__ == "__main__":
    os.sched_setaffinity(
        0, {max(os.sched_getaffinity(0))}
    )  # JAX is several times faster when it has one core
    for part in _tools.chosen([box, obstacles, moving]):
        part()
