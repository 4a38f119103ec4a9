"""Proximal policy optimisation (Schulman et al. 2017), on any SafeEnvironment."""

from collections.abc import Mapping, Sequence

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.training import PpoConfig
from safeflie.training.environment import SafeEnvironment
from safeflie.training.networks import Actor, Perceptron, Tensor, act, load_state, nn, state_of, torch

MAX_GRADIENT = 1.0
RESCALING = 0.3  # how quickly the critic's units follow the returns, an update


class Ppo(nn.Module):
    def __init__(self, widths: Sequence[int], settings: PpoConfig, rng: np.random.Generator) -> None:
        """`widths` runs from the observation's size to the action's."""
        super().__init__()
        self.settings, self._rng = settings, rng
        self.actor = Actor(widths, settings.noise, rng)
        self.critic = Perceptron([*widths[:-1], 1], 0.1, rng)
        self.units = nn.Buffer(torch.tensor([0.0, 1.0]))  # value = units[0] + units[1] · critic
        self._parameters_list = list(self.parameters())
        self._optimiser = torch.optim.Adam(
            self._parameters_list, settings.learning_rate, eps=1e-6, fused=True
        )

    def advance(self, environment: SafeEnvironment, progress: float) -> None:
        """One rollout and one update. `progress` runs from 0 to 1 over the run."""
        settings, plants = self.settings, environment.plants
        layers, shape = self.actor.mean.layers(), (settings.rollout, plants.count)
        seen, reached = np.empty((2, *shape, plants.observation_size), np.float32)
        draws = self._rng.standard_normal((*shape, plants.action_size), np.float32)
        actions = draws * self.actor.std
        rewards, terminated, truncated = np.empty((3, *shape), np.float32)
        for step in range(settings.rollout):
            seen[step] = environment.observations
            actions[step] += act(layers, seen[step])
            reached[step], rewards[step], terminated[step], truncated[step], *_ = environment.step(
                actions[step].astype(float)
            )

        values = self._values(seen)
        following = np.concatenate([values[1:], self._values(reached[-1:])])
        following[truncated > 0] = self._values(reached[truncated > 0])
        ended = np.maximum(terminated, truncated)
        gains = advantages(
            rewards, values, following * (1 - terminated), ended, settings.discount, settings.gae
        )
        log_probabilities = -0.5 * np.square(draws).sum(axis=-1) - np.log(self.actor.std).sum()
        self._optimiser.param_groups[0]["lr"] = settings.learning_rate * max(1 - progress, 0.02)
        batch = seen, actions, log_probabilities, gains, gains + values
        self._update(*(torch.from_numpy(part).flatten(0, 1) for part in batch))

    def arrays(self) -> dict[str, Array]:
        return state_of(self, [self._optimiser])

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        load_state(self, [self._optimiser], arrays)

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
                self._optimiser.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(self._parameters_list, MAX_GRADIENT, foreach=True)
                self._optimiser.step()


def advantages(
    rewards: Array, values: Array, following: Array, ended: Array, discount: float, gae: float
) -> Array:
    """Generalised advantage estimates, (steps, plants). `following` is the value of where each step led."""
    gains = rewards + discount * following - values
    for step in reversed(range(len(gains) - 1)):
        gains[step] += discount * gae * (1 - ended[step]) * gains[step + 1]
    return gains
