"""Go-to-goal and the lap through gates."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from safeflie.core.config import load_config
from safeflie.core.errors import InputError
from safeflie.tasks.task import task_for, task_maker

EXAMPLES = Path(__file__).parents[2] / "examples"


def seen(position, velocity=(0, 0, 0)):
    return SimpleNamespace(position=position, ref_position=position, velocity=np.array(velocity))


def test_starts_and_goals_are_free_and_arriving_at_rest_ends_it():
    config, rng = load_config(EXAMPLES / "goal.yaml"), np.random.default_rng(0)
    for task in map(task_maker(config), [rng] * 20):
        goal = task.reference.sample(np.zeros(1))[0, 0]
        assert config.free_space().clearance([task.start, goal]).min() >= 0.2
        towards = (goal - task.start) / np.linalg.norm(goal - task.start)
        assert task.rules.reward(seen(task.start, 0.5 * towards)) == pytest.approx(0.5)
        assert [task.rules.done(one) for one in (seen(task.start), seen(goal, towards), seen(goal))] == [
            0,
            0,
            1,
        ]
    with pytest.raises(InputError, match="in an obstacle"):
        task_for(load_config(EXAMPLES / "goal.yaml", ["task.centre=[0.2, 0.5, 1]"]))


@pytest.mark.parametrize(("aside", "earned"), [(0.0, 40), (0.4, 0)])
def test_the_racing_line_passes_every_gate_and_only_passing_counts(aside, earned):
    config = load_config(EXAMPLES / "gates.yaml")
    task = task_maker(config)(np.random.default_rng(0))
    times = np.arange(0, task.duration, 0.02)
    samples = task.reference.sample(times)
    assert config.free_space().clearance(samples[:, 0]).min() > 0.2
    assert (np.linalg.norm(samples[:, 1:], axis=2).max(axis=0) <= [1.01, 1.6]).all() and not samples[
        0, 1:
    ].any()
    rates = (task.reference.sample(times + 1e-7) - samples)[:, :2] / 1e-7
    np.testing.assert_allclose(rates, samples[:, 1:], atol=1e-4)
    steps = [
        (task.rules.reward(one), task.rules.done(one)) for one in map(seen, samples[:, 0] + [0, 0, aside])
    ]
    assert (sum(reward for reward, _ in steps), any(done for _, done in steps)) == (earned, bool(earned))


def test_a_lap_needs_gates():
    with pytest.raises(InputError, match="at least two gates"):
        task_for(load_config(settings=["task.type=gates"]))
