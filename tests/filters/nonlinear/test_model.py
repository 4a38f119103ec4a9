from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from safeflie.core.errors import InputError
from safeflie.core.plants.cartpole import CARTPOLE
from safeflie.core.plants.quadrotor import QUADROTOR
from safeflie.filters.nonlinear.condensing import linearise
from safeflie.filters.nonlinear.model import compile_model, jacobians, quick_jacobians, successors

BOTH = pytest.mark.parametrize("plant", [CARTPOLE, QUADROTOR])


@BOTH
def test_a_step_agrees_with_scipy(plant):
    model, size = compile_model(plant), plant.size
    scaled = np.random.default_rng(0).uniform(-0.5, 0.5, (1, len(plant.names)))
    point = model.middle + model.half * scaled[0]

    def slope(_, state):
        plant.dynamics(state, point[size:], rate := np.empty(size))
        return rate

    exact = solve_ivp(slope, (0, plant.dt), point[:size], rtol=1e-11, atol=1e-12).y[:, -1]
    np.testing.assert_allclose(
        successors(model, scaled)[0], (exact - model.middle[:size]) / model.half[:size], atol=5e-5
    )


@BOTH
def test_quick_jacobians_are_near_finite_differences(plant):
    model = compile_model(plant)
    points = np.random.default_rng(1).uniform(-1, 1, (50, len(plant.names)))
    np.testing.assert_allclose(
        quick_jacobians(model, points, successors(model, points)), jacobians(model, points), atol=0.02
    )


@BOTH
def test_the_condensed_model_predicts_a_nearby_path_from_a_guess_that_was_not_flown(plant):
    model, size, random = compile_model(plant), plant.size, np.random.default_rng(2)
    guess = (plant.rest_point - model.middle) / model.half + random.uniform(
        -1e-4, 1e-4, (9, len(plant.names))
    )
    changes = random.uniform(-1e-4, 1e-4, (8, len(plant.inputs)))
    free, forced, _ = linearise(model, guess, False, np.zeros(guess.size, np.intc))
    state = guess[0, :size]
    for j in range(8):
        state = successors(model, np.concatenate([state, guess[j, size:] + changes[j]])[None])[0]
        np.testing.assert_allclose(free[j] + forced[j] @ changes.ravel(), state, atol=2e-6)


def forgets_a_state(state, force, rate):
    rate[:3] = 0


def reads_too_far(state, force, rate):
    rate[:] = force[1]


def uses_python(state, force, rate):
    rate[:] = float(open is None)


@pytest.mark.parametrize(
    ("dynamics", "message"),
    [
        (forgets_a_state, "finite rate for theta_dot"),
        (reads_too_far, "out of bounds"),
        (uses_python, "cannot compile"),
    ],
)
def test_faulty_dynamics_are_named(dynamics, message):
    with pytest.raises(InputError, match=message):
        compile_model(replace(CARTPOLE, dynamics=dynamics))
