import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import safeflie.training.plant_gym  # noqa: F401 (registers the environments)
from safeflie.core.errors import InputError
from safeflie.training.wrappers import FilterActions, SafeReset

BOTH = pytest.mark.parametrize("name", ["SafeflieCartpole-v0", "SafeflieQuadrotor-v0"])


def violations(env, steps=500):
    env.reset(seed=1)
    env.action_space.seed(1)
    count = 0
    for _ in range(steps):
        *_, terminated, truncated, info = env.step(env.action_space.sample())
        count += info["violation"]
        if terminated or truncated:
            env.reset()
    return count


@BOTH
def test_it_passes_gymnasiums_checker_and_refuses_nan(name):
    with gymnasium.make(name) as env:
        check_env(env.unwrapped)
        with pytest.raises(InputError, match="finite action"):
            env.unwrapped.step(np.full(env.action_space.shape, np.nan))


@BOTH
def test_random_actions_break_the_limits_unless_wrapped(name):
    with gymnasium.make(name) as env:
        assert violations(env) > 200
        assert violations(FilterActions(SafeReset(env))) == 0


def test_the_quadrotor_hovers_on_action_zero_and_is_scored_against_the_figure_eight():
    start = np.array([0, -0.25, 0.75, *np.zeros(9)])
    with gymnasium.make("SafeflieQuadrotor-v0") as env:
        env.reset(options={"state": start})
        steps = [env.step(np.zeros(4, np.float32)) for _ in range(250)]
    angle = 2 * np.pi * np.arange(1, 251) / 250
    expected = np.exp(-2 * (np.sin(angle) ** 2 + 2 * (0.25 * np.sin(2 * angle)) ** 2))
    np.testing.assert_allclose([step[1] for step in steps], expected, atol=1e-6)
    assert [step[3] for step in steps] == [False] * 249 + [True]
