"""PPO and SAC: their sums against the definitions, and that they learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safeflie.controllers.learning import rescale, unscale
from safeflie.core.config.training import PpoConfig, SacConfig
from safeflie.training.environment import Modifications, SafeEnvironment
from safeflie.training.exploration import PersistentNoise
from safeflie.training.networks import torch
from safeflie.training.ppo import Ppo, advantages
from safeflie.training.replay_buffer import ReplayBuffer
from safeflie.training.sac import Sac
from safeflie.training.scaling import scale_features
from tests.training.toy import Line, act

LEARNERS = {
    "ppo": lambda rng: Ppo([1, 16, 1], PpoConfig(discount=0.8, epochs=2, learning_rate=0.02), rng),
    "sac": lambda rng: Sac(
        [1, 16, 1],
        SacConfig(
            discount=0.7,
            returns=1,
            warm_up=100,
            updates=0.1,
            batch=64,
            policy_learning_rate=5e-3,
            persistence=0,
        ),
        rng,
    ),
}


def trained(name, rounds):
    rng = np.random.default_rng(0)
    learner, environment = LEARNERS[name](rng), SafeEnvironment(Line(16), Modifications(), rng)
    for done in range(rounds):
        learner.advance(environment, done / rounds)
    return learner


@pytest.mark.parametrize(("name", "rounds"), [("ppo", 60), ("sac", 12)])
def test_it_learns_to_head_for_the_goal(name, rounds):
    x = np.array([[-0.9], [0.0], [0.95]])
    layers = trained(name, rounds).actor.mean.layers()
    for _ in range(15):
        x += Line.STRIDE * np.clip(act(layers, x), -1, 1)
    assert x == pytest.approx(Line.GOAL, abs=0.12)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_restored_learner_goes_on_exactly_as_the_original(name):
    saved = trained(name, 3).arrays()
    outcomes = []
    for seed in 1, 2:  # its own first weights must leave no trace
        rng = np.random.default_rng(seed)
        learner = LEARNERS[name](rng)
        learner.load_arrays(saved)
        assert all(np.array_equal(values, saved[key]) for key, values in learner.arrays().items())
        rng.bit_generator.state = np.random.default_rng(5).bit_generator.state
        learner.advance(SafeEnvironment(Line(16), Modifications(), rng), 0.5)
        outcomes.append(learner.actor.mean.layers()[0][0])
    assert np.array_equal(*outcomes)
    assert not np.array_equal(outcomes[0], saved["network.actor.mean.weights.0"])


@given(st.integers(0, 1000))
def test_advantages_are_the_discounted_sums_of_errors_within_an_episode(seed):
    rng = np.random.default_rng(seed)
    rewards, values, following = rng.normal(size=(3, 12, 1))
    ended = rng.random((12, 1)) < 0.2
    errors = (rewards + 0.9 * following - values)[:, 0]
    for first, gain in enumerate(advantages(rewards, values, following, ended, 0.9, 0.8)[:, 0]):
        last = next((step for step in range(first, 12) if ended[step, 0]), 11)
        assert gain == pytest.approx(sum(0.72**k * error for k, error in enumerate(errors[first : last + 1])))


def test_replay_sums_rewards_within_each_plants_episode():
    replay = ReplayBuffer(100, 1, 1, returns=3, discount=0.5)
    for step in range(4):
        replay.add(0, [step], [0], 8.0, [step + 1], terminated=step == 3, ended=step == 3)
        replay.add(1, [10 + step], [0], 16.0, [11 + step], terminated=False, ended=step == 1)
    rows = {row[0]: tuple(row[2:]) for row in replay.arrays()["replay"]}
    assert rows == {
        0: (14, 3, 0.125),
        1: (14, 4, 0),
        2: (12, 4, 0),
        3: (8, 4, 0),
        10: (24, 12, 0.25),
        11: (16, 12, 0.5),
    }


def test_a_full_replay_keeps_the_newest_in_order():
    replay = ReplayBuffer(4, 1, 1, returns=1, discount=0.5)
    for step in range(7):
        replay.add(0, [step], [0], 0.0, [0], False, False)
    assert replay.arrays()["replay"][:, 0].tolist() == [3, 4, 5, 6]


def test_noise_has_unit_size_and_the_stated_persistence():
    noise = PersistentNoise((20_000,), 0.85, np.random.default_rng(0))
    first, second = noise.draw(), noise.draw()
    assert (second.std(), np.corrcoef(first, second)[0, 1]) == pytest.approx((1, 0.85), abs=0.02)


def test_the_flying_network_is_the_learners_in_si_units():
    rng, limits = np.random.default_rng(0), np.array([2.4, 2.0, 1.5])
    mean = Ppo([33, 8, 8, 3], PpoConfig(), rng).actor.mean
    features = rng.normal(size=(5, 33)).astype(np.float32)
    wanted = limits * mean(torch.from_numpy(scale_features(features))).detach().numpy()
    flying = unscale(mean.layers(), limits)
    assert act(flying, features) == pytest.approx(wanted, abs=1e-6)
    assert rescale(flying, limits)[0][1] == pytest.approx(mean.layers()[0][1], abs=1e-5)


def test_ppos_gradient_is_that_of_the_papers_objective():
    rng = np.random.default_rng(0)
    ppo = Ppo([6, 8, 2], PpoConfig(), rng)
    seen, actions, shift, gains, targets = (
        torch.tensor(rng.normal(size=(40, *shape)), dtype=torch.float32)
        for shape in [(6,), (2,), (), (), (1,)]
    )
    now = (
        torch.distributions.Normal(ppo.actor.mean(seen), ppo.actor.log_std.exp()).log_prob(actions).sum(dim=1)
    )
    before = now.detach() + 0.3 * shift  # so that about half of the ratios are clipped
    ratio = (now - before).exp()
    objective = torch.minimum(ratio * gains, ratio.clamp(0.8, 1.2) * gains).mean()
    theirs = 0.5 * (ppo.critic(seen) - targets).square().mean() - objective
    ours = ppo.loss(seen, actions, before + np.log(2 * np.pi), gains, targets)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, list(ppo.parameters())) for loss in (ours, theirs))
    )
