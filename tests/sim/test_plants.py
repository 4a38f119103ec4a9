"""pybullet, built from masses alone, against the equations of the two plants."""

from contextlib import closing

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from safeflie.core.plants.cartpole import CARTPOLE
from safeflie.core.plants.quadrotor import QUADROTOR
from safeflie.filters.nonlinear.model import compile_model, successors
from safeflie.sim.plants import CartpoleWorld, QuadrotorWorld


@pytest.mark.parametrize("draws", [20_000, pytest.param(1_000_000, marks=pytest.mark.acceptance)])
@pytest.mark.parametrize(("plant", "make_world"), [(CARTPOLE, CartpoleWorld), (QUADROTOR, QuadrotorWorld)])
def test_the_stated_disturbance_bounds_every_step_within_the_limits(plant, make_world, draws):
    model, size = compile_model(plant), plant.size
    points = np.clip(np.random.default_rng(5).uniform(-1.5, 1.5, (draws, len(plant.names))), -1, 1)
    after = successors(model, points)
    kept = np.flatnonzero((np.abs(after) <= 1).all(axis=1))[: draws // 20]
    errors = []
    with closing(make_world()) as world:
        for point, predicted in zip(points[kept] * model.half + model.middle, after[kept], strict=True):
            world.reset(point[:size])
            errors.append(world.step(point[size:]) - predicted * model.half[:size] - model.middle[:size])
    used = np.abs(errors).max(axis=0) / plant.disturbance
    assert len(errors) > 100
    assert 0.4 < used.max() <= 1


def test_the_quadrotor_is_the_papers_rigid_body():
    inertia = np.array([1.4e-5, 1.4e-5, 2.17e-5])
    motors = 0.0397 / np.sqrt(2) * np.array([[1, -1, 0], [-1, -1, 0], [-1, 1, 0], [1, 1, 0]])
    thrusts = np.array([0.07, 0.06, 0.08, 0.075])
    torque = np.cross(motors, np.outer(thrusts, [0, 0, 1])).sum(axis=0)
    torque[2] = 0.0251 * thrusts @ [-1, 1, -1, 1]

    def newton_euler(_, y):
        turned, spin = y[6:15].reshape(3, 3), y[15:]
        acceleration = turned[:, 2] * thrusts.sum() / 0.027 - [0, 0, 9.8]
        spin_up = (torque - np.cross(spin, inertia * spin)) / inertia
        return np.concatenate([y[3:6], acceleration, (turned @ np.cross(np.eye(3), spin)).ravel(), spin_up])

    state = np.array([0.1, -0.2, 0.7, 0.5, -0.4, 0.3, 0.3, -0.4, 0.2, 1.0, -1.5, 1.8])
    start = np.concatenate([state[:6], Rotation.from_euler("xyz", state[6:9]).as_matrix().ravel(), state[9:]])
    end = solve_ivp(newton_euler, (0, 0.02), start, rtol=1e-10, atol=1e-12).y[:, -1]
    expected = np.concatenate(
        [end[:6], Rotation.from_matrix(end[6:15].reshape(3, 3)).as_euler("xyz"), end[15:]]
    )
    with closing(QuadrotorWorld()) as world:
        world.reset(state)
        np.testing.assert_allclose(world.step(thrusts), expected, atol=1e-3)
