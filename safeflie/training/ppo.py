"""Proximal policy optimisation (Schulman et al. 2017), on any plant."""

import math
from collections.abc import Sequence

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.training import PpoConfig
from safeflie.training.environment import Experience
from safeflie.training.networks import Actor, Adam, Learner, Perceptron, Tensor, nn, torch

MAX_GRADIENT = 1.0
RESCALING = 0.3  # how quickly the critic's units follow the returns, an update


class Ppo(Learner):
    def __init__(self, widths: Sequence[int], settings: PpoConfig, rng: np.random.Generator) -> None:
        """`widths` runs from the observation's size to the action's."""
        super().__init__()
        self.settings, self._rng = settings, rng
        self.actor = Actor(widths, settings.noise, rng)
        self.critic = Perceptron([*widths[:-1], 1], 0.1, rng)
        self.units = nn.Buffer(torch.tensor([0.0, 1.0]))  # value = units[0] + units[1] · critic
        self._optimiser = Adam(self.parameters(), settings.learning_rate, eps=1e-6)
        self.optimisers = [self._optimiser]

    def advance(self, environment: Experience, progress: float) -> None:
        """One rollout and one update. `progress` runs from 0 to 1 over the run."""
        settings = self.settings
        ceiling = (1 - progress) * math.log(settings.noise) + progress * math.log(settings.final_noise)
        self.actor.log_std.data.clamp_(max=ceiling)
        draws = self._rng.standard_normal(
            (settings.rollout, environment.count, environment.action_size), np.float32
        )
        rollout = environment.roll_out(self.actor.mean.layers(), draws * self.actor.std)
        seen, actions, reached, rewards, terminated, truncated = rollout

        values = self._values(seen)
        following = np.concatenate([values[1:], self._values(reached[-1:])])
        following[truncated > 0] = self._values(reached[truncated > 0])
        ended = np.maximum(terminated, truncated)
        gains = advantages(
            rewards, values, following * (1 - terminated), ended, settings.discount, settings.gae
        )
        log_probabilities = -0.5 * np.square(draws).sum(axis=-1) - np.log(self.actor.std).sum()
        # Under less noise the same step changes an action's probability more, so steps shrink with it.
        shrunk = float(self.actor.std.mean()) / settings.noise
        self._optimiser.rate = settings.learning_rate * shrunk * max(1 - progress, 0.02)
        batch = seen, actions, log_probabilities, gains, gains + values
        self._update(*(torch.from_numpy(part).flatten(0, 1) for part in batch))

    @torch.no_grad()
    def _values(self, observations: Array) -> Array:
        values: Array = (self.units[0] + self.units[1] * self.critic(torch.from_numpy(observations))).numpy()
        return values[..., 0]

    @torch.no_grad()
    def _follow_units(self, returns: Tensor) -> None:
        """Keep the critic's targets near one in size without changing its values (PopArt, van Hasselt et al. 2016)."""
        old = self.units.clone()
        self.units.lerp_(torch.stack([returns.mean(), returns.std() + 1e-4]), RESCALING)
        weights, biases = self.critic.pairs[-1]
        weights *= old[1] / self.units[1]
        biases.copy_((old[1] * biases + old[0] - self.units[0]) / self.units[1])

    def _update(self, seen: Tensor, actions: Tensor, before: Tensor, gains: Tensor, returns: Tensor) -> None:
        settings, actor = self.settings, self.actor
        self._follow_units(returns)
        targets = (returns - self.units[0]) / self.units[1]
        gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        for _ in range(settings.epochs):
            order = torch.from_numpy(self._rng.permutation(len(seen)))
            shuffled = (
                part.index_select(0, order).split(settings.batch)
                for part in (seen, actions, before, gains, targets)
            )
            for observation, action, old, gain, target in zip(*shuffled, strict=True):
                draws = (action - actor.mean(observation)) * torch.exp(-actor.log_std)
                ratio = torch.exp(
                    (-0.5 * draws.square().sum(dim=1) - actor.log_std.sum() - old).clamp(max=10)
                )
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                loss = nn.functional.mse_loss(self.critic(observation)[:, 0], target)
                loss = 0.5 * loss - torch.minimum(ratio * gain, clipped * gain).mean()
                self._optimiser.descend(loss, MAX_GRADIENT)


def advantages(
    rewards: Array, values: Array, following: Array, ended: Array, discount: float, gae: float
) -> Array:
    """Generalised advantage estimates, (steps, plants). `following` is the value of where each step led."""
    gains = rewards + discount * following - values
    for step in reversed(range(len(gains) - 1)):
        gains[step] += discount * gae * (1 - ended[step]) * gains[step + 1]
    return gains
