"""Flights on the model in torch, against the estimator and the filter themselves, and what is learnt through them."""

import numpy as np
import pytest

from safeflie.controllers import features, general
from safeflie.controllers.lqr import lqr_law
from safeflie.controllers.sums import summed
from safeflie.core.config import Config
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.filters.choice import make_filter
from safeflie.tasks.references import Sinusoid
from safeflie.training.general_policy import make_general_policy
from safeflie.training.gradients import _overrun, axes_of, courses, fly_model
from safeflie.training.model_learner import ModelLearner
from safeflie.training.networks import torch
from safeflie.training.scaling import Scaling
from tests.training.toy import act

REFERENCE = Sinusoid((0, -0.24, 0.74), (0.2, 0.05, 0.02), 1.5).sample(np.arange(400) * 0.02)


@pytest.fixture(scope="module")
def safety(model):
    return make_filter(Config(), model)


def on_the_lqr(safety, steps, push=lambda state: 0.0):
    """Yields each state with its features, and the next state."""
    state, seen, dynamics = np.zeros((3, 6)), np.empty(33, np.float32), safety.model.dynamics()
    state[:, :2] = REFERENCE[0, :2].T
    for step in range(steps):
        features.fill_features(state, REFERENCE, step, 30, safety.region.bounds, seen)
        asked = np.clip(lqr_law(safety.model) @ seen, -safety.model.accelerations, safety.model.accelerations)
        reached = np.einsum("aij,aj->ai", dynamics, np.column_stack([state, asked])) + push(state)
        yield state, seen.copy(), reached
        state = reached


def test_a_flight_in_torch_is_the_flight_of_the_features_and_the_model(safety):
    flown, law = list(on_the_lqr(safety, 64)), torch.tensor(lqr_law(safety.model), dtype=torch.float32)
    course = courses(REFERENCE[None], safety.region.bounds[None], 64, 50)
    axes, start = (
        axes_of([safety.model], [safety.margins]),
        torch.tensor(flown[0][0][None], dtype=torch.float32),
    )
    errors = torch.zeros(64, 1, 3)
    end = fly_model(lambda seen: seen.mT.flatten(1) @ law.T, axes, start, course, errors, 0.0).end
    assert end[0].numpy() == pytest.approx(flown[-1][2], abs=1e-4)


@pytest.mark.parametrize("speed", [0.0, 0.5, 1.0])
def test_the_stand_in_stops_about_where_the_filter_does(safety, speed):
    states = np.zeros((200, 3, 6))
    states[:, :, POSITION], states[:, 0, VELOCITY] = (0, -0.24, 0.74), speed
    states[:, 0, POSITION] = along = np.linspace(0.3, 0.95, 200)
    path, walls = (
        torch.tensor(part, dtype=torch.float32) for part in (states[:, None], safety.region.bounds * [-1, 1])
    )
    allowed = _overrun(axes_of([safety.model], [safety.margins]), path, walls[None])[0, 0] < 1e-3
    certified = [safety.can_certify(state) for state in states]
    assert along[allowed].max() == pytest.approx(along[certified].max(), abs=0.01 + 0.04 * speed)


def test_the_learner_finds_a_drag_that_the_model_lacks(safety):
    learner = ModelLearner([33, 8, 3], Config(), Scaling.of(safety), np.random.default_rng(0))

    def drag(state):
        return np.outer(-0.01 * state[:, VELOCITY], np.arange(6) == VELOCITY)

    flown = list(on_the_lqr(safety, 300, drag))
    for age, step in 40 * list(enumerate(flown)):
        learner.remember(*step, age)
    learner.update(0.0)
    learnt = (learner._axes.dynamics - learner._given.dynamics)[0, 0, VELOCITY].numpy()
    found = [learnt @ [*state[0], reached[0, LAST_COMMAND]] for state, _, reached in flown]
    assert found == pytest.approx([drag(state)[0, VELOCITY] for state, _, _ in flown], abs=1e-3)
    assert np.abs(found).max() > 2e-3


def test_the_shipped_policys_recipe_gives_a_network_that_folds_axis_by_axis(safety):
    layers, model = make_general_policy(updates=2, pool=0.01).layers, safety.model
    seen = np.random.default_rng(0).normal(0, 0.1, 33)
    each = seen.reshape(-1, 3).T.copy()
    each[:, general.ROOMS] -= safety.margins[:, None]
    corrections = act(layers, np.hstack([each, general.traits_of(model, safety.margins)]))[:, 0]
    folded = act(general.perceptron_for(layers, model, safety.margins), seen)
    assert np.abs(corrections).max() > 1e-3
    assert folded == pytest.approx(lqr_law(model) @ seen + corrections, abs=1e-4)


@pytest.mark.parametrize(("first", "second"), [([], []), ([4], []), ([4], [3, 5, 2]), ([4, 2], [3, 5])])
def test_two_networks_sum_to_one(first, second):
    rng = np.random.default_rng(0)
    a, b = (
        [
            (rng.normal(size=(width, inputs)), rng.normal(size=width))
            for inputs, width in zip([6, *hidden], [*hidden, 3], strict=True)
        ]
        for hidden in (first, second)
    )
    inputs = rng.normal(size=(9, 6))
    assert act(summed(a, b), inputs) == pytest.approx(act(a, inputs) + act(b, inputs), abs=1e-3)
