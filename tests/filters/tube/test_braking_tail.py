import numpy as np
import pytest

from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.filters.tube.braking_tail import braking_gains
from tests.filters.tube.stepping import BOXED


@pytest.mark.parametrize("axis", [0, 2])
def test_an_unclipped_tail_is_the_least_squares_plan(axis):
    dynamics, steps, dt = BOXED.dynamics()[axis], 60, BOXED.dt
    size = len(dynamics)
    state = np.random.default_rng(axis).normal(0, 0.1, size)
    now, plan = np.where(np.arange(size) == POSITION, 0, state), []
    for step, gain in enumerate(braking_gains(dynamics, dt, steps)):
        plan.append(gain @ now if step else 0.2)
        now = dynamics @ [*now, plan[-1]]

    def residuals(tail):
        now, parts = np.where(np.arange(size) == POSITION, 0, state), []
        for u in [0.2, *tail]:
            weighted = np.sqrt([7500, 2500, 7.5]) * dt * [now[POSITION], now[VELOCITY], u]
            parts += [*weighted, u - now[LAST_COMMAND]]
            now = dynamics @ [*now, u]
        return np.array([*parts, *(1e9**0.5 * now[VELOCITY:])])

    offset = residuals(np.zeros(steps - 1))
    matrix = np.transpose([residuals(unit) - offset for unit in np.eye(steps - 1)])
    np.testing.assert_allclose(plan[1:], np.linalg.lstsq(matrix, -offset, rcond=None)[0], atol=1e-5)
