import numpy as np
import pytest

from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.filters.tube import braking_tail


@pytest.mark.parametrize("axis", [0, 2])
def test_an_unclipped_retreat_is_the_least_squares_plan(model, axis):
    dynamics, steps, dt = model.dynamics()[axis], 60, model.dt
    size = len(dynamics)
    state = np.random.default_rng(axis).normal(0, 0.1, size)
    limits = np.array([[-1e3], [1e3]]) * np.ones(4 * steps)
    plan = np.full(steps, 0.2)
    braking_tail.retreat(dynamics, braking_tail.retreat_gains(dynamics, dt, steps), limits, state, plan, 1)

    def residuals(tail):
        now, parts = np.where(np.arange(size) == POSITION, 0, state), []
        for u in [0.2, *tail]:
            weighted = np.sqrt([7500, 2500, 7.5]) * dt * [now[POSITION], now[VELOCITY], u]
            parts += [*weighted, u - now[LAST_COMMAND]]
            now = dynamics @ [*now, u]
        return np.array([*parts, *(1e9**0.5 * now[VELOCITY:])])

    offset = residuals(np.zeros(steps - 1))
    matrix = np.transpose([residuals(unit) - offset for unit in np.eye(steps - 1)])
    assert plan[0] == 0.2
    np.testing.assert_allclose(plan[1:], np.linalg.lstsq(matrix, -offset, rcond=None)[0], atol=1e-5)
