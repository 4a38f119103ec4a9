from itertools import pairwise

import numpy as np
import pytest
from scipy.linalg import expm

from safeflie.controllers import features
from safeflie.controllers.lqr import TOLERATED, lqr_gains
from safeflie.controllers.native import NetworkController
from safeflie.controllers.pid import Pid
from safeflie.core.config import Config
from safeflie.core.controller import Situation
from safeflie.tasks.task import make_task

CONFIG = Config()


def situation(model):
    state = np.random.default_rng(0).normal(0, 0.1, model.dynamics().shape[:2])
    reference = make_task(CONFIG.task, CONFIG.arena).reference.sample(np.arange(100) * model.dt)
    state[:, 0] += reference[0, 0]
    return Situation(0.0, state, reference, CONFIG.arena.region)


@pytest.mark.parametrize(("name", "activation"), [("tanh", np.tanh), ("relu", lambda x: np.maximum(x, 0))])
def test_the_look_ahead_is_the_network_rolled_out_on_the_model(model, name, activation):
    rng, widths = np.random.default_rng(0), [features.SIZE, 37, 64, 3]
    layers = [(rng.normal(0, 2 / a**0.5, (b, a)), rng.normal(size=b)) for a, b in pairwise(widths)]
    now = situation(model)
    proposals = NetworkController(layers, model, name).propose(now, 10)
    state = now.state
    for j, proposal in enumerate(proposals):
        values = np.empty(features.SIZE)
        features.fill_features(state, now.reference, j, 30, now.region.bounds, values)
        for weights, biases in layers[:-1]:
            values = activation(weights @ values + biases)
        np.testing.assert_allclose(proposal, layers[-1][0] @ values + layers[-1][1], atol=5e-5)
        clipped = np.clip(proposal, -model.accelerations, model.accelerations)
        state = np.einsum("aij,aj->ai", model.dynamics(), np.column_stack([state, clipped]))


def test_looking_ahead_leaves_the_pids_integral_alone(model):
    short, long, now = Pid(CONFIG.pid, model), Pid(CONFIG.pid, model), situation(model)
    first = long.propose(now, 10)[0]
    short.propose(now, 1)
    for _ in range(20):
        np.testing.assert_array_equal(short.propose(now, 1)[0], later := long.propose(now, 10)[0])
    assert (later != first).all()
    long.reset()
    np.testing.assert_array_equal(long.propose(now, 10)[0], first)


def test_no_nearby_gains_cost_less_than_the_lqrs():
    a, b = np.array([[0, 1, 0], [0, -0.4, 1], [0, 0, -5.0]]), np.array([0, 0, 5.5])

    def cost(gains):
        step, state, total = expm((a - np.outer(b, gains)) * 0.001), np.array([0.1, 0.2, 0]), 0.0
        for _ in range(6000):
            total += np.sum((state[:2] / TOLERATED) ** 2) + (gains @ state) ** 2
            state = step @ state
        return total

    best = lqr_gains(1.1, 0.4, 0.2)
    assert all(cost(best) < cost(best * (1 + change)) for change in np.vstack([np.eye(3), -np.eye(3)]) * 0.1)
