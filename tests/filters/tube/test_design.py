import numpy as np
import pytest
from scipy.integrate import solve_ivp

from safeflie.core.drone.model import discretise
from safeflie.filters.tube.design import DISTURBANCE_ALLOWANCE, FEEDBACK_SHARE, design_tube


@pytest.mark.parametrize("axis", range(3))
def test_the_feedback_cancels_a_kick_within_its_share_of_authority(model, axis):
    dynamics, this = model.dynamics()[axis], model.axes[axis]
    tube = design_tube(dynamics, this.observer, this.authority, model.dt, 60)
    state = np.zeros(len(dynamics))
    state[:2] = np.multiply(
        [this.observer.position_gain, this.observer.velocity_gain], this.observer.saturation
    )
    state *= DISTURBANCE_ALLOWANCE
    width = 0.0
    for command in tube.feedback:
        width += abs(state[0])
        state = dynamics @ np.append(state, command)
    assert np.abs(state).max() < 1e-10
    assert tube.width == pytest.approx(width)
    assert np.abs(tube.feedback).sum() <= FEEDBACK_SHARE * this.authority.acceleration + 1e-6
    assert (
        np.abs(np.diff(tube.feedback, prepend=0)).sum()
        <= FEEDBACK_SHARE * this.authority.slew * model.dt + 1e-6
    )


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_the_discrete_model_matches_the_differential_equation(model, delay):
    r, dt = model.x.response, model.dt
    dynamics = discretise(r, dt, delay)
    commands = np.random.default_rng(0).normal(size=20)
    state, exact = np.zeros(len(dynamics)), np.zeros(5)
    for command, arriving in zip(commands, np.concatenate([np.zeros(delay), commands]), strict=False):

        def flow(_, y, arriving=arriving):
            _, v, a, jerk, lagged = y
            snap = r.frequency**2 * (lagged - a) - 2 * r.damping * r.frequency * jerk
            return v, a - r.drag * v, jerk, snap, (r.gain * arriving - lagged) / r.lag

        exact = solve_ivp(flow, (0, dt), exact, rtol=1e-10, atol=1e-12).y[:, -1]
        state = dynamics @ np.append(state, command)
    np.testing.assert_allclose(state[:3], exact[:3], atol=1e-8)
